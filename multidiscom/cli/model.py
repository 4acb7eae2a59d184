"""The options that choose the model, which ``fit`` and ``compare`` share."""

import argparse
from typing import Any

from multidiscom.cli import options
from multidiscom.estimators import MultiDISCOM, MultiDISCOMCV
from multidiscom.exceptions import InputError
from multidiscom.terms.expansion import SHAPES

_SETTINGS = ("shape", "moments", "penalty", "precision", "ridge", "presence")


def add_model_arguments(parser: argparse.ArgumentParser) -> Any:
    """Declare the options, and return their group."""
    group = parser.add_argument_group("model", "by default, tuned by cross-validation")
    add = group.add_argument
    add("--shape", choices=SHAPES, help="of the effects (default: linear)")
    add("--moments", choices=["pairwise", "huber", "likelihood"])
    add("--penalty", choices=["l1", "adaptive", "adaptive_rows"])
    add("--precision", choices=["joint", "identity", "two_step"])
    add("--ridge", type=options.penalty, metavar="X", help="its weight; 0 keeps the fit sparse")
    add("--presence", action=argparse.BooleanOptionalAction, help="let absent modalities shift")
    add("--lambda-b", type=options.penalty, metavar="X", help="fit at this penalty, untuned")
    add("--lambda-c", type=options.penalty, metavar="X", help="the precision's penalty")
    add("--criterion", choices=["cv", "bic", "ebic"])
    add("--rule", choices=["min", "1se"])
    return group


def estimator(args: argparse.Namespace, *tuning: str) -> Any:
    """The estimator that the options describe. `tuning` names more of them, for its search."""

    def given(*names: str) -> dict[str, Any]:
        return {name: getattr(args, name) for name in names if getattr(args, name) is not None}

    search = given("criterion", "rule", *tuning)
    if args.lambda_b is None:
        grid: Any = {} if args.lambda_c is None else {"lambdas_c": [args.lambda_c]}
        return MultiDISCOMCV(**given(*_SETTINGS), **search, **grid)
    if unused := [f"--{name}" for name in ("cv", "criterion", "rule") if name in search]:
        raise InputError(f"--lambda-b fits without tuning, so it cannot go with {unused[0]}.")
    return MultiDISCOM(**given(*_SETTINGS, "lambda_b", "lambda_c"))
