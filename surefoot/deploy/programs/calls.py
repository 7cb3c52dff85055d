"""The calls of `surefoot.client`: one line of JSON each, answered by one."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from surefoot.deploy.programs.address import PROTOCOL
from surefoot.deploy.programs.command_input import CommandInput
from surefoot.errors import InputError
from surefoot.estimation.odometry import odometry_of
from surefoot.safety.modes import Mode
from surefoot.safety.programs import IMPOSSIBLE_SPEED, IMPOSSIBLE_TURN, possible


class Call(BaseModel):
    """A request, with the arguments of every kind."""

    id: int
    call: Literal[
        "hello",
        "state",
        "drive",
        "policy",
        "observe",
        "stop",
        "start",
        "pause",
        "resume",
        "finish",
        "emergency_stop",
    ]
    thread: int = 0  # of the program
    protocol: int = PROTOCOL
    wait: float = Field(0.0, ge=0, allow_inf_nan=False)  # s of a lockstep run before the answer
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    name: str = ""
    values: list[float] = []
    age: float = 0.0


def obey(call: Call, caller: Hashable, commands: CommandInput) -> None:
    """Raises InputError for a call that cannot be carried out."""
    match call.call:
        case "hello" if call.protocol != PROTOCOL:
            raise InputError("This client and the run are of different releases. Install one.")
        case "drive" | "start" if commands.mission.planned:
            raise InputError("This run follows a script or waypoints, so a program cannot steer.")
        case "drive":
            commands.drive(call.velocity)
            if not possible(*call.velocity):
                raise InputError(
                    f"The velocity {call.velocity} counts as zero. Give finite numbers, up to "
                    f"{IMPOSSIBLE_SPEED:g} m/s and {IMPOSSIBLE_TURN:g} rad/s."
                )
        case "start":
            commands.take_back_stop(caller)
        case "pause":
            commands.pause()
        case "resume":
            commands.resume()
        case "policy":
            commands.use_policy(call.name)
        case "observe":
            commands.outside.put(call.name, call.values, call.age)
        case "stop":
            commands.stop(caller)
        case "finish":
            commands.finish()
        case "emergency_stop":
            commands.emergency_stop()


def describe_run(commands: CommandInput, lockstep: bool) -> dict[str, Any]:
    envelope, points = commands.mission.envelope(), commands.outside.scan_points
    return {
        "lockstep": lockstep,
        "hardware": commands.mission.hardware,
        "low": envelope.low.tolist(),
        "high": envelope.high.tolist(),
        "policies": [each.name for each in commands.mission.policies],
        "slowest_speeds": commands.mission.slowest_speeds(),
        "observations": commands.outside.sizes,
        "scan_points": [] if points is None else points.tolist(),
    }


@np.errstate(all="ignore")  # a faulty robot reports anything
def describe_state(commands: CommandInput, caller: Hashable) -> dict[str, Any]:
    pending, newest = commands.pending, commands.newest()  # in this order, or it might be missed
    assert newest is not None
    tick, state = newest
    odometry = odometry_of(tick, state.quaternion, state.gyro)
    walking = tick.mode == Mode.WALKING and not tick.slowing
    return {
        "pending": pending,
        "coming_to_rest": commands.coming_to_rest(),
        "own_stop": commands.stopped_alone_by(caller),
        "time": tick.time,
        "mode": tick.mode,
        "walking": walking,
        "in_control": walking and tick.programs_drive and tick.following,
        "pose": tick.pose.tolist(),
        "pose_deviation": np.sqrt(tick.pose_covariance[[0, 3, 5]]).tolist(),
        "height": float(tick.height),
        "quaternion": odometry.quaternion.tolist(),
        "velocity": [*odometry.velocity[:2].tolist(), float(odometry.angular_velocity[2])],
        "command": tick.wanted.tolist(),
        "policy": commands.policy_in_force(),
        "faults": tick.faults,
        "stop_reason": tick.stop_reason,
        "stopped": tick.stopped,
        "paused": tick.paused,
        "time_in_control": tick.followed,
    }
