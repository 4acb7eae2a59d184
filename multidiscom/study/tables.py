"""The study's results beside the published ones."""

from importlib.resources import files

import pandas as pd

from multidiscom.study.replicates import METRICS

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
    parts = []
    for example, rows in summarize(results).groupby("example"):
        parts += [f"### {_TITLES[example]}", _markdown(_example_table(rows))]
    return _framed(parts, results)


def digest(results: pd.DataFrame) -> str:
    """A short `report`, for a page: the first setting in full, and the others' errors."""
    return _framed(_digest_tables(summarize(results)), results)


def _digest_tables(summary: pd.DataFrame) -> list[str]:
    first = summary["setting"] == summary["setting"].iloc[0]
    table = [row[1:] for row in _example_table(summary[first])]
    parts = [f"### At {summary['setting'].iloc[0]}", _markdown(table)]
    if not first.all():
        others = summary[~first].set_index(["method", "setting"])
        methods, settings = (others.index.unique(level) for level in others.index.names)
        cells = others["error"].map("{:.2f}".format)
        cells += others["published_error"].map(" / {:.2f}".format, na_action="ignore").fillna("")
        table = [[m, *(cells[m, s] for s in settings)] for m in methods]
        parts += [
            "### Error in the other settings",
            f"Ours / the paper's. Our standard errors are at most {others['error_se'].max():.2f}.",
            _markdown([["Method", *settings], *table]),
        ]
    return parts


def _framed(tables: list[str], results: pd.DataFrame) -> str:
    """Put a caption before some tables, and the ranking and the failures after them."""
    replicates = results["replicate"].nunique()
    parts = [
        f"Simulated data. Means (standard errors) over {replicates} replicates. "
        '"Paper" is the published figure for the column to its left.',
        *tables,
    ]
    if replicates > 1 and _OURS in set(results["method"]) and results["method"].nunique() > 1:
        parts += [
            "### Ranking",
            f"Settings in which {_OURS} is better / level / worse than each method. Level is a "
            "paired difference within two standard errors.",
            _markdown(_ranking_table(results)),
        ]
    for (setting, method), rows in results.dropna(subset="failure").groupby(["setting", "method"]):
        reason = rows["failure"].iloc[0]
        parts.append(f"{method} could not run on {len(rows)} replicates of {setting}: {reason}")
    return "\n\n".join(parts) + "\n"


def _example_table(rows: pd.DataFrame) -> list[list[str]]:
    header = [word for heading in _HEADINGS.values() for word in (heading, "Paper")]
    table = [["Setting", "Method", *header, "Precision error"]]
    columns = [name for metric in _HEADINGS for name in (metric, f"published_{metric}")]
    for row, repeated in zip(rows.to_dict("records"), rows["setting"].duplicated(), strict=True):
        cells = [_cell(row, column) for column in (*columns, "precision_error")]
        table.append(["" if repeated else row["setting"], row["method"], *cells])
    return table


def _cell(row: dict, column: str) -> str:
    mean, error = row[column], row[f"{column}_se"]
    digits = 3 if column in ("fpr", "fnr") else 2
    if pd.isna(mean):
        return ""
    return f"{mean:.{digits}f}" + ("" if pd.isna(error) else f" ({error:.{digits}f})")


def _ranking_table(results: pd.DataFrame) -> list[list[str]]:
    cells = ranking(results).astype(str).agg(" / ".join, axis=1)
    rivals = cells.index.unique("method")
    rows = [[rival, *(cells[rival, metric] for metric in _HEADINGS)] for rival in rivals]
    return [["Against", *_HEADINGS.values()], *rows]


def _markdown(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rows = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
