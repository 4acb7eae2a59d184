"""What the columns mean, and the validated data that every later stage reads."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints, Mask
from multidiscom.exceptions import InputError
from multidiscom.families import FAMILIES, Family, Layout, Record
from multidiscom.inputs import joining
from multidiscom.inputs.codes import Missing, codes_in_new_data, without_codes
from multidiscom.inputs.columns import design_columns, require_finite, to_floats
from multidiscom.inputs.ids import few_subjects, id_findings, repeated_subjects
from multidiscom.inputs.messages import Finding, listing, report
from multidiscom.inputs.responses import read_given, read_records
from multidiscom.inputs.rows import Rows
from multidiscom.inputs.tables import (
    Table,
    as_frame,
    as_native,
    column_names,
    named_frame,
    row_index,
)
from multidiscom.inputs.terms import Terms, named_y, title, variables_of
from multidiscom.inputs.variables import Variable


@dataclass
class Schema:
    """How input columns become the p columns of the design. Its fields are plain JSON data.

    Attributes
    ----------
    input_names : list of str or None
        The columns of X, or None if it had no names.
    levels : dict of str to list of str
        The levels of each factor, reference first.
    modality_names : list of str
    input_modality : list of int
        Each input column's position in `modality_names`.
    input_covariates : list of int
        The positions of the unpenalised input columns.
    response_names : list of str
    named_responses : bool
        Whether `response_names` came from the user.
    single_response : bool
        Whether Y was one-dimensional.
    id_column : str or None
        The name of the subject ids, which a table may have as a column or as its index.
    terms : Terms or None
        For a fit from a formula, how raw columns become the columns of X and Y.
    missing : list, dict of str to list, or None
        The codes that mean missing, in all raw columns or in each.
    bounds : dict of str to list of float, or None
        By column, 0 or a signed power of two below and above its training values.
    families : dict of str to Family, or None
        The family of each response that is not continuous.
    response_inputs : list of str or None
        The columns of Y, if some are not responses but mark events.
    """

    input_names: list[str] | None
    levels: dict[str, list[str]]
    modality_names: list[str]
    input_modality: list[int]
    input_covariates: list[int]
    response_names: list[str]
    named_responses: bool
    single_response: bool
    id_column: str | None = None
    terms: Terms | None = None
    missing: Missing = None
    bounds: dict[str, list[float]] | None = None
    families: dict[str, Family] | None = None
    response_inputs: list[str] | None = None

    @property
    def n_inputs(self) -> int:
        """The number of columns of X."""
        return len(self.input_modality)

    @cached_property
    def input_labels(self) -> list[str]:
        """The names of the columns of X: x0, x1, ... if it had none."""
        return self.input_names or numbered("x", self.n_inputs)

    @cached_property
    def feature_names(self) -> list[str]:
        """The names of the p design columns. A factor's are ``name[level]``."""
        return design_columns(self.input_labels, self.levels)[0]

    @cached_property
    def column_names(self) -> list[str]:
        """The names of the design columns, and then of the responses."""
        return [*self.feature_names, *self.response_names]

    @cached_property
    def layout(self) -> Layout:
        """Each response's family and latent columns."""
        families, plain = self.families or {}, FAMILIES["continuous"]()
        return Layout([families.get(name, plain) for name in self.response_names])

    @cached_property
    def latent_names(self) -> list[str]:
        """The names of the coefficients' rows: the responses, with a contrast for each class."""
        pairs = zip(self.response_names, self.layout.families, strict=True)
        return [each for name, family in pairs for each in family.latent_names(name)]

    @property
    def declared_families(self) -> Any:
        """The value of `families` that gives these."""
        if not self.families:
            return "continuous"
        return {
            name: family.declared
            for name, family in zip(self.response_names, self.layout.families, strict=True)
        }

    @cached_property
    def source(self) -> Ints:
        """The position of the input column behind each design column."""
        return design_columns(self.input_labels, self.levels)[1]

    @cached_property
    def modality(self) -> Ints:
        """Each design column's position in `modality_names`."""
        return np.array(self.input_modality, dtype=np.intp)[self.source]

    @cached_property
    def is_covariate(self) -> Mask:
        """Whether each design column is unpenalised."""
        mask = np.zeros(self.n_inputs, dtype=bool)
        mask[self.input_covariates] = True
        return mask[self.source]

    def public(self) -> "Schema":
        """Return it as a model keeps it, without what only a fit may know of its subjects."""
        families = self.families and {name: each.public() for name, each in self.families.items()}
        return replace(self, families=families)

    def encode(self, X: Any) -> tuple[Floats, pd.Index | None]:
        """New predictors as an (m, p) array, and their rows' ids if they have any."""
        table = self._rows(X, None).X
        return self._design(table), row_index(table)

    def given(self, X: Any) -> list[dict[str, Floats]] | None:
        """For each response, any exposure or stratum that new rows have among their columns."""
        families = self.layout.families
        if not any(set(family.given) & set(family.columns) for family in families):
            return None
        table = as_frame(Rows.of(X, None, self.id_column, set(self._known)).X).rename(columns=str)
        table = without_codes(table, self.missing)
        pairs = zip(self.response_names, families, strict=True)
        return [read_given(table, *pair) for pair in pairs]

    @property
    def _known(self) -> list[str]:
        return self.terms.columns if self.terms else self.input_labels

    @property
    def y_columns(self) -> list[str]:
        """The columns of Y: the responses, and any that are read with them."""
        return self.response_inputs or self.response_names

    def align(
        self,
        X: Any,
        Y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        strata: Any = None,
        partial: bool = False,
    ) -> "Dataset":
        """New predictors and responses, with the training columns. A `partial` Y may lack some."""
        rows = self._rows(X, Y)
        design, responses = self._design(rows.X), self._responses(native_responses(rows.Y), partial)
        data = Dataset.of(self, rows, design, responses, sample_weight, groups)
        data = replace(data, strata=rows.groups(strata, "strata"))
        if data.strata is not None and data.groups is not None:
            # Surveys number their sampling units afresh in each stratum.
            units = pd.MultiIndex.from_arrays([data.strata, data.groups])
            data = replace(data, groups=units.factorize()[0])
        self._check_codes(data.Y, self.response_names)
        if self.terms:
            data.variables.extend(self.terms.spread_variables(self._raw(rows.X)))
        return data

    def _check_codes(self, values: Floats, names: list[str]) -> None:
        if self.bounds:
            report(codes_in_new_data(values, names, self.bounds, self.missing))

    def _rows(self, X: Any, Y: Any) -> Rows:
        if self.input_names is None and joining.is_dict_of_tables(X):
            raise InputError("The model was fitted on one array, so pass X as one array too.")
        rows = Rows.of(X, Y, self.id_column, set(self._known))
        report(id_findings(rows.ids, training=False))
        return rows

    def _raw(self, table: Table) -> pd.DataFrame:
        return without_codes(named_frame(table), self.missing)

    def _design(self, table: Table) -> Floats:
        if self.terms:
            raw = self._raw(table)
            self._check_codes(*self.terms.raw_numbers(raw, but=self.column_names))
            table = self.terms.design(raw)
        names = column_names(table)
        if names and self.input_names and names != self.input_names:
            table = self._select(named_frame(table))
        elif table.shape[1] != self.n_inputs:
            raise InputError(
                f"X has {table.shape[1]} features, but MultiDISCOM is expecting {self.n_inputs} "
                "features as input. Pass every column, with NaN for an absent modality."
            )
        if not self.terms:
            table = without_codes(table, self.missing, self.input_labels)
        design = to_floats(table, self.input_labels, self.levels)
        require_finite(design, self.feature_names, table, "X")
        self._check_codes(design, self.feature_names)
        return design

    def _select(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The fitted columns in their order. Whole modalities may be left out."""
        names = pd.Index(self.input_labels)
        absent = ~names.isin(frame.columns)
        if absent.any():
            codes = np.array(self.input_modality)
            partial = absent & np.isin(codes, codes[~absent])
            unknown = frame.columns.difference([*names, *self.y_columns], sort=False)
            # With unknown columns about, the absent ones may only be misspelt.
            if partial.any() or len(unknown) or absent.all():
                lacking = names[partial if partial.any() else absent]
                others = f" and has unknown columns {listing(unknown)}" if len(unknown) else ""
                raise InputError(
                    f"X lacks the fitted columns {listing(lacking)}{others}. Use the fitted names, "
                    "with NaN for values that are missing."
                )
        return frame.loc[:, names[~absent]].reindex(columns=names)

    def _responses(self, table: Table, partial: bool) -> Table:
        """The fitted columns of Y in their order, computed first if a formula says how."""
        expected = self.y_columns
        table = named_y(table, self.terms.responses) if self.terms else table
        if not (self.named_responses and column_names(table)):
            if table.shape[1] != len(expected):
                raise InputError(
                    f"Y has {table.shape[1]} columns, but the fit had {len(expected)}. "
                    "Pass every response, with NaN for values that are missing."
                )
            return without_codes(table, self.missing, expected)
        frame = self._padded(named_frame(table)) if partial else named_frame(table)
        if self.terms:
            return self.terms.outcomes(without_codes(frame, self.missing))
        if not set(expected) <= set(frame.columns):
            raise InputError(
                f"Y has the columns {listing(frame.columns)}, but the fit had {listing(expected)}. "
                "Use the fitted names."
            )
        return without_codes(frame[expected], self.missing)

    def _padded(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Add blank columns for the absent responses, and for what only those are read with."""
        given, raw = set(frame.columns), {name: [name] for name in self.y_columns}
        if self.terms and not given <= set(raw):
            raw = {title(e): variables_of([e]) for e in self.terms.responses}
        needed = set(given)
        for name, family in zip(self.response_names, self.layout.families, strict=True):
            if set(raw[name]) <= given:
                needed.update(c for mark in family.columns.values() for c in raw[mark])
        blank = dict.fromkeys(c for each in raw.values() for c in each if c not in needed)
        return frame.reindex(columns=[*frame.columns, *blank])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Row-aligned arrays. They may be the caller's own, so they are never modified.

    Attributes
    ----------
    X : ndarray of shape (n, p)
        Predictors, C-ordered float64, with NaN for a missing value.
    Y : ndarray of shape (n, q)
        Responses, likewise. A level is its position.
    weight : ndarray of shape (n,) or None
        Non-negative sample weights.
    groups : ndarray of shape (n,) or None
        Labels of rows that belong in the same fold: those given, or else repeated ids.
    index : pandas.Index or None
        The rows' ids, if the input had any.
    schema : Schema
        What the columns mean.
    findings : list of Finding
        What the checks of training data found.
    variables : list of Variable
        For new data under a formula, the variables that are not simply one column of X.
    marks : ndarray of shape (n, m) or None
        What other columns of Y say of the responses, such as whether a time is an event's.
    strata : ndarray of shape (n,) or None
        Labels of a survey's strata, within which rows or groups were drawn.
    """

    X: Floats
    Y: Floats
    weight: Floats | None
    groups: np.ndarray | None
    index: pd.Index | None
    schema: Schema
    findings: list[Finding] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    marks: Floats | None = None
    strata: np.ndarray | None = None

    @property
    def weights(self) -> Floats:
        """Each row's weight, which is 1 if none were given."""
        return np.ones(len(self.X)) if self.weight is None else self.weight

    @property
    def records(self) -> Floats:
        """Y and then the marks, as a `Layout` takes them."""
        return self.Y if self.marks is None else np.hstack((self.Y, self.marks))

    @cached_property
    def responses(self) -> list[tuple[Family, Record]]:
        """Each response's family and record."""
        return self.schema.layout.split(self.records)

    def take(self, rows: Ints | slice) -> "Dataset":
        """Keep some rows, without their ids and variables."""
        names = "X", "Y", "weight", "groups", "marks", "strata"
        arrays = {name: getattr(self, name) for name in names}
        kept = {name: values[rows] for name, values in arrays.items() if values is not None}
        return replace(self, index=None, variables=[], **kept)

    @classmethod
    def of(
        cls,
        schema: Schema,
        rows: Rows,
        design: Floats,
        responses: Table,
        sample_weight: Any,
        groups: Any,
    ) -> "Dataset":
        """Put the responses, weights and groups beside the design."""
        weight, labels = rows.weights(sample_weight), rows.groups(groups)
        Y, marks = _response_values(responses, schema, weight)
        index, findings = row_index(rows.X), []
        if labels is None:
            labels = repeated_subjects(index, schema.id_column, design, Y)
            findings = few_subjects(labels)
        return cls(design, Y, weight, labels, index, schema, findings, marks=marks)


def native_responses(Y: Any) -> Any:
    """Y as a NumPy or pandas object."""
    if Y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    return as_native(Y, "Y")


def _response_values(
    responses: Table, schema: Schema, weight: Floats | None
) -> tuple[Floats, Floats | None]:
    """The one place where the cells of Y become numbers: the responses, and any marks."""
    names, columns = schema.response_names, schema.y_columns
    if schema.families:
        # A row with no weight may have a level that no other has.
        kept = slice(None) if weight is None else weight > 0
        read = read_records(as_frame(responses).iloc[kept], columns, names, schema.layout.families)
        records = np.full((len(responses), read.shape[1]), np.nan)
        records[kept] = read
        Y, marks = records[:, : len(names)].copy(), records[:, len(names) :]
    else:
        Y, marks = to_floats(responses, names, {}), None
    require_finite(Y, names, responses, "Y")
    return Y, marks


def numbered(prefix: str, count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"{prefix}{j}" for j in range(count)]
