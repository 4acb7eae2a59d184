"""Delimited text as people save it: any common separator, title, comments and blank rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs.files.layout import Record, parse
from multidiscom.inputs.files.request import Request

MAX_COLUMNS = 2_000_000  # twice a methylation array
_SEPARATORS = "\t;,|"
_COMMENTS = re.compile(r'(\s*"?#.*\n)*(?=\s*\S)|')
_QUOTED = re.compile(r'(?<![^\s;,|])("[^"]*")+')


def read(text: str, request: Request) -> pd.DataFrame:
    """The wanted columns, indexed by the row numbers that a spreadsheet would show."""
    separator = _separator(text, request.skip_rows)
    # Without R's quotes, a comma after a row's name could as well be a decimal mark.
    row_names = separator != "," or bool(re.search(r'(?m)^".*\n"', text))
    return parse(_records(text, separator), request, separator, row_names)


def _records(text: str, separator: str) -> Iterator[Record]:
    lines, row = (line[0] for line in re.finditer(r".*\n|.+", text)), 0
    try:
        for row, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
        ):
            yield row, list(map(str.strip, cells))
    except csv.Error as error:
        raise InputError(f"Row {row + 1} cannot be read ({error}). Check its quotes.") from None


def _separator(text: str, skip_rows: int) -> str:
    """The separator that cuts most of the first rows into the same number of cells."""
    table = _COMMENTS.sub("", text.split("\n", skip_rows)[-1], count=1)
    head = "\n".join(line[0] for line in islice(re.finditer(r"(?m)^.*\S.*", table), 20))
    lines = _QUOTED.sub("text", head).split("\n")
    if max(line.count(separator) for line in lines for separator in _SEPARATORS) > MAX_COLUMNS:
        raise SizeError(f"A row has more than {MAX_COLUMNS:,} cells. Keep fewer columns.")
    # Spaces, as R's write.table uses, separate only if they cut the header and every row alike.
    width, *widths = (len(re.findall("[^ ]+", line)) for line in lines)
    if (
        width > 1
        and set(widths) in ({width}, {width + 1})
        and set(lines[0]).isdisjoint(_SEPARATORS)
    ):
        return " "

    def regularity(separator: str) -> tuple[int, int]:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(((n, count) for count, n in counts.items()), default=(0, separator == ","))

    return max(_SEPARATORS, key=regularity)
