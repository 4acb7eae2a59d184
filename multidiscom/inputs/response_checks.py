"""Responses that may not mean what they are taken for: codes among levels, and statuses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from multidiscom._typing import Floats
from multidiscom.families import Family
from multidiscom.inputs.codes import Missing, codes_of, is_unmistakable, is_usual
from multidiscom.inputs.columns import as_number, label
from multidiscom.inputs.messages import Finding, listing
from multidiscom.inputs.responses import as_numbers

_TIME = re.compile(
    r"time|(^|[^a-z])(days?|weeks?|months?|years?|t|os|pfs|dfs|fu)($|[^a-z])|surv|dur"
)
_STATUS = re.compile(r"status|event|died|dead|death|cens|relapse|recur|convert|delta")
_NO_EVENT = re.compile(r"censored|censorship|cnsr|alive|living|surviv(ed|or)|(^|[^a-z])free")
# Labels that can only mean a gap, and then labels that usually do.
_GAP = re.compile(r"#?n/?a|<na>|nan|null|missing|[.?]|\.[a-z]", re.I)
_NO_ANSWER = re.compile(
    r"-+|unk(nown)?|refused|declined|pending|(do not|don.?t) know|no (data|answer)"
    r"|\[?not (available|applicable|assessed|evaluated|reported|recorded|known|done|asked)\]?",
    re.I,
)


def is_code(level: object) -> bool:
    """Whether a level reads as a code for a missing value."""
    text, number = label(level), as_number(level) or 0.0
    words = _GAP.fullmatch(text) or _NO_ANSWER.fullmatch(text)
    return bool(words or (is_usual(number) and is_unmistakable(number)))


def coded_levels(families: Mapping[str, Family], missing: Missing) -> Iterator[Finding]:
    """Name the levels that are words for a gap. Numbers are checked with the other columns."""
    columns = {name: family.labels for name, family in families.items()}
    columns |= {f.columns["event"]: f.causes for f in families.values() if f.timed}
    for name, levels in columns.items():
        words = list(compress(levels, ~np.isfinite(as_numbers(levels))))
        if (codes := list(filter(is_code, words))) and codes_of(missing, name) != []:
            # As in any column, text among numbers is stray.
            stray = len(words) == len(codes) < len(levels) - 1
            certain = stray or any(_GAP.fullmatch(str(code)) for code in codes)
            yield Finding(
                f"Response {name!r} has the level {listing(codes)}, which "
                f"{'is' if certain else 'may be'} a code for a missing value. Declare it, as in "
                f"missing={{{name!r}: {codes!r}}}; or, if it is a real level, pass "
                f"missing={{{name!r}: []}}.",
                certain,
            )


def as_written(Y: Floats, families: Sequence[Family]) -> Floats:
    """The responses as the checks of all columns read them: a numbered level is its number."""
    Y = Y.copy()
    for family, y in zip(families, Y.T, strict=True):
        numbers, seen = as_numbers(family.labels), ~np.isnan(y)
        numbers = np.where(np.isfinite(numbers), numbers, np.arange(numbers.size))
        if len(set(numbers)) > 1:  # labels that all spell one number are not a constant
            y[seen] = numbers[y[seen].astype(np.intp)]
    return Y


def reversed_events(families: Mapping[str, Family]) -> Iterator[Finding]:
    """Name the columns that are declared to mark events, and are named for the opposite."""
    for event in (family.flag for family in families.values()):
        if _NO_EVENT.search(event.lower()):
            yield Finding(
                f"Column {event!r} is taken to be 1 for an event, though its name suggests that 1 "
                "means no event. If so, pass censored=1. If not, pass censored=0."
            )


def undeclared_survival(
    Y: Floats, declared: Mapping[str, Family | None], families: Mapping[str, Family]
) -> Iterator[Finding]:
    """Name a pair of responses, left to "auto", that looks like a time and its status."""
    names = list(declared)
    automatic = [k for k, name in enumerate(names) if declared[name] is None]
    left = {names[k]: Y[~np.isnan(Y[:, k]), k] for k in automatic}
    marks = [name for name, y in left.items() if np.array_equal(np.unique(y), (0, 1))]
    times = [name for name, y in left.items() if y.size and y.min() >= 0 and name not in marks]
    for status in marks:
        flag = _NO_EVENT.search(status.lower())
        for time in (name for name in times if name not in families):
            said = bool(_TIME.search(time.lower())), bool(_STATUS.search(status.lower()) or flag)
            beside = names.index(status) - names.index(time) == 1
            # Without telling names, times still start near zero and spread widely.
            y = left[time]
            shaped = beside and y.size >= 20 and np.quantile(y, 0.05) < 0.2 * y.mean()
            if all(said) or (beside and any(said)) or (shaped and len(names) == 2):
                # Cohorts differ on whether a column called "cens" is 1 for the censored.
                levels = getattr(families.get(status), "levels", [0, 1])
                plain = [*map(as_number, levels)] == [0, 1] and not flag
                plain &= "cens" not in status.lower()
                rest = (
                    ")}, where 1 is an event"
                    if plain
                    else ", censored=...)}, with the value that means no event"
                )
                yield Finding(
                    f"Responses {time!r} and {status!r} look like a time and its status. If they "
                    f"are, pass families={{{time!r}: Survival(event={status!r}{rest}. If not, "
                    f"declare the family of either, as in families={{{time!r}: 'continuous'}}.",
                    fatal=all(said) and status in families,
                )
                return
