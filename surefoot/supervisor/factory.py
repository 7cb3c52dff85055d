"""Make the supervisor that a controller's name stands for."""

from collections.abc import Callable

import numpy as np

from surefoot.arrays import Array
from surefoot.supervisor.adaptive.controller import AdaptiveMpc
from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.interface import Supervisor, SupervisorInput
from surefoot.supervisor.paper_mpc import PAPER_HIGH, PAPER_LOW, GpMpc, IntegralMpc, NominalMpc

WARM_UP_TICKS = 25  # enough for a GP to fit and predict
SUPERVISORS: dict[Controller, Callable[[SupervisorConfig, Array, Array], Supervisor]] = {
    Controller.MPC: NominalMpc,
    Controller.GP_MPC: GpMpc,
    Controller.INTEGRAL: IntegralMpc,
    Controller.ADAPTIVE: AdaptiveMpc,
}


def make_supervisor(
    controller: Controller, config: SupervisorConfig, low: Array, high: Array
) -> Supervisor:
    """Compiled, warmed and reset. `low` and `high` are the policy's trained command ranges."""
    if config.paper_bounds:
        low, high = PAPER_LOW, PAPER_HIGH
    supervisor = SUPERVISORS[controller](config, low, high)
    still, level = np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0])
    sample = SupervisorInput(
        still + 0.3, still, np.zeros(6), level, 0.3, np.ones(4), np.zeros(12), 1.0
    )
    for tick in range(WARM_UP_TICKS):
        supervisor.step(sample, tick * supervisor.period)
    supervisor.reset()
    return supervisor
