"""The arithmetic inside a formula's terms, such as ``log(bmi)``.

Expressions are stored in model files, so they are interpreted here and never handed to ``eval``.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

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


@dataclass(frozen=True)
class Expression:
    """Some arithmetic, and what is made of it.

    Its `kind` is "column" if it is no more than one, "comparison", "number", "factor" or a curve's.
    """

    kind: str
    operand: ast.expr
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_curve(self) -> bool:
        """Whether it is a spline or a polynomial."""
        return self.kind in _CURVES

    @cached_property
    def variables(self) -> list[str]:
        """The columns that it reads. Raises if it holds anything unsupported."""
        names: list[str] = []

        def record(name: str) -> Floats:
            names.append(name)
            return np.empty(0)

        evaluate(self.operand, record)
        return names


@lru_cache(maxsize=2**16)  # a "." brings an expression for every column
def parse(text: str) -> Expression:
    """Read an expression, in which a `quoted name` is a call to Q."""
    source = re.sub(r"`([^`]*)`", lambda match: quoted(match[1]), text)
    try:
        node = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise InputError(f"The formula's term {text!r} cannot be read. Check it.") from None
    match node:
        case ast.Call(ast.Name("C" | "factor"), [column], []) if _column_of(column):
            return Expression("factor", column)
        case ast.Call(ast.Name("C"), [column], [ast.keyword("ref", ast.Constant(level))]) if (
            _column_of(column)
        ):
            return Expression("factor", column, {"ref": level})
        case ast.Call(ast.Name(kind), [operand, *_]) if kind in _CURVES:
            return Expression(kind, operand, _curve_options(kind, node))
        case _ if _is_comparison(node):
            return Expression("comparison", node)
    return Expression("column" if _column_of(node) else "number", node)


def quoted(name: str) -> str:
    """The expression for a column of any name."""
    return f"Q({name!r})"


def _column_of(node: ast.expr) -> str | None:
    """The column's name, if the expression is nothing more than that."""
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return name
        case ast.Attribute(owner, part) if first := _column_of(owner):
            return f"{first}.{part}"
    return None


def _curve_options(kind: str, call: ast.Call) -> dict[str, Any]:
    known, unnamed = _CURVES[kind], call.args[1:]
    given = dict(zip(known[:-1], unnamed, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    if len(given) < len(unnamed) + len(call.keywords) or not set(given) <= set(known):
        raise InputError(
            f"{kind}() takes one column and the options "
            f"{', '.join(known).replace('_', '.')}; got {ast.unparse(call)!r}."
        )
    return {name: _literal(value) for name, value in given.items()}


def _literal(node: ast.expr) -> Any:
    """A number, a truth value or a list of numbers, as R or Python writes it."""
    match node:
        case ast.Name("TRUE" | "FALSE" as truth):
            return truth == "TRUE"
        case ast.Call(ast.Name("c"), items, []) | ast.List(items) | ast.Tuple(items):
            return [_constant(item) for item in items]
    return _constant(node)


def _constant(node: ast.expr) -> float:
    if not np.isfinite(value := evaluate(node, lambda _: np.array(np.nan))):
        raise InputError(f"A curve's options must be numbers, not {ast.unparse(node)!r}.")
    return float(value)


def _is_comparison(node: ast.expr) -> bool:
    """Whether the expression is true or false, such as ``I(age > 65)``."""
    match node:
        case ast.Call(ast.Name("I"), [operand], []):
            return _is_comparison(operand)
    return isinstance(node, ast.Compare)


def unbound(expression: str) -> list[str]:
    """The arguments of R's ``cbind(y1, y2)``, or else the expression itself."""
    match parse(expression):
        case Expression("number", ast.Call(ast.Name("cbind"), [_, *_] as operands, [])):
            return [ast.unparse(operand) for operand in operands]
    return [expression]


def evaluate(node: ast.expr, column: Callable[[str], Floats]) -> Floats:
    """The expression's value for each row: NaN where an input is, and inf where it is undefined."""
    if (name := _column_of(node)) is not None:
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
