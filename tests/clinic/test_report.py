import base64
import re
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import pytest

import multidiscom as md
from multidiscom.cli import main


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source := path.read_text(encoding="utf-8"))
        self.headings = re.findall(r"<h2 [^>]*>(.*?)</h2>", source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_new_subjects_give_a_validation_in_tripod_s_order(clinic, tmp_path):
    plt.close("all")
    model, (X, Y), path = clinic.fit("time", "score"), clinic.draw(1), tmp_path / "r.html"
    found = md.write_report(model, X, Y, path, horizon=0.8, sample_weight=1 + X.x0.abs())
    page = Parsed(path)
    order = ["Methods", "Participants", "Model", "Validation", "Limitations", "Equations"]
    assert page.headings == order and not plt.get_fignums()
    assert model.methods() in page.text and f"{found.table.estimate[0]:.3f} (" in page.text
    assert f"{model.equation().at['x0', 'score']:.12g}" in page.text
    pictures = [link.split(",")[1] for link in page.links if not link.startswith("#")]
    assert len(pictures) == 9 and all(base64.b64decode(p)[1:4] == b"PNG" for p in pictures)


def test_names_stay_text_and_no_subject_is_shown(clinic, tmp_path):
    (X, Y), evil = clinic.draw(0), "<script>alert(1)</script>{{ 7 * 7 }}\"'$x^"
    X.loc[5, "x0"], X.index = 31.415926, [f"patient{i}" for i in range(300)]
    X, Y = X.rename(columns={"x0": evil}), Y[["score", "ill"]].set_axis(X.index).add_suffix(evil)
    with pytest.warns(md.ConvergenceWarning):
        model = md.MultiDISCOM(families={f"ill{evil}": "binary"}, max_iter=1).fit(X, Y)
    md.write_report(model, X, Y, path := tmp_path / "r.html", title=evil)
    page = Parsed(path)
    assert "script" not in page.tags and page.text.count(evil) > 10
    assert "patient" not in page.text and "31.4" not in page.text
    assert {"Effects", "Apparent performance"} <= set(page.headings)
    opening = page.text[: page.text.index("Methods")]
    assert "did not converge" in opening and "flatter it" in opening


def test_a_curved_fit_has_effects_but_no_equation(clinic, tmp_path):
    X, Y = clinic.draw(0)
    y = Y.score + X.x0**2
    md.write_report(md.MultiDISCOMCV(shape="additive").fit(X, y), X, y, path := tmp_path / "r.html")
    assert "No effects are given" not in Parsed(path).text and "Share its file" in Parsed(path).text


def test_two_commands_go_from_files_to_a_validated_report(clinic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["old.csv", "new.csv"]):
        X, Y = clinic.draw(seed)
        X.join(Y[["days", "died"]]).to_csv(name, index=False)
    options = "--responses days --family days=survival:died --lambda-b 0.02 --report --horizon 1"
    assert main(f"fit old.csv {options} --out results".split()) == 0
    assert "Apparent performance" in Parsed(tmp_path / "results" / "report.html").headings
    again = ["validate", "results", "new.csv", "--report", "new.html"]
    assert main(again) == 0 and "Validation" in Parsed(tmp_path / "new.html").headings
    assert main(again) == 1


def test_effects_that_were_read_back_from_a_file_are_reported(clinic, tmp_path):
    X, Y = clinic.draw(0)
    model = md.MultiDISCOM().fit(X, Y.score)
    effects = md.infer(model, X, Y.score)
    effects.attrs.clear()
    md.write_report(model, X, Y.score, path := tmp_path / "r.html", effects=effects)
    assert "Effects" in Parsed(path).text


def test_a_classifier_is_reported_under_its_own_labels(clinic, tmp_path):
    X, Y = clinic.draw(0)
    y = Y.ill.map({0: "well", 1: "ailing"})
    md.write_report(md.MultiDISCOMClassifier(cv=2).fit(X, y), X, y, path := tmp_path / "r.html")
    text = Parsed(path).text
    assert "for well against ailing" in text and "Odds ratios of ill" in text
    assert "class 1" not in text
