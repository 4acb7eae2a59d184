"""The variables behind a design, each of which may be read by several of its columns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multidiscom._typing import Floats, Ints
from multidiscom.exceptions import InputError
from multidiscom.inputs.messages import listing

_STEP = 1e-6  # of a central difference, in standard deviations


class Settings(NamedTuple):
    """The values to which everyone's variable is set, so as to compare each with the first.

    A factor has its levels, and a number with two values has those. Any other number is `gradual`:
    each subject's own value is moved a little down, and a little up.
    """

    labels: list[str]  # of each setting's effect, as the variable's own column would be named
    at: Callable[[int], Floats]  # the variable's columns under a setting, or NaN if undefined
    span: float = 1.0  # between the first setting and another, in the variable's units
    gradual: bool = False
    values: Sequence[Any] = ()  # the level or number of each setting, unless it is gradual
    seen: Sequence[float] = ()  # the least and the most that a number was

    @classmethod
    def of_levels(
        cls, name: str, levels: list[str], at: Callable[[str], Floats], values: Any = None
    ) -> "Settings":
        """Return a factor's, or those of some `values`. `at` gives its columns at a level."""
        chosen = levels if values is None else [str(value) for value in values]
        if unknown := [level for level in chosen if level not in levels]:
            raise InputError(
                f"{name!r} has no level {listing(unknown)}. Choose from {listing(levels)}."
            )
        return cls([f"{name}[{level}]" for level in chosen], lambda k: at(chosen[k]), values=chosen)

    @classmethod
    def of_number(
        cls, name: str, x: Floats, at: Callable[[Floats], Floats], values: Any = None
    ) -> "Settings":
        """The same for a number that is `x` in the data. `at` takes a number for each row."""
        seen = np.unique(x[~np.isnan(x)])
        if values is None and seen.size != 2:
            step = _STEP * (seen.std() if seen.size > 2 else 1.0)
            return cls([name] * 2, lambda k: at(x + (2 * k - 1) * step), 2 * step, gradual=True)
        flags = [{"false": 0, "true": 1}.get(str(value).lower(), value) for value in values or ()]
        given = seen if values is None else pd.to_numeric(pd.Series(flags), errors="coerce")
        if not np.isfinite(chosen := np.asarray(given, float)).all():
            raise InputError(f"The values of {name!r} must be numbers; got {listing(values)}.")
        return cls(
            [name] * chosen.size,
            lambda k: at(np.full_like(x, chosen[k])),
            np.ptp(chosen),
            values=chosen.tolist(),
            seen=[*seen[:1], *seen[-1:]],
        )


class Variable(NamedTuple):
    """A variable that is not simply one column of the design."""

    name: str
    columns: Ints
    settings: Callable[..., Settings]  # its own, or those of some values


class Design(NamedTuple):
    """Predictors that were expanded elsewhere, as by a formula in R, and their variables."""

    X: Any
    variables: list[Variable]
