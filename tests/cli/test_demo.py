import re

from multidiscom.cli import main


def test_demo_prints_the_summary_and_four_scored_methods(capsys):
    assert main(["demo", "--folds", "2"]) == 0
    printed = capsys.readouterr().out
    assert "CDC/NCHS" in printed and "Residual partial correlations" in printed
    assert re.search(r"diastolic_bp +age +interview +curve", printed)
    scores = printed.split("Paired differences")[0].splitlines()
    for method in [
        "multidiscom",
        "multidiscom, curved",
        "complete-case lasso",
        "mean imputation + lasso",
    ]:
        (line,) = [line for line in scores if line.startswith(f"{method}  ")]
        r2 = [float(cell) for cell in re.findall(r"(\S+) \(", line)]
        assert len(r2) == 5 and 0 < r2[-1] < 0.4
        assert abs(sum(r2[:4]) / 4 - r2[-1]) <= 0.0011
