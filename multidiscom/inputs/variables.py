"""The variables behind a design, each of which may be read by several of its columns."""

from collections.abc import Callable
from typing import Any, NamedTuple

from multidiscom._typing import Floats, Ints


class Settings(NamedTuple):
    """The values to which everyone's variable is set, so as to compare each with the first.

    A factor has its levels, and a number with two values has those. Any other number is `gradual`:
    each subject's own value is moved a little down, and a little up.
    """

    labels: list[str]  # of each setting's effect, as the variable's own column would be named
    at: Callable[[int], Floats]  # the variable's columns under a setting, or NaN if undefined
    span: float = 1.0  # between the first setting and another, in the variable's units
    gradual: bool = False


class Variable(NamedTuple):
    """A variable that is not simply one column of the design."""

    name: str
    columns: Ints
    settings: Callable[[], Settings]


class Design(NamedTuple):
    """Predictors that were expanded elsewhere, as by a formula in R, and their variables."""

    X: Any
    variables: list[Variable]
