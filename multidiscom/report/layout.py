"""Text and HTML pages made of statsmodels' tables."""

import html
import sys
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError

WIDTH = 96


@dataclass(frozen=True)
class Section:
    """A titled table, cut to `max_rows`, and the paragraphs under it."""

    title: str
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    max_rows: int = sys.maxsize
    warnings: tuple[str, ...] = ()  # what a reader must not miss, which a report puts first

    def simple_table(self, escape: Callable[[str], str] = str) -> Any:
        """The table, which must have rows, as a statsmodels `SimpleTable`."""
        from statsmodels.iolib.table import SimpleTable

        shown = self.table.iloc[: self.max_rows]
        cells = [[escape(format_cell(c)) for c in row] for row in shown.itertuples(index=False)]
        aligns = "".join("l" if isinstance(cell, str) else "r" for cell in shown.iloc[0])
        # SimpleTable has one alignment for all headers, so those over text are padded here.
        headers = [
            escape(str(name)).ljust(max(map(len, column)) if align == "l" else 0)
            for name, column, align in zip(shown, zip(*cells, strict=True), aligns, strict=True)
        ]
        look = {"data_aligns": aligns, "header_align": "r", "colsep": "  ", "table_dec_above": "-"}
        return SimpleTable(cells, headers, txt_fmt=look)

    def paragraphs(self) -> list[str]:
        cut = f"The first {self.max_rows} of {len(self.table):,} rows."
        return [cut, *self.notes] if len(self.table) > self.max_rows else list(self.notes)


class Page(ABC):
    """A result that prints as text, and as HTML in a notebook."""

    @abstractmethod
    def _sections(self) -> Iterator[Section]: ...

    @property
    def sections(self) -> list[Section]:
        """Its parts, as they are printed."""
        return [section for section in self._sections() if len(section.table) or section.notes]

    def as_text(self) -> str:
        """Return the report as plain text."""
        lines = []
        for section in self.sections:
            lines.append(section.title)
            if len(section.table):
                lines.extend(map(str.rstrip, section.simple_table().as_text().splitlines()))
            for paragraph in section.paragraphs():
                indent = "  " if paragraph.startswith("- ") else ""
                lines.append(textwrap.fill(paragraph, WIDTH, subsequent_indent=indent))
            lines.append("")
        return "\n".join(lines).rstrip()

    def as_html(self) -> str:
        """Return the report as HTML, with every name escaped."""
        parts = []
        for section in self.sections:
            parts.append(f"<h4>{html.escape(section.title)}</h4>")
            if len(section.table):
                parts.append(section.simple_table(html.escape).as_html())
            parts.extend(f"<p>{html.escape(paragraph)}</p>" for paragraph in section.paragraphs())
        # Notebooks read text between dollar signs as mathematics, except under these classes.
        return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"

    __repr__, _repr_html_ = as_text, as_html


def format_cell(cell: Any) -> str:
    """Counts in full, other numbers to three significant digits, and an exact zero as a dot."""
    if isinstance(cell, Integral):
        return f"{cell:,}"
    if not isinstance(cell, Real):
        return str(cell)
    number = float(cell)
    if pd.isna(number):
        return "n/a"
    if number == 0:
        return "."
    return f"{number:,.0f}" if 99.95 <= abs(number) < 1e7 else f"{number:#.3g}"


def check_limits(**limits: Any) -> None:
    """Refuse a limit on what is shown that is not a positive count."""
    for name, limit in limits.items():
        if not isinstance(limit, Integral) or limit < 1:
            raise InputError(f"{name} must be a positive integer, not {limit!r}.")


def pair_table(matrix: np.ndarray, names: Any, kind: str, value: str) -> pd.DataFrame:
    """A row for each cell above the diagonal: `kind`_1, `kind`_2 and `value`."""
    (i, j), names = np.triu_indices(len(matrix), 1), pd.Index(names)
    return pd.DataFrame({f"{kind}_1": names[i], f"{kind}_2": names[j], value: matrix[i, j]})


def split_patterns(patterns: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """A pattern table's presence columns and its counts, the commonest pattern first."""
    ordered = patterns.sort_values("n", ascending=False, kind="stable")
    return ordered.drop(columns="n").astype(bool), ordered["n"]


def pattern_section(
    patterns: pd.DataFrame, max_rows: int, title: str = "Missing patterns"
) -> Section:
    """The missing patterns in words, which stay readable with any number of modalities."""
    present, counts = split_patterns(patterns)
    table = pd.DataFrame(
        {
            "absent modalities": [
                textwrap.shorten(", ".join(present.columns[~row]), 70) or "(none)"
                for row in present.iloc[:max_rows].to_numpy()
            ],
            "subjects": counts.to_numpy()[:max_rows],
            "share": [f"{n / counts.sum():6.1%}" for n in counts.iloc[:max_rows]],
        }
    )
    rest = counts.iloc[max_rows:]
    note = f"Not shown: {len(rest):,} rarer patterns, {rest.sum():,} subjects."
    return Section(title, table, (note,) if len(rest) else ())
