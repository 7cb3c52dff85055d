"""What the viewer shows of each guard tick: a fifteenth of a log's size."""

from collections.abc import Mapping

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.estimate import HEALTHY
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.trials import channels
from surefoot.trials.tables import Table, latest, table_of
from surefoot.trials.track import Track

TOPICS = channels.GUARD, channels.LOWSTATE, channels.POLICY, channels.TRUTH
_LOWEST = 0.07  # m of the base above the ground, with the trunk lying on it


class Framer:
    """Turns consecutive stretches of a run into frames.

    The trunk is where the simulator has it, or else where the odometry and the IMU put it.
    """

    def __init__(self) -> None:
        self._last: dict[str, Table] = {}  # each topic's newest row
        self._track = Track()

    @np.errstate(all="ignore")  # a faulty robot reports anything
    def frames(self, tables: Mapping[str, Table]) -> Table:
        state, policy, truth = (self._continued(tables, topic) for topic in TOPICS[1:])
        guard = tables[channels.GUARD][: None if len(state) else 0]
        time = guard["time"].copy()
        row = latest(state["time"], time)
        motors, imu = state["motor_state"][:, :12], state["imu_state"]
        if len(truth):
            position, quaternion = (
                _between(truth, key, time) for key in ("position", "quaternion")
            )
        else:
            position, quaternion = self._by_odometry(guard, imu["quaternion"][row].astype(float))
        acting = policy if len(policy) else np.zeros(1, policy.dtype)
        return table_of(
            time=time,
            position=position.astype(np.float32),
            quaternion=quaternion.astype(np.float32),
            q=motors["q"][row],
            down=guard["contacts"] > 0.5,
            wanted=guard["wanted"].astype(np.float32),
            velocity=np.column_stack([guard["velocity"][:, :2], imu["gyroscope"][row, 2]]).astype(
                np.float32
            ),
            healthy=guard["estimate_health"] >= HEALTHY,
            temperature=motors["temperature"][row],
            charge=state["bms_state"]["soc"][row],
            voltage=state["power_v"][row],
            driver=acting["driver"][latest(acting["time"], time)].astype(np.int8),
            faults=guard["faults"],
            stop_value=guard["stop_value"].astype(np.float32),
            **{
                name: guard[name].astype(np.int8)
                for name in ("mode", "stop_reason", "stop_joint", "refusal")
            },
        )

    def _continued(self, tables: Mapping[str, Table], topic: str) -> Table:
        table = tables[topic]
        if topic in self._last:
            table = np.concatenate([self._last[topic], table])
        self._last[topic] = table[-1:].copy()
        return table

    def _by_odometry(self, guard: Table, quaternion: Array) -> tuple[Array, Array]:
        x, y, yaw = self._track.poses(guard, quaternion).T
        half = (yaw - roll_pitch_yaw(quaternion)[:, 2])[:, None] / 2
        half_turned = quaternion[:, ::-1] * [-1, -1, 1, 1]  # k q
        position = np.column_stack([x, y, np.fmax(guard["height"], _LOWEST)])
        return position, np.cos(half) * quaternion + np.sin(half) * half_turned


def _between(table: Table, key: str, time: Array) -> Array:
    return np.column_stack([np.interp(time, table["time"], each) for each in table[key].T])
