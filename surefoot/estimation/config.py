"""Settings of the velocity estimator."""

from typing import Annotated

from pydantic import Field

from surefoot.settings import Settings

Offset = Annotated[float, Field(ge=-4095, le=4095)]
Gain = Annotated[float, Field(ge=0, le=100)]


class FootCalibration(Settings):
    """Each foot reads `offset + gain * newtons`. In the order FR, FL, RR, RL."""

    offset: tuple[Offset, Offset, Offset, Offset]  # counts
    gain: tuple[Gain, Gain, Gain, Gain]  # counts per N; 0 for a sensor that does not respond


class EstimatorConfig(Settings):
    """The `estimator:` section of a config."""

    # Only a starting point: the estimator calibrates each foot as it runs, with or without it.
    foot_calibration: FootCalibration | None = None
