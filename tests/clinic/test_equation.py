"""Each test does what the printed words say, with the printed numbers."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import multidiscom as md
from multidiscom.cli import main
from tests.families.test_hazards import cohort

NAMES = ["clinic", "scan", "blood"]
PATTERNS = [list(each) for k in range(4) for each in combinations(NAMES, k)]


def printed(equation):
    """Each table as it reads on the page, by its title."""
    tables = {}
    for title, _, header, _, *rows in (
        b.splitlines() for b in str(equation).split("\n\n") if "---" in b
    ):
        rows = rows[: [row.startswith("---") for row in rows].index(True)]
        cells = [re.split(r"\s{2,}", line.strip()) for line in (header, *rows)]
        table = pd.DataFrame(cells[1:], columns=cells[0])
        numbers = table.columns.difference(["predictor", "level", "stratum"])
        tables[title] = table.astype(dict.fromkeys(numbers, float))
    return tables


def spreadsheet(formula, **cells):
    def cdf(z, cumulative):
        return norm.cdf(z) if cumulative else norm.pdf(z)

    cells |= {"EXP": np.exp, "N": cdf, "TRUE": True, "FALSE": False}
    cells["G"] = lambda z: z * norm.cdf(z) + norm.pdf(z)
    return eval(formula.replace("NORM.S.DIST", "N"), cells)


class Sheet:
    def __init__(self, model, X, modalities):
        equation = model.equation(modalities, times=[0.3, 1.0])
        self.words, self.tables = equation.words, printed(equation)
        lines = next(iter(self.tables.values())).set_index("predictor")
        self.X = X[equation.index[1:]].reindex(columns=X.columns)
        self.scores = X.assign(intercept=1.0)[lines.index] @ lines

    def averaged(self, name, function):
        scores = self.scores.filter(regex=rf"^{name}($|\[)")
        none = pd.DataFrame(0.0, [0], scores.columns).assign(weight=1.0)
        shifts = self.tables.get(f"Shifts of {name}", none)
        return sum(
            row.weight * function((scores + row[scores.columns]).to_numpy())
            for _, row in shifts.iterrows()
        )

    def by_formula(self, name, **cells):
        formula = re.search(r" is (.*?)(\. |\.$|, where)", self.words[name])[1]
        return self.averaged(name, lambda score: spreadsheet(formula, score=score, **cells))


def close(found, expected, tolerance=0.005):
    np.testing.assert_allclose(np.squeeze(found), np.squeeze(expected), rtol=0, atol=tolerance)


@pytest.mark.filterwarnings("ignore:X has no column")
@pytest.mark.parametrize("modalities", PATTERNS, ids="+".join)
def test_every_family_in_every_pattern(every, clinic, modalities):
    X, Y = clinic.draw(1, 150)
    sheet = Sheet(every, X.dropna(), modalities)
    X, Y = sheet.X, Y.loc[sheet.X.index]
    P = every.predict_frame(X.assign(years=Y.years))
    close(sheet.scores["score"], P.score, 1e-9)
    close(sheet.by_formula("capped"), P.capped, 1e-9)
    close(sheet.by_formula("falls", years=Y[["years"]].to_numpy()), P.falls, 1e-9)
    close(sheet.by_formula("ill"), P.ill)
    cuts = sheet.tables["Cuts of grade"].cut.to_numpy()
    close(sheet.by_formula("grade", cut=cuts), np.c_[1 - P["grade[0]"], P["grade[2]"]])
    table = sheet.tables["Baseline of days"]
    close(
        sheet.by_formula("days", H=table.H.to_numpy()),
        every.predict_incidence(X, table.time, "days"),
    )
    for site, table in sheet.tables["Baseline of age"].groupby("stratum"):
        risks = every.predict_incidence(X.assign(site=site), table.time, "age")
        close(sheet.by_formula("age", H=table.H.to_numpy()), risks)

    table = sheet.tables["Baseline of time"].set_index("time")

    def down_the_table(scores):
        left, risk = 1.0, 0.0
        for rise in np.diff(table, axis=0, prepend=0):
            d = rise * np.exp(scores)
            if (total := d.sum(axis=1, keepdims=True)).all():
                risk, left = risk + left * (1 - np.exp(-total)) * d / total, left * np.exp(-total)
        return risk

    risks = np.hstack([every.predict_incidence(X, 1.0, "time", cause) for cause in "ab"])
    close(sheet.averaged("time", down_the_table), risks)

    def over_the_nodes(scores):
        gaps, nodes = np.sqrt(2) * np.c_[scores, 0 * scores[:, 0]], sheet.tables["Nodes of kind"]
        gaps = gaps[:, :2, None] - gaps[:, None]
        return sum(w * norm.cdf(z + gaps).prod(axis=2) / norm.cdf(z) for z, w in nodes.to_numpy())

    levels = [name[:6] + "]" for name in sheet.scores.filter(like="kind")]
    close(sheet.averaged("kind", over_the_nodes), P[levels])


@pytest.mark.parametrize("modalities", [["blood"], NAMES])
def test_probits_and_a_shift_for_absence(clinic, modalities):
    X, Y = clinic.draw(0)
    families = {"ill": md.Binary(link="probit"), "days": md.Survival("died", link="probit")}
    columns = {"clinic": ["x0", "x1"], "scan": ["x2", "x3"], "blood": ["x4"]}
    model = md.MultiDISCOM(modalities=columns, families=families, presence=True)
    model.fit(X, Y[["ill", "days", "died", "score"]].assign(score=Y.score + X.x2.isna()))
    sheet = Sheet(model, X.dropna(), modalities)
    assert model.absence_.loc["score", "scan"] > 0.5
    close(sheet.scores["score"], model.predict(sheet.X)[:, 2], 1e-9)
    close(sheet.by_formula("ill"), model.predict(sheet.X)[:, 0])
    table = sheet.tables["Baseline of days"]
    close(
        sheet.by_formula("days", cut=table.cut.to_numpy()),
        model.predict_incidence(sheet.X, table.time),
    )


def test_a_product_needs_both_of_its_modalities(clinic):
    data = pd.concat(clinic.draw(0), axis=1)
    modalities = {"clinic": ["x0", "site"], "scan": ["x2"]}
    model = md.from_formula("score ~ x0 * x2 + site", data, modalities=modalities)
    np.testing.assert_allclose(model.equation()["score"], np.r_[model.intercept_, model.coef_])
    found = model.equation("clinic")["score"]
    assert found.index.tolist() == ["intercept", "x0", "site[q]"]
    expected = model.predict(data.assign(x2=np.nan))
    close(np.c_[np.ones(300), data.x0, data.site == "q"] @ found, expected, 1e-12)


def test_bad_input_and_the_shell(every, tmp_path, capsys):
    with pytest.raises(md.InputError, match=r"modalities must be among.*got 'pet'"):
        every.equation(["pet"])
    with pytest.raises(md.InputError, match="times must lie within the follow-up"):
        every.equation(times=99)
    every.save(path := tmp_path / "model.npz")
    assert main(["equation", str(path), "--modalities", "scan", "blood", "--times", "1"]) == 0
    assert capsys.readouterr().out == f"{every.equation(['scan', 'blood'], 1)}\n"


def test_the_baseline_of_causes_allows_for_their_ties():
    X, Y = cohort(0, step=0.5)
    family = md.Survival("status", censored="alive")
    model = md.MultiDISCOM(0, 0, families={"days": family}).fit(X, Y[["days", "status"]])
    equation = model.equation(times=[2])
    hazards = equation.tables["days"]["baseline"].iloc[-1].drop("time").to_numpy(float)
    scores = equation.to_numpy()[0] + X.to_numpy() @ equation.to_numpy()[1:]
    assert_allclose(np.exp(-np.exp(scores) @ hazards), model.predict_survival(X, [2])[2], atol=1e-9)


def test_a_hazard_has_no_intercept_but_for_what_is_absent():
    for X, Y in map(cohort, range(3)):
        family = md.Survival("status", censored="alive")
        model = md.MultiDISCOM(0.01, families={"days": family}).fit(X + 7, Y[["days", "status"]])
        assert not model.equation().loc["intercept"].any()


@pytest.mark.parametrize(
    "term", ["ns(age, 3)", "bs(age, df=5)", "poly(age, 3)", "bs(age, degree=1)"]
)
def test_a_spreadsheet_can_rebuild_a_spline_from_its_pieces(term):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.uniform(40, 90, 300), "dose": rng.normal(size=300)})
    data["y"] = np.sin(data.age / 9) + data.dose + rng.normal(size=300)
    model = md.from_formula(f"y ~ {term} + dose", data, model=md.MultiDISCOM(0.001))
    equation, ages = model.equation(), np.linspace(30, 100, 29)
    found = np.full(ages.size, equation.loc["intercept", "y"])
    for column, rows in equation.splines.groupby("column"):
        own = rows.iloc[rows["from"].searchsorted(ages, "right") - 1]
        powers = own.filter(regex=r"^c\d").to_numpy().T
        values = np.polynomial.polynomial.polyval(ages - own.origin.to_numpy(), powers, False)
        found += equation.loc[column, "y"] * values
    expected = model.predict(pd.DataFrame({"age": ages, "dose": 0.0})).ravel()
    assert np.abs(found - expected).max() < 1e-8 and "t = x - origin" in " ".join(
        repr(equation).split()
    )
