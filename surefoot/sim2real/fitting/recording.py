"""What the actuator fit needs from a recording, whatever file it came from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array

LONGEST = 120.0  # s of a recording that the fit uses; more adds time and no accuracy


class JointRecording(NamedTuple):
    """Joints in motor order. Both clocks are the same one, in seconds, and rise."""

    times: Array  # (n,)
    q: Array  # (n, 12)
    imu: Array  # (n, 6) gyro, then accelerometer
    free: NDArray[np.bool_]  # (n, 4) whether each leg touches nothing
    command_times: Array  # (m,) when each command was sent; it holds until the next
    commands: Array  # (m, 5, 12) of `MotorCommand`
