"""R, by reticulate and by rpy2, against Python."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import PredefinedSplit

import multidiscom
import r_bridge
from multidiscom.datasets import load_nhanes
from r_bridge.environment import R_PACKAGE

pytestmark = pytest.mark.r("generics", "reticulate")

ROOT = Path(__file__).parents[2]
ROWS = 300
# Numbers travel as raw doubles, so that text cannot round them.
SESSION = f"""
put <- function(values, name) writeBin(as.double(t(values)), name)
nhanes <- load_nhanes()
x <- nhanes$x[1:{ROWS}, ]
y <- nhanes$y[1:{ROWS}, ]
fit <- cv.multidiscom(x, y, nhanes$modalities, foldid = rep_len(1:3, {ROWS}))
put(t(coef(fit)), "coef")
put(fit$precision, "precision")
put(fit$cv_results$score, "score")
put(predict(fit, x), "predict")
put(predict(fit, x, interval = "prediction")$upr, "upper")
put(infer(fit)$std_error, "std_error")
put(predict(load_multidiscom("python.model"), x), "from_python")
save_multidiscom(fit, "r.model")
saveRDS(fit, "fit.rds")
"""


@pytest.fixture(scope="module")
def python():
    data = load_nhanes()
    X, Y = data.X[:ROWS], data.Y[:ROWS]
    folds = PredefinedSplit(np.arange(ROWS) % 3)
    return multidiscom.MultiDISCOMCV(modalities=data.modalities, cv=folds).fit(X, Y), X, Y


@pytest.fixture(scope="module")
def embedded():
    r_bridge.attach()
    from rpy2.robjects import r

    return r


@pytest.fixture(scope="module", params=["reticulate", "rpy2"])
def session(request, python, rscript, tmp_path_factory):
    """The folder in which R ran SESSION."""
    folder = tmp_path_factory.mktemp(request.param)
    python[0].save(folder / "python.model")
    if request.param == "reticulate":
        rscript(SESSION, folder)
    else:
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            request.getfixturevalue("embedded")(SESSION)
    return folder


def test_r_equals_python(session, python):
    model, X, Y = python
    assert np.count_nonzero(model.coef_) > 5
    expected = {
        "coef": np.column_stack([model.intercept_, model.coef_]),
        "precision": model.precision_,
        "score": model.cv_results_["score"],
        "predict": model.predict(X),
        "upper": model.predict_interval(X, 0.95)[1],
        "std_error": multidiscom.infer(model, X, Y)["std_error"],
    }
    for name, values in expected.items():
        assert_allclose(np.fromfile(session / name), np.ravel(values), 0, 1e-10, err_msg=name)


def test_both_languages_read_one_file(session, python):
    model, X, _ = python
    assert_array_equal(np.fromfile(session / "from_python"), np.ravel(model.predict(X)))
    from_r = multidiscom.load(session / "r.model")
    assert_array_equal(np.ravel(from_r.predict(X)), np.fromfile(session / "predict"))


@pytest.mark.parametrize("session", ["reticulate"], indirect=True)
def test_a_fit_survives_saverds_and_forks(session, rscript):
    code = """
    fit <- readRDS("fit.rds")
    work <- function(i) {
      predicted <- predict(fit, x)
      # A problem this small would stay on one thread, and it is threads that forks can break.
      reticulate::py_run_string("import multidiscom.tuning.workers as w; w._THREADED_WORK = 0")
      refit <- cv.multidiscom(x, y, moments = "pairwise", random_state = i, n_jobs = 2)
      list(predicted, coef(refit))
    }
    x <- fit$data$x$values
    y <- fit$data$y$values
    cold <- parallel::mclapply(1:2, work, mc.cores = 2)
    serial <- lapply(1:2, work)
    warm <- parallel::mclapply(1:2, work, mc.cores = 2)
    stopifnot(identical(cold, serial), identical(warm, serial))
    writeBin(as.double(t(serial[[1]][[1]])), "restored")
    """
    rscript(code, session)
    assert_array_equal(np.fromfile(session / "restored"), np.fromfile(session / "predict"))


def test_a_python_without_the_package_is_one_classed_line(rscript, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    code = "tryCatch(load_nhanes(), multidiscom_setup_error = function(e) cat(conditionMessage(e)))"
    printed = rscript(code, tmp_path, MULTIDISCOM_PYTHON=str(tmp_path / "bare/bin/python"))
    (line,) = printed.splitlines()
    assert "bare/bin/python cannot run multidiscom" in line
    assert "Unset MULTIDISCOM_PYTHON and run multidiscom::install_multidiscom()" in line


def test_an_install_from_a_clone_takes_its_python_from_there(rscript, tmp_path):
    assert Path(rscript("cat(multidiscom:::own_source())", tmp_path)) == ROOT.resolve()


def test_the_help_and_the_vignette_are_installed(rscript, tmp_path):
    code = """
    page <- vignette("nhanes", package = "multidiscom")
    stopifnot(length(help("multidiscom-package")) == 1)
    cat(file.path(page$Dir, "doc", page$PDF))
    """
    assert "cv.multidiscom" in Path(rscript(code, tmp_path)).read_text()


@pytest.mark.r("testthat")
def test_the_r_tests_of_the_conversions_pass_through_rpy2(embedded):
    folder = R_PACKAGE / "tests" / "testthat"
    run = embedded("""function(folder) {
      results <- testthat::test_dir(folder, "fit|inputs", "silent", stop_on_failure = FALSE)
      as.data.frame(results)[c("test", "passed", "failed", "error")]
    }""")
    results = run(str(folder))
    results = pd.DataFrame(dict(zip(results.names, map(list, results), strict=True)))
    assert results["passed"].sum() > 50
    assert list(results["test"][(results["failed"] > 0) | results["error"]]) == []


def test_notebook_cells():
    code = """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("%load_ext rpy2.ipython\\nimport r_bridge; r_bridge.attach();").raise_error()
shell.run_cell("from multidiscom.datasets import load_nhanes; d = load_nhanes(); x, y = d.X, d.Y")
shell.run_cell("%%R -i x -i y -o r_coef\\nr_coef <- coef(multidiscom(x, y))").raise_error()
import multidiscom, numpy
expected = multidiscom.MultiDISCOM().fit(shell.user_ns["x"], shell.user_ns["y"]).coef_.T
print("difference", numpy.abs(shell.user_ns["r_coef"][1:] - expected).max())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert float(done.stdout.split("difference")[-1]) < 1e-10


def test_the_r_examples_of_the_readme_and_the_manual_run(rscript, tmp_path):
    text = (ROOT / "README.md").read_text() + (ROOT / "docs" / "r.md").read_text()
    examples = re.findall(r"^```r\n(.*?)^```", text, flags=re.MULTILINE | re.DOTALL)
    examples = [code for code in examples if "install.packages" not in code]
    assert "(Intercept)" in rscript("\n".join(examples), tmp_path)


def test_the_vignette_draws_its_forest_plot(rscript, tmp_path):
    code = (ROOT / "vignettes" / "nhanes.R").read_text()
    assert len(code.splitlines()) < 30
    (tmp_path / "vignettes").mkdir()
    assert "q_value" in rscript(code, tmp_path)
    assert (tmp_path / "vignettes" / "nhanes_forest_r.png").stat().st_size > 10_000


def test_a_python_formula_model_predicts_in_r(python, embedded, tmp_path):
    _, X, Y = python
    formula = "hdl + hba1c ~ age * female + log(bmi)"
    model = multidiscom.from_formula(formula, X.join(Y), multidiscom.MultiDISCOM(0.01))
    model.save(tmp_path / "model.npz")
    predict = f"function(path) predict(load_multidiscom(path), load_nhanes()$x[1:{ROWS}, ])"
    assert_array_equal(embedded(predict)(str(tmp_path / "model.npz")), model.predict(X))


def test_a_python_model_of_several_families_predicts_in_r(python, embedded, tmp_path):
    _, X, Y = python
    Y = pd.DataFrame({"high": Y["hdl"] > 50, "days": Y["hdl"], "died": X["female"]})
    families = {"high": "binary", "days": multidiscom.Survival(event="died")}
    model = multidiscom.MultiDISCOM(families=families).fit(X[["age", "bmi"]], Y)
    model.save(tmp_path / "model.npz")
    rows = f'load_nhanes()$x[1:{ROWS}, c("age", "bmi")]'
    predict = embedded(f"function(path, ...) predict(load_multidiscom(path), {rows}, ...)")
    path, X = str(tmp_path / "model.npz"), X[["age", "bmi"]]
    assert_allclose(predict(path), model.predict(X), rtol=1e-12)
    curve = predict(path, type="survival", times=50)
    assert_allclose(curve, model.predict_survival(X, 50), rtol=1e-12)
    expected = np.where(model.predict(X)[:, 0] > 0.5, "TRUE", "FALSE")
    assert list(predict(path, type="class")) == list(expected)


def test_worker_processes_end_with_r(rscript, tmp_path):
    code = """
    invisible(run_study(3, replicates = 2, methods = "Mean-Ridge", n_jobs = 2))
    for (child in reticulate::import("multiprocessing")$active_children()) cat(child$pid, "")
    """
    workers = [int(pid) for pid in rscript(code, tmp_path).split()]
    assert len(workers) == 2
    assert not any(map(psutil.pid_exists, workers))
