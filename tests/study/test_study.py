import joblib
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from multidiscom import MultiDISCOMCV, study
from multidiscom.cli import main
from multidiscom.study.tables import digest

TINY = {"tiny": study.Design(modality_sizes=(3, 3, 3), group_sizes=25, n_responses=2)}


def test_multi_discom_row_is_the_published_estimator_and_default_is_the_default():
    results = study.run_designs(TINY, 1, seed=4).set_index("method")
    data = study.simulate(TINY["tiny"], (4, 0))
    rows = {"Multi-DISCOM": {"moments": "pairwise", "penalty": "l1", "ridge": 0}, "Default": {}}
    for name, settings in rows.items():
        model = MultiDISCOMCV(modalities=data.modalities, **settings)
        model.fit(data.X, data.Y, X_val=data.X_val, y_val=data.Y_val)
        assert results.loc[name, "error"] == pytest.approx(np.linalg.norm(model.coef_ - data.coef))
    assert len(results) == 10
    assert results["failure"].isna().all()


def test_results_are_the_same_on_a_dask_cluster():
    from distributed import Client, LocalCluster

    def run(n_jobs):
        results = study.run_designs(TINY, 3, methods=["MBI", "Multi-DISCOM"], n_jobs=n_jobs)
        return results.drop(columns="seconds")

    options = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        parallel = run(2)
    assert_frame_equal(parallel, run(1), check_exact=True)


def test_failed_replicates_are_counted():
    design = study.Design(modality_sizes=(3, 3), patterns=((0,), (1,)), group_sizes=20)
    results = study.run_designs({"apart": design}, 2, methods=["Lasso", "Mean-Ridge"])
    summary = study.summarize(results)
    assert summary[["replicates", "failed"]].to_numpy().tolist() == [[0, 2], [2, 0]]
    assert "Lasso could not run on 2 replicates of apart" in study.report(results.assign(example=1))


def test_ranking_uses_paired_differences():
    ours = np.array([1.0, 5, 9, 13])
    wobble = np.array([0.01, -0.01, 0.02, -0.02])
    shifts = {"Multi-DISCOM": 0, "A": 0.1 + wobble, "B": 0.005 + wobble, "C": wobble - 0.1}
    results = pd.concat(
        pd.DataFrame({"setting": "s", "replicate": range(4), "method": name}).assign(
            error=ours + shift, mse=ours - shift, fpr=0.0, fnr=0.0
        )
        for name, shift in shifts.items()
    )
    verdicts = study.ranking(results).idxmax(axis=1).unstack()
    assert verdicts["error"].tolist() == ["better", "level", "worse"]
    assert verdicts["mse"].tolist() == ["worse", "level", "better"]
    assert set(verdicts["fnr"]) == {"level"}


def test_every_setting_has_its_published_figures():
    summary = study.summarize(study.run_study(replicates=1, methods={"MBI": "Mean-Ridge"}))
    expected = [2.10, 2.15, 2.05, 2.10, 2.14, 1.68, 2.10, 2.37, 2.11]
    assert summary["published_error"].tolist() == expected
    assert summary["error"].nunique() == 8


def test_the_digest_has_the_error_of_every_setting():
    results = study.run_study([2], replicates=2, methods={"Lasso": "Mean-Ridge"})
    errors = results.groupby("setting")["error"].mean()
    row = f"| Lasso  | {errors['alpha=3']:.2f} / 1.51 | {errors['alpha=5']:.2f} / 1.81 |"
    assert row in digest(results)


def test_command_saves_prints_and_updates_a_page(tmp_path, capsys):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- study tables -->\nstale\n<!-- end of study tables -->\nafter\n")
    command = ["study", "--example", "3", "--replicates", "2", "--jobs", "1", "--method", "Lasso"]
    command += ["--method", "Multi-DISCOM", "--out", str(tmp_path), "--page", str(page)]
    assert main(command) == 0
    errors = pd.read_csv(tmp_path / "replicates.csv").query("method == 'Lasso'")["error"]
    summary = pd.read_csv(tmp_path / "summary.csv").iloc[0]
    assert summary["error_se"] == pytest.approx(np.ptp(errors) / 2)
    printed = capsys.readouterr().out
    assert f"{errors.mean():.2f} ({np.ptp(errors) / 2:.2f}) | 1.50 (0.06)" in printed
    text = page.read_text()
    assert f"{errors.mean():.2f} ({np.ptp(errors) / 2:.2f}) | 1.50 (0.06)" in text
    assert printed[printed.index("### Ranking") :] in text
    assert (text[:6], text[-6:], "stale" in text) == ("before", "after\n", False)

    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err
    page.write_text("no markers")
    assert main([*command, "--force"]) == 1
    assert page.read_text() == "no markers"
