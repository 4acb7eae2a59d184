"""The arithmetic inside a formula's terms, such as ``log(bmi)``.

Expressions are stored in model files, so they are interpreted here and never handed to ``eval``.
"""

import ast
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from multidiscom._typing import Floats
from multidiscom.exceptions import InputError

_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "I": np.positive,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "sqrt": np.sqrt,
}
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
# Each curve's options, in the order in which R takes them without names.
_CURVES = {
    "bs": ("df", "knots", "degree", "Boundary_knots"),
    "ns": ("df", "knots", "Boundary_knots"),
    "poly": ("degree", "raw"),
}


class Curve(NamedTuple):
    """A call to ``bs``, ``ns`` or ``poly``."""

    kind: str
    operand: ast.expr
    options: dict[str, Any]


@lru_cache(maxsize=4096)
def parse(expression: str) -> ast.expr:
    """The syntax tree, in which a `quoted name` is a call to Q."""
    source = re.sub(r"`([^`]*)`", lambda match: f"Q({match[1]!r})", expression)
    try:
        return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise InputError(f"The formula's term {expression!r} cannot be read. Check it.") from None


def column_of(node: ast.expr) -> str | None:
    """The column's name, if the expression is nothing more than that."""
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return name
        case ast.Attribute(owner, part) if first := column_of(owner):
            return f"{first}.{part}"
    return None


def factor_of(node: ast.expr) -> tuple[str, Any] | None:
    """The column and reference level of ``C(column)`` or ``C(column, ref=level)``."""
    match node:
        case ast.Call(ast.Name("C" | "factor"), [column], []) if name := column_of(column):
            return name, None
        case ast.Call(ast.Name("C"), [column], [ast.keyword("ref", ast.Constant(level))]) if (
            name := column_of(column)
        ):
            return name, level
    return None


def curve_of(node: ast.expr) -> Curve | None:
    """The parts of a spline or polynomial, such as ``bs(age, df=5)``."""
    match node:
        case ast.Call(ast.Name(kind), [operand, *unnamed], named) if kind in _CURVES:
            known = _CURVES[kind]
            given = dict(zip(known[:-1], unnamed, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in named}
            if len(given) < len(unnamed) + len(named) or not set(given) <= set(known):
                raise InputError(
                    f"{kind}() takes one column and the options "
                    f"{', '.join(known).replace('_', '.')}; got {ast.unparse(node)!r}."
                )
            return Curve(kind, operand, {name: _literal(value) for name, value in given.items()})
    return None


def _literal(node: ast.expr) -> Any:
    """A number, a truth value or a list of numbers, as R or Python writes it."""
    match node:
        case ast.Name("TRUE" | "FALSE" as truth):
            return truth == "TRUE"
        case ast.Call(ast.Name("c"), items, []) | ast.List(items) | ast.Tuple(items):
            return [_constant(item) for item in items]
    return _constant(node)


def _constant(node: ast.expr) -> float:
    if columns_in(node) or not np.isfinite(value := evaluate(node, lambda _: np.empty(0))):
        raise InputError(f"A curve's options must be numbers, not {ast.unparse(node)!r}.")
    return float(value)


def is_comparison(node: ast.expr) -> bool:
    """Whether the expression is true or false, such as ``I(age > 65)``."""
    match node:
        case ast.Call(ast.Name("I"), [operand], []):
            return is_comparison(operand)
    return isinstance(node, ast.Compare)


def unbound(expression: str) -> list[str]:
    """The arguments of R's ``cbind(y1, y2)``, or else the expression itself."""
    match parse(expression):
        case ast.Call(ast.Name("cbind"), [_, *_] as operands, []):
            return [ast.unparse(operand) for operand in operands]
    return [expression]


def columns_in(node: ast.expr) -> list[str]:
    """The columns that an expression reads. Raises if it holds anything unsupported."""
    if factor := factor_of(node):
        return [factor[0]]
    names: list[str] = []

    def record(name: str) -> Floats:
        names.append(name)
        return np.empty(0)

    evaluate(curve.operand if (curve := curve_of(node)) else node, record)
    return names


def evaluate(node: ast.expr, column: Callable[[str], Floats]) -> Floats:
    """The expression's value for each row: NaN where an input is, and inf where it is undefined."""
    if (name := column_of(node)) is not None:
        return column(name)
    match node:
        case ast.Constant(int(number) | float(number)) if number < 1e308:
            return np.array(float(number))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            return _apply(_OPERATORS[type(op)], evaluate(left, column), evaluate(right, column))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _apply(_OPERATORS[type(sign)], evaluate(operand, column))
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [operand], []) if (
            name in _FUNCTIONS
        ):
            return _apply(_FUNCTIONS[name], evaluate(operand, column))
    raise InputError(
        f"A formula cannot hold {ast.unparse(node)!r}. It takes columns, numbers, + - * / **, "
        f"comparisons and {', '.join(_FUNCTIONS)}; a whole predictor may also be "
        f"C(column, ref=level), {', '.join(_CURVES)}. Compute anything else as a column first."
    )


def _apply(function: Callable[..., Any], *operands: Floats) -> Floats:
    stacked = np.array(np.broadcast_arrays(*operands))
    with np.errstate(all="ignore"):
        result = function(*operands)
    # The log of a negative number must not pass for a missing value.
    result = np.where(np.isnan(result) | np.isinf(stacked).any(axis=0), np.inf, result)
    return np.where(np.isnan(stacked).any(axis=0), np.nan, result)
