"""A Go2 at the wire: LowCmd bytes in, LowState bytes out. No clock and no I/O."""

import math
from collections import deque
from collections.abc import Callable
from typing import Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.body import SIDE
from surefoot.go2.command import DQ, KD, KP, TAU, MotorCommand, Q, decode_command
from surefoot.go2.joints import RESTING_POSE
from surefoot.go2.layout import LOW_STATE, Checksum
from surefoot.go2.remote import ABSENT, Remote
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.go2.state import GYRO, JOINT_DQ, JOINT_Q, PERIOD, QUATERNION, REMOTE_BYTES
from surefoot.kernels import bind
from surefoot.sim2real.physics.backends import make_physics
from surefoot.sim2real.physics.interface import (
    FOOT_FORCE,
    POSITION,
    TRUNK_CONTACT,
    VELOCITY,
)
from surefoot.sim2real.physics.terrain import make_terrain
from surefoot.sim2real.robot.actuator import joint_torque
from surefoot.sim2real.robot.sensors import Sensors, Vitals, healthy_state
from surefoot.sim2real.robot.variation import drawn
from surefoot.sim2real.sim_config import SimConfig
from surefoot.trials.records import Truth

Message = TypeVar("Message")
_DWELL = 25  # steps for which one draw of the jitter holds

_HANGING_POSE = np.ravel([[-0.8 * side, 0.39, -1.2] for side in SIDE])  # rad: where limp legs rest
_SETTLING_STEPS = 250
_SLOW_STEPS = 50  # between updates of heat, battery and the terrain's tile
_TICKS_PER_STEP = round(1000 * PERIOD)
_Q, _DQ = JOINT_Q.start, JOINT_DQ.start
_CHECKSUM = Checksum(LOW_STATE)


class DelayLine(Generic[Message]):
    """One direction of a link. Messages keep their order, and the newest that is due wins."""

    def __init__(self, delay: float, jitter: float, random: np.random.Generator) -> None:
        """A message takes `delay` seconds, give or take up to `jitter`."""
        self._mean, self._jitter = round(delay / PERIOD), round(jitter / PERIOD)
        self._delay, self._redraw_at, self._random = self._mean, _DWELL, random
        self._in_flight: deque[tuple[int, Message]] = deque()

    def put(self, step: int, message: Message) -> None:
        if self._jitter and step >= self._redraw_at:
            reach = min(self._jitter, self._mean)
            self._delay = self._mean + int(self._random.integers(-reach, reach, endpoint=True))
            self._redraw_at = step + _DWELL
        self._in_flight.append((step + self._delay, message))

    def take(self, step: int) -> Message | None:
        message = None
        while self._in_flight and self._in_flight[0][0] <= step:
            message = self._in_flight.popleft()[1]
        return message


class VirtualGo2:
    """A simulated Go2. It starts lying limp; its motors hold the last valid command for ever."""

    def __init__(self, config: SimConfig) -> None:
        self.config = config = drawn(config)
        self.terrain = make_terrain(config)
        self.physics = make_physics(config, self.terrain)
        self.rejected_commands = 0  # with a wrong length or CRC, or a non-finite value
        self._message = healthy_state()
        self._steps = 0
        actuator, sensors = config.actuator, config.sensors
        random = np.random.default_rng([config.seed, 5])
        self._commands = DelayLine[MotorCommand](actuator.delay, actuator.jitter, random)
        self._states = DelayLine[bytes](sensors.delay, sensors.jitter, random)
        self._reported = np.zeros(12)  # N m
        readings = self.physics.readings
        self._sensors = Sensors(sensors, config.seed, readings, self._reported, self._message)
        self._command: MotorCommand = np.zeros((5, 12))
        self._last_received: bytes | None = None
        self._effort = np.zeros((2, 12))
        self._pushes: list[tuple[int, Array]] = []  # last step, wrench
        self._planned_pushes = deque(sorted(config.pushes, key=lambda push: push.time))
        self.remote = Remote()
        self.checksums = True  # of the states. The stack reads none, so only a log needs them.

        # What injected faults act on.
        self.vitals = Vitals(config.battery, self._message)
        self.strength = np.array(actuator.strength or np.ones(12), float)
        self.cable_connected = True
        self.hands: Callable[[Array], Array] | None = None  # readings to a wrench on the trunk
        self.corruptions: list[Callable[[NDArray[np.void]], None]] = []  # edit the LowState
        self.downlink: Callable[[bytes], bytes | None] | None = None  # drops or delays it

        pose = _HANGING_POSE if config.suspended else RESTING_POSE
        self.physics.centre_terrain(*self.terrain.tile_centre(*config.start[:2]))
        self.physics.place(*self.terrain.lying_pose(config.start), pose)
        for _ in range(_SETTLING_STEPS):
            self.physics.step()
        inputs = self._command, readings, self._sensors.joint_zeros, self.strength
        self._drive = bind(_drive, *inputs, self._reported, self.physics.torque, self._effort)
        self._speed_limited, self._first_tick = actuator.speed_limited, config.first_tick
        self._sensors.write(config.first_tick)

    @property
    def time(self) -> float:
        """Seconds simulated."""
        return self._steps * PERIOD

    @property
    def remote(self) -> Remote | None:
        """The hand-held remote; None when it is switched off."""
        return self._remote

    @remote.setter
    def remote(self, remote: Remote | None) -> None:
        self._remote = remote
        silent = remote == Remote() and self.config.idle_remote_is_silent
        self._message[REMOTE_BYTES] = ABSENT if remote is None or silent else remote.encode()

    def receive(self, lowcmd: bytes) -> None:
        """Take a LowCmd. It acts once the command delay has passed."""
        if lowcmd == self._last_received or not self.cable_connected:
            return
        command = decode_command(lowcmd)
        if command is None or not math.isfinite(np.vdot(command, command)):
            self.rejected_commands += 1
            return
        self._last_received = lowcmd
        self._commands.put(self._steps, command)

    def step(self) -> bytes | None:
        """Advance 2 ms. Returns the LowState, or None if the link delivers none in this step."""
        physics, message, steps = self.physics, self._message, self._steps
        if (command := self._commands.take(steps)) is not None:
            self._command[...] = command
        if self._pushes or self._planned_pushes:
            self._apply_pushes()
        if self.hands:
            physics.push(self.hands(physics.readings))
        self._drive(self._speed_limited)
        physics.step()
        self._steps += 1

        if steps % _SLOW_STEPS == 0:
            self.vitals.advance(self._effort / _SLOW_STEPS, _SLOW_STEPS * PERIOD)
            self._effort[:] = 0.0
            physics.centre_terrain(
                *self.terrain.tile_centre(*physics.readings[POSITION][:2].tolist())
            )
        self._sensors.write(self._first_tick + _TICKS_PER_STEP * self._steps)
        if self.corruptions:
            fields = LOW_STATE.to_structs(bytes(message)).reshape(())
            for corrupt in self.corruptions:
                corrupt(fields)
            message = bytearray(LOW_STATE.to_wire(fields))
        if self.checksums:
            message[-4:] = _CHECKSUM.of(message)
        self._states.put(steps, bytes(message))
        # A real robot has been sending all along, so the first state is not kept waiting.
        state = self._states.take(steps) if steps else bytes(message)
        if state is None or not self.cable_connected:
            return None
        return state if self.downlink is None else self.downlink(state)

    def truth(self) -> Truth:
        readings = self.physics.readings.copy()
        return Truth(
            self.time,
            readings[POSITION],
            readings[QUATERNION],
            readings[VELOCITY],
            readings[GYRO],
            readings[FOOT_FORCE],
            bool(readings[TRUNK_CONTACT] > 0),
        )

    def push(self, force: tuple[float, ...], duration: float, height: float = 0.0) -> None:
        """Push the trunk, `height` m above its centre of mass. N: forward, left and up."""
        yaw = roll_pitch_yaw(self.physics.readings[QUATERNION])[2]
        level = complex(force[0], force[1]) * complex(math.cos(yaw), math.sin(yaw))
        world = np.array([level.real, level.imag, force[2]])
        wrench = np.concatenate([world, np.cross([0.0, 0.0, height], world)])
        self._pushes.append((self._steps + round(duration / PERIOD), wrench))

    def close(self) -> None:
        self.physics.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _apply_pushes(self) -> None:
        while self._planned_pushes and round(self._planned_pushes[0].time / PERIOD) <= self._steps:
            planned = self._planned_pushes.popleft()
            self.push(planned.force, planned.duration)
        if self._pushes:
            self._pushes = [push for push in self._pushes if push[0] > self._steps]
            self.physics.push(sum((wrench for _, wrench in self._pushes), np.zeros(6)))


def _drive(
    command: MotorCommand,
    readings: Array,
    zeros: Array,
    strength: Array,
    reported: Array,
    delivered: Array,
    effort: Array,
    speed_limited: bool,
) -> None:
    """Set both torques from the command; add the square and the driving power to `effort`."""
    for joint in range(12):
        q, dq, asked = readings[_Q + joint] + zeros[joint], readings[_DQ + joint], command[:, joint]
        wanted = asked[TAU] + asked[KP] * (asked[Q] - q) + asked[KD] * (asked[DQ] - dq)
        value = joint_torque(joint, wanted, dq * speed_limited)
        reported[joint], delivered[joint] = value, strength[joint] * value
        effort[0, joint] += value * value
        effort[1, joint] += max(value * dq, 0.0)
