"""What a caller asks of a table, and the steps that are the same for every format."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.codes import without_codes
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing, require_distinct

# What assays keep beside their subjects' columns, such as Entrez_Gene_Id or featureCounts' Length.
_ANNOTATION = re.compile(
    r"(\D*[ ._])?((gene|probe|feature)?(id|name|symbol|length)|description|chr|start|end|strand)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Request:
    """The arguments of `read_table` that choose and convert cells."""

    id_column: str | None
    wanted: Callable[[str], bool]
    text_columns: Collection[str]
    missing: Callable[[str], Collection[str]]
    is_factor: Callable[[str], bool | None]
    expected: Collection[str]
    transpose: bool
    decimal: str | None
    skip_rows: int

    @property
    def named(self) -> set[str]:
        """The columns that are asked for by name."""
        return {*self.expected, *self.text_columns, self.id_column or ""}

    def spelt(self, header: Sequence[str]) -> list[str]:
        """The names, in the case that was asked for wherever only one reading is possible."""
        absent, strangers = self.named.difference(header), set(header) - self.named
        counts = Counter(name.casefold() for name in (*absent, *strangers))
        asked = {name.casefold(): name for name in absent if counts[name.casefold()] == 2}
        return [asked.get(name.casefold(), name) if name in strangers else name for name in header]

    def columns(self, header: Sequence[str]) -> dict[int, str]:
        """The names of the columns to read, by position."""
        require_distinct(filter(None, header), "Several columns are named {}. Rename them.")
        names = self.spelt(header)
        if self.id_column is not None and self.id_column not in names:
            raise no_id_column(self.id_column, names)
        # A first column with no name holds the row labels that R and pandas write.
        labels = "" in (self.id_column, *self.text_columns)
        columns = {
            j: name
            for j, name in enumerate(names)
            if (name == self.id_column or self.wanted(name) if name else labels and j == 0)
        }
        if not columns:
            raise InputError(
                f"None of its columns is needed: {listing(filter(None, names))}. If those are "
                "subjects, pass --transpose."
            )
        return columns

    def transposed_header(self, subjects: Sequence[str], features: Sequence[str]) -> list[str]:
        """The header once subjects are rows: the ids' name, unless a feature has it, and theirs."""
        if notes := [name for name in subjects if _ANNOTATION.fullmatch(name)]:
            raise InputError(
                f"The columns {listing(notes)} describe the features, and would be taken for "
                "subjects. Keep only the first column of names, and the subjects."
            )
        if not all(features):
            raise InputError("Some rows have no name in the first column. Name or remove them.")
        if not subjects:
            raise InputError("The table has one column, so it cannot be transposed.")
        require_distinct(features, "Several rows are named {}. Rename them.")
        return ["" if self.id_column in features else str(self.id_column), *features]

    def select(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The wanted columns of a table whose values have types, with its codes made missing."""
        header = [str(name) for name in frame.columns]
        if self.transpose:
            features = [label(name) for name in frame.iloc[:, 0].astype(object).fillna("")]
            frame = frame.iloc[:, 1:].T.infer_objects().reset_index()
            header = self.transposed_header(header[1:], features)
        columns = self.columns(header)
        frame = frame.iloc[:, list(columns)].set_axis(list(columns.values()), axis=1)
        codes = {name: [*self.missing(name)] for name in frame.columns if name != self.id_column}
        return without_codes(frame, codes).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def with_types(frame: pd.DataFrame, dtypes: Mapping[str, Any]) -> pd.DataFrame:
    """Like `astype`, which would take a wide table apart into single columns."""
    frame = frame.copy(deep=False)
    for name, dtype in dtypes.items():
        frame[name] = frame[name].astype(dtype)
    return frame


def no_id_column(id_column: str, names: Collection[str]) -> InputError:
    """The error for a header that lacks the id column."""
    labels = " If the ids are the row labels, pass --id ''." if "" in names else ""
    return InputError(
        f"There is no id column {id_column!r} among {listing(filter(None, names))}. Check the "
        f"spelling, and that the header is the first row.{labels} If the subjects are in columns, "
        "pass --transpose."
    )


def index_by_id(frame: pd.DataFrame, id_column: str) -> pd.DataFrame:
    """Make a column of ids, as text, the index."""
    ids = frame[id_column].astype(object)
    index = pd.Index([label(value) for value in ids.where(ids.notna(), "")], name=id_column)
    if (blank := index == "").any():
        row = frame.index[blank.argmax()]
        raise InputError(f"Row {row} has no id. Fill it in or remove the row.")
    return frame.drop(columns=id_column).set_axis(index)
