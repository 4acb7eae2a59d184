"""The feature benchmark gives Python and the shell the same jobs. Nothing here is timed."""

import numpy as np
import pytest

from benchmarks.features import FEATURES, Job, three_shapes
from benchmarks.shapes import Shape, draw
from multidiscom import load
from multidiscom.cli import main


@pytest.mark.parametrize("name", FEATURES)
def test_the_shell_fits_what_python_does(name, tmp_path):
    feature = FEATURES[name]
    job = Job(feature, draw(Shape(120, 6, 2, 2), 0), tmp_path / name)
    job.write()
    model = job.fit()
    assert model.families_["y1"] == feature.families[1 % len(feature.families)].partition(":")[0]
    if feature.use != "fit":
        assert len(job.call()())
    if arguments := job.arguments():
        assert main(arguments) == 0
    if feature.use == "fit":
        saved = load(job.folder / "results" / "model.npz")
        np.testing.assert_allclose(saved.predict(job.new), model.predict(job.new), atol=1e-8)


def test_a_seed_gives_a_small_a_tall_and_a_wide_shape():
    small, tall, wide = three_shapes(1, 5e4)
    assert small.rows * small.predictors < 1e4 < tall.rows * tall.predictors
    assert tall.predictors < wide.rows < wide.predictors
