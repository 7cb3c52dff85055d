"""Where the robot went, seen from above: x and y in m, and yaw in rad."""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.trials.tables import Table

_LONGEST_STEP = 0.1  # s; across a longer gap in a log the robot is taken to have stood still


class Track:
    """The pose at each guard tick of a log that is read piece by piece.

    It is the logged odometry. A log without any gets the integral of its estimated velocity,
    turned by the IMU. Both begin at the origin, heading along x.
    """

    def __init__(self) -> None:
        self._place, self._time = 0j, np.inf
        self._first_yaw: float | None = None

    @np.errstate(all="ignore")  # a faulty robot reports anything
    def poses(self, guard: Table, quaternion: Array) -> Array:
        """(n, 3), for the next n ticks and the IMU's orientation at each."""
        if guard["pose_covariance"].any():
            return np.array(guard["pose"])
        if not len(guard):
            return np.zeros((0, 3))
        roll, pitch, yaw = np.nan_to_num(roll_pitch_yaw(quaternion.astype(float))).T
        if self._first_yaw is None:
            self._first_yaw = yaw[0]
        yaw = yaw - self._first_yaw
        x, y, z = guard["velocity"].T
        ahead = x * np.cos(pitch) + (y * np.sin(roll) + z * np.cos(roll)) * np.sin(pitch)
        level = ahead + 1j * (y * np.cos(roll) - z * np.sin(roll))
        dt = np.diff(guard["time"], prepend=self._time)
        steps = np.where((dt > 0) & (dt < _LONGEST_STEP), dt * level * np.exp(1j * yaw), 0)
        places = self._place + np.cumsum(np.where(np.isfinite(steps), steps, 0))
        self._place, self._time = places[-1], guard["time"][-1]
        return np.column_stack([places.real, places.imag, yaw])
