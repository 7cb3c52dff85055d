import numpy as np
import pytest
from scipy.optimize import lsq_linear

from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.factory import make_supervisor
from surefoot.supervisor.ocp.solver import OcpSolver
from surefoot.supervisor.paper_mpc import PROBLEM
from tests.supervisor.plant import HIGH, LOW, Plant, sample, walk

TAU = np.array([0.24, 0.30, 0.18, 0.20, 0.20, 0.22])
SELECT = np.eye(6)[:, [0, 1, 5]]


def best_command(twist, wanted, correction, low=LOW, high=HIGH):
    """Eq. 30 to 40, all six states, as one bounded least-squares problem, discretised exactly."""
    kept = np.exp(-0.04 / TAU)
    root_q, root_r = np.sqrt([25, 10, 5, 8, 8, 12]), np.tile(np.sqrt([5, 5, 3]), 10)
    free, forced = twist, np.zeros((6, 30))
    rows, targets = [np.diag(root_r)], [root_r * np.tile(wanted, 10)]
    for stage in range(10):
        push = np.eye(6)[0] * 0.8**stage * correction / 0.04
        free, forced = kept * free + (1 - kept) * TAU * push, kept[:, None] * forced
        forced[:, 3 * stage : 3 * stage + 3] = (1 - kept)[:, None] * SELECT
        weight = root_q * (2 if stage == 9 else 1)
        rows.append(weight[:, None] * forced)
        targets.append(weight * (SELECT @ wanted - free))
    bounds = np.tile(low, 10), np.tile(high, 10)
    return lsq_linear(np.vstack(rows), np.concatenate(targets), bounds, method="bvls").x[:3]


def test_solver_equals_an_independent_quadratic_program():
    solver = OcpSolver(PROBLEM, horizon=10, period=0.04, time_constants=TAU[[0, 1, 5]].tolist())
    solver.set_bounds(LOW, HIGH)
    random, on_a_bound = np.random.default_rng(0), 0
    for _ in range(60):
        wanted = random.uniform(LOW, HIGH)
        twist = SELECT @ wanted + random.normal(0, 0.2, 6)
        correction = random.uniform(-0.15, 0.15)
        solver.set_references(wanted, wanted)
        solver.set_parameters(correction * 0.8 ** np.arange(10)[:, None])
        command, status = solver.solve(twist @ SELECT)
        expected = best_command(twist, wanted, correction)
        assert status == 0
        np.testing.assert_allclose(command, expected, atol=2e-4)
        on_a_bound += np.isin(expected, [LOW, HIGH]).any()
    assert 10 < on_a_bound < 55


def test_each_update_follows_the_papers_equations():
    supervisor = make_supervisor(Controller.GP_MPC, SupervisorConfig(), LOW, HIGH)
    record = walk(supervisor, Plant(gain=0.7, noise=0.01), [0.5, 0.1, 0.2], 2.0)
    step = np.array([0.03, 0.03, 0.05])
    for tick in range(1, len(record.samples)):
        before, now, output = record.samples[tick - 1], record.samples[tick], record.outputs[tick]
        nominal = before.twist + 0.04 * (SELECT @ now.applied - before.twist) / TAU
        np.testing.assert_allclose(output.residual, now.twist - nominal, atol=1e-12)
        confidence = np.exp(-2 * output.gp_deviation.mean()) if tick >= 12 else 0.0
        assert output.confidence == pytest.approx(confidence)
        correction = np.clip(1.5 * confidence * output.gp_mean[0], -0.15, 0.15)
        change = best_command(now.twist, now.wanted, correction) - now.applied
        expected = now.applied + np.clip(change, -step, step)
        np.testing.assert_allclose(output.command, expected, atol=2e-4)


def test_the_gp_removes_more_of_a_steady_error_than_the_mpc():
    errors = {}
    for controller in (Controller.MPC, Controller.GP_MPC):
        supervisor = make_supervisor(controller, SupervisorConfig(), LOW, HIGH)
        record = walk(supervisor, Plant(gain=0.7, noise=0.01), [0.5, 0, 0], 12.0)
        errors[controller] = 0.5 - record.velocity[-50:, 0].mean()
    assert 0 < errors[Controller.GP_MPC] < 0.8 * errors[Controller.MPC] < 0.8 * 0.15


@pytest.mark.parametrize(
    ("paper_bounds", "reached"), [(True, [0.0, 0.15, -0.8]), (False, [-1.0, 0.6, -1.0])]
)
def test_bounds_are_the_policys_unless_the_papers_are_asked_for(paper_bounds, reached):
    config = SupervisorConfig(paper_bounds=paper_bounds)
    supervisor = make_supervisor(Controller.GP_MPC, config, LOW, HIGH)
    record = walk(supervisor, Plant(gain=0.5), [-1.0, 0.6, -1.0], 3.0)
    np.testing.assert_allclose(record.applied[-1], reached, atol=1e-4)


def test_a_skipped_update_is_not_learned_as_a_residual():
    supervisor = make_supervisor(Controller.GP_MPC, SupervisorConfig(), LOW, HIGH)
    supervisor.step(sample(), 0.0)
    assert not supervisor.step(sample(twist=np.ones(6)), 0.12).residual.any()
    assert supervisor.step(sample(), 0.16).residual.all()
