"""Running methods on repeated draws of simulation designs, the paper's among them."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from multidiscom.exceptions import InputError
from multidiscom.study.methods import Methods, attempt, resolve, run_all, with_modalities
from multidiscom.study.metrics import evaluate
from multidiscom.study.simulation import Design, simulate

METRICS = ["error", "mse", "fpr", "fnr", "precision_error"]
EXAMPLES = {
    1: {f"rho={rho:g}": Design(rho=rho) for rho in (-0.4, -0.2, 0.0, 0.2, 0.4)},
    2: {f"alpha={noise:g}": Design(noise=noise) for noise in (1.0, 3.0, 5.0)},
    3: {"t10": Design(error_df=10)},
}


def run_designs(
    designs: Mapping[str, Design],
    replicates: int = 50,
    *,
    methods: Methods = None,
    tuning_set: bool = True,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> pd.DataFrame:
    """Fit and evaluate each method on the same draws of each design.

    Parameters
    ----------
    designs : dict of str to Design
        The settings, by name. Equal designs are run once.
    replicates : int
        Draws of each design. Replicate r is ``simulate(design, (seed, r))``.
    methods : sequence of str, or dict, optional
        As in `compare`.
    tuning_set : bool
        Tune on the simulation's tuning set, as the paper does, or else by cross-validation.
    seed : int
        Seed of the draws.
    n_jobs : int, optional
        joblib workers. The metrics do not depend on it.
    progress : bool or "auto"
        Show a progress bar; ``"auto"`` does so on a terminal.

    Returns
    -------
    DataFrame
        A row per ``setting``, ``replicate`` and ``method``, with the metrics of `evaluate`, the
        CPU ``seconds``, and ``failure``: why the method could not run, if so.
    """
    if replicates < 1 or seed < 0:
        raise InputError("replicates must be at least 1, and seed at least 0.")
    estimators = resolve(methods)
    keys = [(design, r) for design in dict.fromkeys(designs.values()) for r in range(replicates)]
    jobs = [(design, (seed, r), estimators, tuning_set) for design, r in keys]
    outcomes = dict(zip(keys, run_all(_replicate, jobs, n_jobs, progress), strict=True))
    rows = [
        {"setting": setting, "replicate": r, "method": method, **outcome}
        for setting, design in designs.items()
        for r in range(replicates)
        for method, outcome in outcomes[design, r].items()
    ]
    return pd.DataFrame(
        rows, columns=["setting", "replicate", "method", *METRICS, "seconds", "failure"]
    )


def run_study(
    examples: Iterable[int] = (1, 2, 3), replicates: int = 50, **options: Any
) -> pd.DataFrame:
    """Run the paper's examples, which give its Tables 3, 4 and 5.

    Parameters
    ----------
    examples : iterable of int
        Any of 1, 2 and 3.
    replicates, **options
        See `run_designs`.

    Returns
    -------
    DataFrame
        That of `run_designs`, with a first column ``example``.
    """
    chosen = sorted(set(examples))
    if not chosen or not set(chosen) <= set(EXAMPLES):
        raise InputError(f"The examples are 1, 2 and 3; got {chosen}.")
    example_of = {setting: example for example in chosen for setting in EXAMPLES[example]}
    designs = {setting: EXAMPLES[example][setting] for setting, example in example_of.items()}
    results = run_designs(designs, replicates, **options)
    results.insert(0, "example", results["setting"].map(example_of))
    return results


def _replicate(
    design: Design, seed: tuple[int, int], estimators: dict[str, Any], tuning_set: bool
) -> dict[str, dict[str, Any]]:
    data = simulate(design, seed)

    def use(model: Any) -> dict[str, Any]:
        tuned_on_set = tuning_set and has_fit_parameter(model, "X_val")
        extra = {"X_val": data.X_val, "y_val": data.Y_val} if tuned_on_set else {}
        return evaluate(with_modalities(model, data.modalities).fit(data.X, data.Y, **extra), data)

    return {name: attempt(method, use) for name, method in estimators.items()}
