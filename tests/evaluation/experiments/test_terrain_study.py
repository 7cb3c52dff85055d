import math

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from surefoot.evaluation.experiments.terrain.ground import (
    BODY_PERIOD,
    CELL,
    SEVERITIES,
    residual_set,
    terrain_residual,
)
from surefoot.evaluation.experiments.terrain.offline_gp import (
    OfflineGp,
    fit_posterior,
)
from surefoot.evaluation.experiments.terrain.study import ground_of
from surefoot.go2.body import GRAVITY
from surefoot.go2.joints import STANDING_POSE
from surefoot.supervisor.interface import SupervisorInput
from surefoot.supervisor.terrain import Footholds, from_height_map


def facing(yaw):
    return np.array([math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)])


@pytest.mark.parametrize(
    ("yaw", "ahead", "left"), [(0, 0.2, -0.1), (math.pi / 2, -0.1, -0.2), (math.pi, -0.2, 0.1)]
)
def test_a_plane_is_described_by_the_robots_heading(yaw, ahead, left):
    found = from_height_map(lambda xy: xy @ [0.2, -0.1], np.array([3.0, 1, 9]), facing(yaw))
    assert found[:3] == pytest.approx([0.5, math.atan(ahead), math.atan(left)])


def test_roughness_is_the_deviation_of_the_heights():
    def stripes(points):
        return 0.03 * np.cos(10 * math.pi * points[:, 0])

    found = from_height_map(stripes, np.zeros(3), facing(0))
    assert found[1:] == pytest.approx([0, 0, np.std([1, -1] * 3 + [1]) * 0.03])


def test_footholds_feel_a_slope_and_survive_a_broken_sample():
    nose_up = np.array([math.cos(0.1), 0, -math.sin(0.1), 0])
    sample = SupervisorInput(
        np.zeros(3), np.zeros(3), np.zeros(6), nose_up, 0.3, np.ones(4), STANDING_POSE, 1.0
    )
    footholds = Footholds()
    assert footholds.step(sample)[:3] == pytest.approx([0, 0.2, 0], abs=0.02)
    assert not footholds.step(sample._replace(twist=np.full(6, np.nan))).any()
    assert footholds.step(sample)[:3] == pytest.approx([0, 0.2, 0], abs=0.02)


def test_a_ground_has_its_severity_and_its_descriptor_follows_the_map():
    ground = ground_of("severe", 3)
    assert ground.geometry()["height_sd"] == pytest.approx(SEVERITIES["severe"])
    along, across = np.gradient(ground.heights, CELL)
    expected = ground.heights[40, 70], math.atan(along[40, 70]), math.atan(across[40, 70])
    assert ground.descriptor(CELL * np.array([40, 70]))[:3] == pytest.approx(expected, abs=1e-3)


def test_level_ground_does_nothing_and_a_slope_pulls_back():
    state, contact = np.ones(12), np.array([0.1, 0.1])
    assert not terrain_residual(state, np.zeros(4), contact).any()
    uphill = terrain_residual(state, np.array([0, 0.1, 0, 0]), contact)
    assert uphill[:3] == pytest.approx([-GRAVITY * math.tan(0.1) * BODY_PERIOD, 0, 0])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_fit_is_scikit_learns_and_only_relevant_inputs_count():
    inputs, residuals, _ = residual_set(120)
    assert inputs.shape == (120, 22) and residuals.shape == (120, 6)
    known, output, asked = inputs[:100], residuals[:100, 2], inputs[100:]
    posterior = fit_posterior(known, output)
    ours = [OfflineGp(known, [posterior]).predict(point)[0] for point in asked]
    centre, scale = known.mean(axis=0), known.std(axis=0)
    shape = RBF(np.full(22, 20.0), (10, 1e4))
    kernel = ConstantKernel(1.0, (1e-2, 1e3)) * shape + WhiteKernel(0.1, (1e-6, 10.0))
    regressor = GaussianProcessRegressor(kernel)
    regressor.fit((known - centre) / scale, (output - output.mean()) / output.std())
    theirs = output.mean() + output.std() * regressor.predict((asked - centre) / scale)
    assert ours == pytest.approx(theirs, abs=1e-6)
    assert ours == pytest.approx(residuals[100:, 2], abs=1e-3)
    assert np.argmin(posterior.length_scales / scale) == 18  # lift comes from the height
