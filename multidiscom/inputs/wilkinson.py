"""A formula's text as a list of terms, by R's rules for its operators.

formulaic gives the syntax tree. Its own expansion differs from R's, and has no bound on its size.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import ASTNode, Operator

from multidiscom.exceptions import InputError, SizeError
from multidiscom.inputs.expressions import quoted

_MAX_PRODUCTS = 500_000  # about a second's work
_QUOTED = r"""(`[^`]*`|'[^']*'|"[^"]*")"""
_PYTHON_SPELLING = {"^": "**", "Boundary.knots": "Boundary_knots"}

# A term is the positions of its expressions. The dict is an ordered set.
Term = frozenset[int]
TermSet = dict[Term, None]


class Side(NamedTuple):
    """One side of a formula: its terms in R's order, and every expression, even if removed."""

    terms: list[list[str]]
    mentioned: list[str]


class _ROperators(DefaultOperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        operators = super().operators
        rank = {operator.symbol: operator.precedence for operator in operators}
        for operator in operators:
            if operator.symbol == "in":
                operator.precedence = (rank["*"] + rank[":"]) / 2
        return operators


def split(formula: str) -> tuple[Any, Any]:
    """The syntax trees of the left and right sides."""
    if not isinstance(formula, str):
        raise InputError(f"formula must be text, as in 'y1 + y2 ~ a * b'; got {formula!r}.")
    # Inside a call, ^ would be read as Python's operator, which binds more loosely than +.
    text = re.sub(
        rf"{_QUOTED}|\^|Boundary\.knots", lambda m: m[1] or _PYTHON_SPELLING[m[0]], formula
    )
    parser = DefaultFormulaParser(operator_resolver=_ROperators(), include_intercept=False)
    try:
        tree = parser.get_ast(text)
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The formula {formula!r} cannot be read: {reason}") from None
    if not (isinstance(tree, ASTNode) and tree.operator.symbol == "~" and len(tree.args) == 2):
        raise InputError(f"Write the formula as 'responses ~ predictors'; got {formula!r}.")
    left, right = tree.args
    return left, right


def expand(tree: Any, dot: list[str]) -> Side:
    """The terms of one side, with ``.`` standing for the columns in `dot`."""
    expansion = _Expansion(dot)
    try:
        terms = expansion.terms(tree, added=True)
    except RecursionError:
        raise InputError("The formula is nested too deeply. Write it more simply.") from None
    if not expansion.intercept:
        raise InputError("The model always has an intercept. Remove '- 1' or '+ 0'.")
    names = list(expansion.position)
    return Side([[names[k] for k in sorted(term)] for term in sorted(terms, key=len)], names)


def leaving_out(formula: str, columns: list[str]) -> str:
    """The formula, rewritten so that its ``.`` leaves out some columns."""
    rest = " - ".join([".", *(f"`{name}`" for name in columns)])
    return re.sub(rf"{_QUOTED}|(?<![\w.])\.(?![\w.])", lambda m: m[1] or f"({rest})", formula)


@dataclass
class _Expansion:
    dot: list[str]
    position: dict[str, int] = field(default_factory=dict)  # in order of first mention
    intercept: bool = True
    n_products: int = 0

    def terms(self, node: Any, added: bool) -> TermSet:
        """The terms of a tree. `added` is False under an odd number of minus signs."""
        # A long sum is a deep tree, so its left edge is walked without recursion.
        edge = []
        while isinstance(node, ASTNode) and len(node.args) == 2:
            edge.append(node)
            node = node.args[0]
        terms = self._operand(node, added)
        for parent in reversed(edge):
            terms = self._combine(parent.operator.symbol, terms, parent.args[1], added)
        return terms

    def _operand(self, node: Any, added: bool) -> TermSet:
        if isinstance(node, ASTNode) and node.args:
            return self._combine(node.operator.symbol, {}, node.args[0], added)
        if isinstance(node, ASTNode):
            found = [quoted(name) for name in self.dot]
        elif node.kind.value == "value" and node.token == "1":
            self.intercept, found = added, []
        else:
            found = [quoted(node.token) if node.kind.value == "name" else node.token]
        return {frozenset([self.position.setdefault(e, len(self.position))]): None for e in found}

    def _combine(self, symbol: str, left: TermSet, node: Any, added: bool) -> TermSet:
        if symbol == "**":
            return self._power(left, node)
        right = self.terms(node, added != (symbol == "-"))
        match symbol:
            case "+":
                left.update(right)
            case "-":
                for term in right:
                    left.pop(term, None)
            case "*":
                return left | right | self._products(left, right)
            case "/":
                return left | self._products(_merged(left), right)
            case ":":
                return self._products(left, right)
            case "in":
                return self._products(left, _merged(right))
            case _:
                raise InputError(
                    f"A formula cannot hold {symbol!r} there. Write it as 'responses ~ "
                    "predictors', and give repeated measurements as groups."
                )
        return left

    def _power(self, base: TermSet, node: Any) -> TermSet:
        if isinstance(node, ASTNode) or not re.fullmatch(r"[1-9]\d{0,99}", node.token):
            raise InputError("The formula's ^ or ** needs a positive whole number after it.")
        terms = base
        # Nothing is new once every term of the base has taken part.
        for _ in range(min(int(node.token), len(base)) - 1):
            terms = self._products(base, terms)
        return terms

    def _products(self, left: TermSet, right: TermSet) -> TermSet:
        # Copying a long term costs more, or else one huge nesting would pass.
        longest = max(map(len, [*left, *right]), default=0)
        self.n_products += len(left) * len(right) * (1 + longest // 8)
        if self.n_products > _MAX_PRODUCTS:
            raise SizeError(
                "The formula expands to too many interactions. Lower the power, or cross fewer "
                "columns."
            )
        return dict.fromkeys(a | b for a in left for b in right)


def _merged(terms: Iterable[Term]) -> TermSet:
    return {frozenset().union(*terms): None}
