"""What can go wrong on the robot's side of the wire. A fault lasts unless it says otherwise."""

import itertools
import math
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY, MASS
from surefoot.go2.joints import MAX_SPEED, MAX_TORQUE, UPPER
from surefoot.go2.remote import L2, B, Remote
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.go2.state import GYRO, PERIOD, QUATERNION, TICK_MODULUS
from surefoot.sim2real.physics.interface import POSITION
from surefoot.sim2real.sim_config import SimConfig

if TYPE_CHECKING:  # a config lists these faults without loading a simulator
    from surefoot.sim2real.virtual_go2 import VirtualGo2

Start = Callable[["VirtualGo2"], None]
Fields = Any  # a LowState struct, edited in place by Unitree's field names

_MOTOR = 2  # the front right calf
_HOT_MOTOR = 6  # the rear right hip
_SHOVE = (0.0, 220.0, 0.0)  # N, to the left
_SHOVE_HEIGHT, _SHOVE_DURATION = 0.4, 0.3  # m above the trunk, s
_LATE_BY = 0.3  # s
_WEAK = 0.1  # of the torque
_LIFT_HEIGHT, _LIFT_TIME = 0.35, 0.4  # m, s
_ARM_SPRING, _ARM_DAMPER = 1500.0, 200.0  # N/m, N s/m
_WRIST_SPRING, _WRIST_DAMPER = 60.0, 3.0  # N m/rad, N m s/rad


class Injector(NamedTuple):
    description: str
    start: Start


def _set(attribute: str, value: object) -> Start:
    return lambda robot: setattr(robot, attribute, value)


def _corrupt(edit: Callable[[Fields], None]) -> Start:
    return lambda robot: robot.corruptions.append(edit)


def _report(part: str, field: str, index: Any, value: float) -> Start:
    def edit(fields: Fields) -> None:
        fields[part][field][index] = value

    return _corrupt(edit)


def _stick(field: str, index: Any = ...) -> Start:
    def start(robot: "VirtualGo2") -> None:
        first: dict[str, Any] = {}

        def edit(fields: Fields) -> None:
            fields[field][index] = first.setdefault(field, fields[field][index].copy())

        robot.corruptions.append(edit)

    return start


def _retime(ticks_lost: Callable[[float], float]) -> Start:
    """`ticks_lost` maps seconds since the fault began to the clock's error in ms."""

    def start(robot: "VirtualGo2") -> None:
        began = robot.time

        def edit(fields: Fields) -> None:
            lost = round(ticks_lost(robot.time - began))
            fields["tick"] = (int(fields["tick"]) - lost) % TICK_MODULUS

        robot.corruptions.append(edit)

    return start


def _heat(temperature: float) -> Start:
    def start(robot: "VirtualGo2") -> None:
        robot.vitals.temperature[_HOT_MOTOR] = temperature

    return start


def _weaken(robot: "VirtualGo2") -> None:
    robot.strength[:] = _WEAK


def _drain(charge: float) -> Start:
    return lambda robot: setattr(robot.vitals, "charge", charge)


def _lose_packets(robot: "VirtualGo2") -> None:
    steps = itertools.count()

    def edit(fields: Fields) -> None:
        fields["motor_state"]["lost"][_MOTOR] = next(steps) // 2

    robot.corruptions.append(edit)


def _bias_accelerometer(fields: Fields) -> None:
    fields["imu_state"]["accelerometer"][0] += 8.0


def _repeat_state(robot: "VirtualGo2") -> None:
    first: dict[None, bytes] = {}
    robot.downlink = lambda state: first.setdefault(None, state)


def _delay_state(robot: "VirtualGo2") -> None:
    queue: deque[bytes] = deque()

    def downlink(state: bytes) -> bytes | None:
        queue.append(state)
        return queue.popleft() if len(queue) * PERIOD > _LATE_BY else None

    robot.downlink = downlink


def _drop_some_states(robot: "VirtualGo2") -> None:
    steps = itertools.count()
    robot.downlink = lambda state: state if next(steps) % 50 >= 5 else None


def _lift(robot: "VirtualGo2") -> None:
    """Two hands, as springs and dampers, raise the trunk and hold it level."""
    start, began = robot.physics.readings[POSITION].copy(), robot.time
    before = start.copy()
    weight = np.array([0.0, 0.0, (MASS + robot.config.payload) * GRAVITY])

    def hands(readings: Array) -> Array:
        position, progress = readings[POSITION], min((robot.time - began) / _LIFT_TIME, 1.0)
        error = start + np.array([0.0, 0.0, _LIFT_HEIGHT * progress]) - position
        force = progress * weight + _ARM_SPRING * error - _ARM_DAMPER * (position - before) / PERIOD
        before[:] = position
        roll, pitch, yaw = roll_pitch_yaw(readings[QUATERNION])
        x, y, z = -_WRIST_SPRING * np.array([roll, pitch, 0.0]) - _WRIST_DAMPER * readings[GYRO]
        level = complex(x, y) * complex(math.cos(yaw), math.sin(yaw))
        return np.array([*force, level.real, level.imag, z])

    robot.hands = hands


INJECTORS = {
    "remote-estop": Injector("L2+B is pressed on the remote", _set("remote", Remote(L2 | B))),
    "remote-off": Injector("the remote is switched off", _set("remote", None)),
    "tilt": Injector(
        "a shove from the side rolls the robot over",
        lambda robot: robot.push(_SHOVE, _SHOVE_DURATION, _SHOVE_HEIGHT),
    ),
    "lifted": Injector("someone picks the robot up", _lift),
    "motors-weak": Injector("the motors deliver a tenth of their torque", _weaken),
    "board-error": Injector(
        "the main board flags a lost motor link",
        _corrupt(lambda fields: fields["bit_flag"].fill(0x80)),
    ),
    "imu-stuck": Injector("the IMU keeps its last values", _stick("imu_state")),
    "joint-stuck": Injector("a calf motor keeps its last report", _stick("motor_state", _MOTOR)),
    "imu-nan": Injector("the gyro reports NaN", _report("imu_state", "gyroscope", 0, math.nan)),
    "imu-garbage": Injector(
        "the IMU reports a quaternion of zeros", _report("imu_state", "quaternion", ..., 0.0)
    ),
    "imu-bias": Injector(
        "the accelerometer reads 8 m/s^2 too much along x", _corrupt(_bias_accelerometer)
    ),
    "joint-nan": Injector("an encoder reports NaN", _report("motor_state", "q", _MOTOR, math.nan)),
    "joint-garbage": Injector(
        "an encoder reports 1000 rad", _report("motor_state", "q", _MOTOR, 1000.0)
    ),
    "joint-position": Injector(
        "a calf is reported 0.4 rad beyond its range",
        _report("motor_state", "q", _MOTOR, UPPER[_MOTOR] + 0.4),
    ),
    "joint-speed": Injector(
        "a calf is reported at twice its motor's top speed",
        _report("motor_state", "dq", _MOTOR, 2 * MAX_SPEED[_MOTOR]),
    ),
    "torque-sustained": Injector(
        "a calf reports full torque, as if jammed",
        _report("motor_state", "tau_est", _MOTOR, MAX_TORQUE[_MOTOR]),
    ),
    "foot-stuck": Injector("the foot sensors keep their last values", _stick("foot_force")),
    "tick-stuck": Injector("the robot's clock stops", _stick("tick")),
    "tick-slow": Injector(
        "the robot's clock runs at half speed, as when states queue up",
        _retime(lambda elapsed: 500 * elapsed),
    ),
    "tick-backward": Injector("the robot's clock jumps back by 1 s", _retime(lambda _: 1000)),
    "state-stuck": Injector("the robot repeats one state", _repeat_state),
    "state-delayed": Injector(f"states arrive {_LATE_BY} s late", _delay_state),
    "state-intermittent": Injector("10 ms of states in every 100 are lost", _drop_some_states),
    "state-off": Injector("states stop; commands still arrive", _set("downlink", lambda _: None)),
    "cable-pulled": Injector(
        "nothing passes either way; the motors hold their last command",
        _set("cable_connected", False),
    ),
    "motor-warm": Injector("a hip motor is at 69 degrees Celsius", _heat(69)),
    "motor-hot": Injector("a hip motor is at 79 degrees Celsius", _heat(79)),
    "motor-overheated": Injector("a hip motor is at 95 degrees Celsius", _heat(95)),
    "motor-error": Injector(
        "a motor raises an error flag", _report("motor_state", "reserve", (_MOTOR, 0), 1)
    ),
    "packets-lost": Injector("a motor reports losing half its packets", _lose_packets),
    "battery-low": Injector("the battery is at 16%", _drain(16)),
    "battery-empty": Injector("the battery is at 4%", _drain(4)),
}
ROBOT_FAULTS = {name: injector.description for name, injector in INJECTORS.items()}


def inject(robot: "VirtualGo2", name: str) -> None:
    """Start one of `ROBOT_FAULTS` now."""
    INJECTORS[name].start(robot)


def with_tick_wrap(config: SimConfig, time: float) -> SimConfig:
    """`config` with the robot's clock set to wrap `time` seconds into the simulation.

    A wrap cannot be injected later: jumping the clock to it would be a different fault.
    """
    return config.model_copy(update={"first_tick": -round(1000 * time) % TICK_MODULUS})
