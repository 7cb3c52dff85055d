"""Make the supervisor that a controller's name stands for."""

from collections.abc import Callable

import numpy as np

from surefoot.arrays import Array
from surefoot.safety.config import SafetyConfig
from surefoot.supervisor.adaptive.controller import AdaptiveMpc
from surefoot.supervisor.command_map import CommandMap
from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.interface import Supervisor, SupervisorInput
from surefoot.supervisor.paper_mpc import PAPER_HIGH, PAPER_LOW, GpMpc, IntegralMpc, NominalMpc

WARM_UP_TICKS = 25  # enough for a GP to fit and predict
_PAPERS: dict[Controller, Callable[[SupervisorConfig, Array, Array], Supervisor]] = {
    Controller.MPC: NominalMpc,
    Controller.GP_MPC: GpMpc,
    Controller.INTEGRAL: IntegralMpc,
}
SUPERVISORS = (*_PAPERS, Controller.ADAPTIVE)


def make_supervisor(
    controller: Controller,
    config: SupervisorConfig,
    low: Array,
    high: Array,
    command_map: CommandMap | None = None,
    safety: SafetyConfig | None = None,
) -> Supervisor:
    """Compiled, warmed and reset. `low` and `high` bound its command. `adaptive` takes the rest."""
    if config.paper_bounds:
        low, high = PAPER_LOW, PAPER_HIGH
    supervisor: Supervisor
    if controller == Controller.ADAPTIVE:
        limits = safety or SafetyConfig()
        supervisor = AdaptiveMpc(config, low, high, command_map or CommandMap(), limits)
    else:
        supervisor = _PAPERS[controller](config, low, high)
    still, level = np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0])
    sample = SupervisorInput(
        still + 0.3, still, np.zeros(6), level, 0.3, np.ones(4), np.zeros(12), 1.0
    )
    for tick in range(WARM_UP_TICKS):
        supervisor.step(sample, tick * supervisor.period)
    supervisor.reset()
    return supervisor
