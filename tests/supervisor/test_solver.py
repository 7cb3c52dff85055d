import numpy as np
import pytest

from surefoot.supervisor.ocp import solver as module
from surefoot.supervisor.ocp.solver import NOT_FINITE, SUCCESS, OcpSolver
from surefoot.supervisor.paper_mpc import PROBLEM

ARGUMENTS = {"horizon": 10, "period": 0.04, "time_constants": [0.24, 0.3, 0.22]}


def test_the_closed_form_agrees_with_acados_and_gives_way_to_it_at_a_bound(monkeypatch):
    solver = OcpSolver(PROBLEM, **ARGUMENTS)
    monkeypatch.setattr(module, "bind", lambda *_: lambda: False)
    acados_only, random, bounded = OcpSolver(PROBLEM, **ARGUMENTS), np.random.default_rng(0), 0
    for _ in range(200):
        state, parameters = random.normal(0, 0.3, 3), random.normal(0, 0.02, (10, 1))
        references, high = random.normal(0, 0.2, (2, 11, 3)), random.uniform(0.2, 1, (10, 3))
        for each in solver, acados_only:
            each.set_parameters(parameters)
            each.set_references(*references)
            each.set_bounds(-high, high)
        (control, status), (expected, _) = solver.solve(state), acados_only.solve(state)
        assert status == SUCCESS and control == pytest.approx(expected, abs=1e-4)
        bounded += np.any(np.abs(control) > high[0] - 1e-4)
    assert 20 < bounded < 100
    assert solver.solve(np.array([0, np.nan, 0]))[1] == NOT_FINITE
