"""One response in some rows, as R's survival and riskRegression packages need it."""

from typing import Any

import numpy as np
import pandas as pd

from multidiscom.exceptions import InputError
from multidiscom.inputs.columns import label
from multidiscom.inputs.messages import listing
from multidiscom.performance.cohort import Cohort


def _only(able: list[str], chosen: list[str] | None) -> str:
    if len(names := chosen or able) != 1 or names[0] not in able:
        raise InputError(
            f"response must be one of {listing(able) or 'a kind that this fit lacks'}."
        )
    return names[0]


def named_cause(model: Any, response: list[str] | None, cause: Any) -> Any:
    """The cause that riskRegression means. It says 1 for the only one."""
    families = model.schema_.families or {}
    causes = families[_only([k for k, f in families.items() if f.timed], response)].causes
    return None if len(causes) == 1 and label(cause) == "1" else cause


def outcome(
    arguments: dict[str, Any], response: list[str] | None, cause: Any, curves_of: Any = None
) -> dict[str, Any]:
    """Each row's value, marks, weight, group, and a `score` that is higher for higher values.

    `curves_of` are the predictors of subjects who are to get survival curves. Then the rows are
    those of their strata, and `end` is the last time that all of those reach.
    """
    timed = curves_of is not None
    model = arguments["model"]
    given = (arguments.get(name) for name in ("X", "Y", "sample_weight", "groups"))
    cohort = Cohort(model.result_, model.schema_.align(*given, partial=True), None)
    families: dict[str, Any] = {name: cohort.responses[name][0] for name in cohort.rows}
    ranked = {
        k: f.timed or not (timed or (f.labels[2:] and not f.ordered)) for k, f in families.items()
    }
    family = families[name := _only([k for k, able in ranked.items() if able], response)]
    y, k = cohort.responses[name][1], list(cohort.responses).index(name)
    law = model.result_.laws(cohort.data.X)[k]._replace(marks=y.marks)
    rows = pd.DataFrame({"value": y.value, **y.marks, **cohort.sample._asdict()})
    if not family.timed:
        return {"rows": rows.assign(score=family.predict(law))[cohort.rows[name]]}
    causes = [*map(label, family.causes)]
    wanted = causes[0] if cause is None and (timed or not causes[1:]) else label(cause)
    if wanted not in causes:
        raise InputError(f"cause must be one of {listing(family.causes)}; got {cause!r}.")
    j = causes.index(wanted)
    rows = rows.assign(score=family.forecast(law)[:, j], ended=family.sides(y)[j])
    rows, ends = rows[cohort.rows[name]], family.ends
    if "strata" in rows:
        places = rows["strata"].to_numpy(int)
        rows = rows.assign(strata=np.take([*map(label, family.stratum_levels)], places))
        asked = model.schema_.given(curves_of)[k].get("strata") if timed else None
        if asked is not None and np.isfinite(asked).all():
            rows = rows[np.isin(places, asked)]
            ends = ends[np.take(family.baseline_of, asked.astype(int))]
    return {"rows": rows, "end": np.min(ends)}
