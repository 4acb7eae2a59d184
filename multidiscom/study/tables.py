"""The study's results beside the published ones."""

from importlib.resources import files

import pandas as pd

from multidiscom.study.replicates import METRICS
from multidiscom.study.scores import crossed

_HEADINGS = {"error": "Error", "mse": "MSE", "fpr": "FPR", "fnr": "FNR"}
_TITLES = {
    1: "Example 1 (Table 3): correlation of the errors",
    2: "Example 2 (Table 4): variance of the errors",
    3: "Example 3 (Table 5): t errors with 10 degrees of freedom",
}
_OURS = "Multi-DISCOM"


def published() -> pd.DataFrame:
    """Tables 3 to 5 of the supplement of Wang, Li and Liu: means and their standard errors."""
    with files("multidiscom.study").joinpath("published.csv").open() as file:
        return pd.read_csv(file)


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Means and standard errors over replicates.

    Parameters
    ----------
    results : DataFrame
        From `run_study` or `run_designs`.

    Returns
    -------
    DataFrame
        A row per setting and method: each metric, its standard error (``_se``), mean CPU
        ``seconds``, and the number of ``replicates`` that ran and that ``failed``. The paper's
        examples also get its figures (``published_``).
    """
    keys = [key for key in ("example", "setting", "method") if key in results]
    grouped = results.groupby(keys, sort=False)
    columns: dict[str, pd.Series] = {}
    for metric in METRICS:
        columns |= {metric: grouped[metric].mean(), f"{metric}_se": grouped[metric].sem()}
    columns |= {
        "seconds": grouped["seconds"].mean(),
        "replicates": grouped["seconds"].count(),
        "failed": grouped["failure"].count(),
    }
    summary = pd.DataFrame(columns)
    if "example" in keys:
        summary = summary.join(published().set_index(keys).add_prefix("published_"))
    return summary.reset_index()


def ranking(results: pd.DataFrame) -> pd.DataFrame:
    """How Multi-DISCOM fares against each other method, counted over the settings.

    Parameters
    ----------
    results : DataFrame
        From `run_study`, with Multi-DISCOM among the methods.

    Returns
    -------
    DataFrame
        For each rival and metric, the settings in which Multi-DISCOM is ``better``, ``level`` and
        ``worse``. Level means that the mean paired difference is within two standard errors.
    """
    keys = ["setting", "replicate"]
    rivals = results[results["method"] != _OURS].set_index([*keys, "method"])[list(_HEADINGS)]
    ours = results[results["method"] == _OURS].set_index(keys)[list(_HEADINGS)]
    lead = rivals - ours.reindex(rivals.index.droplevel("method")).to_numpy()
    grouped = lead.groupby(["method", "setting"], sort=False)
    mean, margin = grouped.mean(), 2 * grouped.sem()
    verdicts = {"better": mean > margin, "level": mean.abs() <= margin, "worse": mean < -margin}
    counts = {k: v.groupby("method", sort=False).sum().stack() for k, v in verdicts.items()}
    return pd.DataFrame(counts).rename_axis(["method", "metric"])


def report(results: pd.DataFrame) -> str:
    """The tables of `run_study`'s results, as Markdown that also reads well in a terminal.

    Parameters
    ----------
    results : DataFrame
        From `run_study`.
    """
    examples = summarize(results).groupby("example")
    tables = [f"### {_TITLES[k]}\n\n{_markdown(_cells(rows))}" for k, rows in examples]
    return _framed(tables, results)


def digest(results: pd.DataFrame) -> str:
    """A short `report`, for a page: the first setting in full, and the others' errors."""
    summary = summarize(results)
    first = summary["setting"] == summary["setting"].iloc[0]
    parts = [f"### At {summary['setting'].iloc[0]}", _markdown(_cells(summary[first]).iloc[:, 1:])]
    if not first.all():
        others = summary[~first].set_index(["method", "setting"])
        paper = _numbers(others["published_error"], " / {:.2f}")
        cells = _numbers(others["error"], "{:.2f}") + paper
        parts += [
            "### Error in the other settings",
            f"Ours / the paper's. Our standard errors are at most {others['error_se'].max():.2f}.",
            _markdown(crossed(cells).reset_index(names="Method")),
        ]
    return _framed(parts, results)


def _framed(tables: list[str], results: pd.DataFrame) -> str:
    """Put a caption before some tables, and the ranking and the failures after them."""
    replicates = results["replicate"].nunique()
    parts = [
        f"Simulated data. Means (standard errors) over {replicates} replicates. "
        '"Paper" is the published figure for the column to its left.',
        *tables,
    ]
    if replicates > 1 and _OURS in set(results["method"]) and results["method"].nunique() > 1:
        counts = crossed(ranking(results).astype(str).agg(" / ".join, axis=1))
        parts += [
            "### Ranking",
            f"Settings in which {_OURS} is better / level / worse than each method. Level is a "
            "paired difference within two standard errors.",
            _markdown(counts.rename(columns=_HEADINGS).reset_index(names="Against")),
        ]
    for (setting, method), rows in results.dropna(subset="failure").groupby(["setting", "method"]):
        reason = rows["failure"].iloc[0]
        parts.append(f"{method} could not run on {len(rows)} replicates of {setting}: {reason}")
    return "\n\n".join(parts) + "\n"


def _cells(rows: pd.DataFrame) -> pd.DataFrame:
    """Part of a summary as text, with the published figure beside each of ours."""
    columns = [rows["setting"].mask(rows["setting"].duplicated(), ""), rows["method"]]
    for name in [*(kind + m for m in _HEADINGS for kind in ("", "published_")), "precision_error"]:
        digits = 3 if name in ("fpr", "fnr") else 2
        mean, error = f"{{:.{digits}f}}", f" ({{:.{digits}f}})"
        columns.append(_numbers(rows[name], mean) + _numbers(rows[f"{name}_se"], error))
    header = [word for heading in _HEADINGS.values() for word in (heading, "Paper")]
    return pd.concat(columns, axis=1, keys=["Setting", "Method", *header, "Precision error"])


def _numbers(values: pd.Series, form: str) -> pd.Series:
    return values.map(form.format).where(values.notna(), "")


def _markdown(table: pd.DataFrame) -> str:
    header, body = list(table), table.to_numpy().tolist()
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    rows = [header, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
