"""Everything that decides how the stack drives a robot, real or virtual."""

from typing import Literal

from pydantic import Field

from surefoot.estimation.config import EstimatorConfig
from surefoot.safety.config import SafetyConfig
from surefoot.settings import Settings
from surefoot.supervisor.config import Controller, SupervisorConfig


class ControlConfig(Settings):
    format_version: Literal[1] = 1
    controller: Controller = Controller.ADAPTIVE
    supervisor: SupervisorConfig = Field(default_factory=SupervisorConfig)
    estimator: EstimatorConfig = Field(default_factory=EstimatorConfig)
    safety: SafetyConfig = Field(default_factory=SafetyConfig)
