import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.preprocessing import StandardScaler

from surefoot.supervisor.online_gp import OnlineGp


def samples(count):
    """Close enough together that the kernel matters, with constant inputs as in the paper."""
    random = np.random.default_rng(count)
    points = random.normal(size=(count, 2)) @ random.normal(size=(2, 19)) + 5.0
    points[:, 15:] = 0.0
    return points, np.sin(points[:, :6]) * [1, 2, 3, 0.1, 0.2, 0.3] + 0.5


@pytest.mark.parametrize(
    ("added", "fitted"), [(12, slice(12)), (16, slice(12)), (17, slice(17)), (334, slice(132, 332))]
)
def test_posterior_equals_scikit_learns_on_the_window_at_the_last_refit(added, fitted):
    points, outputs = samples(added)
    gp = OnlineGp(19, 6)
    for point, output in zip(points, outputs, strict=True):
        gp.add(point, output)
    scaler = StandardScaler().fit(points[fitted])
    reference = GaussianProcessRegressor(RBF(0.8), alpha=1e-3, optimizer=None, normalize_y=True)
    reference.fit(scaler.transform(points[fitted]), outputs[fitted])
    queries = points[-8:] + 0.1
    means, deviations = reference.predict(scaler.transform(queries), return_std=True)
    assert np.ptp(means[:, 0]) > 0.1
    for query, mean, deviation in zip(queries, means, deviations, strict=True):
        np.testing.assert_allclose(gp.predict(query), [mean, deviation], atol=1e-7)


def test_length_scales_per_input_equal_scikit_learns():
    points, outputs = samples(62)
    lengths = np.linspace(1, 9, 19)
    gp = OnlineGp(19, 6, lengths, noise=0.05)
    for point, output in zip(points, outputs, strict=True):
        gp.add(point, output)
    scaler = StandardScaler().fit(points)
    kernel = RBF(lengths)
    reference = GaussianProcessRegressor(kernel, alpha=0.05, optimizer=None, normalize_y=True)
    reference.fit(scaler.transform(points), outputs)
    query = points[:2].mean(axis=0)
    expected = reference.predict(scaler.transform([query]), return_std=True)
    np.testing.assert_allclose(gp.predict(query), np.squeeze(expected), atol=1e-7)


def test_needs_twelve_samples_and_forgets_them_on_reset():
    gp = OnlineGp(19, 6)
    for point, output in zip(*samples(12), strict=True):
        assert not gp.ready
        gp.add(point, output)
    assert gp.ready
    gp.reset()
    assert not gp.ready


def test_identical_samples_give_their_value():
    gp = OnlineGp(3, 2)
    for _ in range(202):
        gp.add(np.ones(3), np.array([0.2, -0.1]))
    np.testing.assert_allclose(gp.predict(np.ones(3)), [[0.2, -0.1], [0, 0]], atol=1e-9)
