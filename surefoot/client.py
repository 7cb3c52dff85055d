"""Drive a `surefoot run --listen` from Python. It needs only the standard library.

    with connect() as robot:
        robot.move(vx=0.4, seconds=5)
        print(robot.state().pose)

Velocities are in the base frame: x ahead and y to the left in m/s, and turning left in rad/s.
"""

import json
import math
import os
import socket
import threading
import time
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from surefoot.deploy.programs.address import PROTOCOL, VARIABLE, peer_is_this_user, socket_path
from surefoot.errors import InputError, SurefootError
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Mode

__all__ = [
    "BlockedError",
    "Fault",
    "Mode",
    "Pose",
    "Robot",
    "RunEndedError",
    "State",
    "Velocity",
    "connect",
]

_REPEAT = 0.05  # s between the commands of a `move`
_REPLY_TIMEOUT = 5.0  # s
_TICK = 0.002  # s
_LONGEST_SETTLING = 10.0  # s that `stop` and `pause` wait for the robot to keep still


class RunEndedError(SurefootError):
    """The run is over, or no longer answers. Any velocity from this program has expired."""


class BlockedError(SurefootError):
    """A move has met an obstacle. Back away or turn, or `resume` to try again."""


class Pose(NamedTuple):
    """On the ground, from where the run began."""

    x: float  # m
    y: float  # m
    yaw: float  # rad, counting whole turns


class Velocity(NamedTuple):
    vx: float
    vy: float
    wz: float


class State(NamedTuple):
    """The robot at one tick of the guard."""

    time: float  # s on the run's clock
    mode: Mode
    walking: bool  # in that mode, and not slowing to a stand
    in_control: bool  # whether programs' velocities are obeyed now
    pose: Pose
    pose_deviation: Pose  # one standard deviation of each
    height: float  # m, of the base above the ground underfoot
    quaternion: tuple[float, ...]  # wxyz, from the base to the frame of `pose`
    velocity: Velocity  # estimated
    command: Velocity  # in force, from whichever source, after limits and ramps
    policy: str
    faults: tuple[Fault, ...]  # active, warnings included
    stop_reason: Fault | None  # behind a safety stop, until the operator re-arms
    stopped: bool  # by a program's `stop`, until someone resumes
    paused: bool  # by its `pause`, likewise
    time_in_control: float  # s so far, of programs or of the script or route


class Robot:
    """A connection to a run, from `connect`. Threads may share it. Closing it ends its command."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._replies = connection, connection.makefile("rb")
        self._lock, self._calls = threading.Lock(), 0
        self._thread = threading.local()  # what the last reply said to this thread
        about = self._exchange({"call": "hello", "protocol": PROTOCOL})
        self.lockstep: bool = about["lockstep"]  # the run's clock waits for this program
        self.hardware: bool = about["hardware"]
        self.slowest, self.fastest = Velocity(*about["low"]), Velocity(*about["high"])
        self.policies: tuple[str, ...] = tuple(about["policies"])
        self._slowest_speeds: dict[str, dict[str, float | None]] = about["slowest_speeds"]
        self.observations: dict[str, int] = about["observations"]  # for `observe`, with sizes
        # Where a height scan is taken: m ahead and to the left, in a level frame that follows yaw.
        self.scan_points: list[tuple[float, float]] = [(x, y) for x, y in about["scan_points"]]
        connection.settimeout(None if self.lockstep else _REPLY_TIMEOUT)

    def state(self) -> State:
        return self._call("state")

    def slowest_speeds(self) -> dict[str, float | None]:
        """By way, such as "backward" or "turn_left", the least command that the robot follows.

        They are for the policy in force, in m/s or rad/s, and None where it does not go at all.
        Only `adaptive` measures them, so under another controller there are none.
        """
        first = self._slowest_speeds.get(self.policies[0], {})
        return dict(self._slowest_speeds.get(self.state().policy, first))

    def drive(self, vx: float = 0.0, vy: float = 0.0, wz: float = 0.0) -> State:
        """Ask for a velocity, which holds for 0.45 s. It is ignored unless `in_control`."""
        return self._call("drive", velocity=[float(vx), float(vy), float(wz)])

    def move(self, vx: float = 0.0, vy: float = 0.0, wz: float = 0.0, *, seconds: float) -> State:
        """Hold a velocity, then ask for zero. Time without control, as in a pause, does not count.

        Raises BlockedError at an obstacle, and SurefootError if the robot is stopped meanwhile, or
        has been by another program or thread.
        """
        seconds, state = _checked(seconds), self._call("start")
        if state.stopped and not (self.hardware and self._thread.own_stop):
            raise _stopped_error(state)
        if self._thread.paused:
            raise InputError("This thread has paused the robot. Call `resume` before it moves.")
        state = self.wait_for_control()
        end = state.time_in_control + seconds
        while (left := end - state.time_in_control) > 1e-6:
            self.drive(vx, vy, wz)
            state = self.sleep(min(left, _REPEAT))
            if not state.walking:
                raise _stopped_error(state)
            heard = state.in_control and left > _REPEAT / 2  # or it may not have backed away yet
            if Fault.BLOCKED in state.faults and (vx or vy) and heard:
                x, y, _ = self.drive().pose
                raise BlockedError(f"The robot is blocked, at x = {x:.2f} m and y = {y:.2f} m.")
        return self.drive()

    def wait_for_control(self, timeout: float = math.inf) -> State:
        """Wait until the robot walks and, if it is real, the operator has handed over.

        A virtual robot starts again if this thread alone has stopped it.
        """
        state = self._call("start")
        deadline = state.time + timeout
        while not state.in_control:
            if state.stop_reason and not self.hardware:  # on a real one, the operator may re-arm
                raise _stopped_error(state)
            if state.time >= deadline:
                hint = " Walk it, then press L2+Start on the remote." if self.hardware else ""
                hint = " A program holds it until `resume`." if state.paused else hint
                raise SurefootError(f"The robot was not handed over in {timeout:g} s.{hint}")
            state = self.sleep(_REPEAT)
        return state

    def sleep(self, seconds: float) -> State:
        """Wait on the run's clock, which in lockstep is not the wall's."""
        if self.lockstep:
            return self._call("state", wait=_checked(seconds))
        time.sleep(_checked(seconds))
        return self.state()

    def use_policy(self, name: str) -> State:
        """Switch to another of `policies`. It needs control, as a velocity does."""
        return self._call("policy", name=name)

    def observe(self, name: str, values: Iterable[float], age: float = 0.0) -> State:
        """Feed one of `observations`, measured `age` seconds ago. It needs no control."""
        return self._call("observe", name=name, values=list(map(float, values)), age=float(age))

    def stop(self) -> State:
        """End the walk, whoever is driving, and return once the robot stands.

        It holds until someone resumes. Only the operator can restart a real robot.
        """
        state = self._call("stop")
        while state.stopped and state.mode == Mode.WALKING:
            state = self.sleep(_REPEAT)
        return self._once_at_rest(state)

    def pause(self) -> State:
        """Hold a script, a route or programs in place until `resume`. Returns once it stands.

        The sticks still work. On a real robot, programs keep their hand-over.
        """
        state = self._call("pause")
        self._thread.paused = True
        return self._once_at_rest(state)

    def resume(self) -> State:
        """Go on after anyone's `pause`, or try an obstacle again. It also lifts anyone's `stop`.

        Raises InputError for a real robot that was stopped.
        """
        return self._call("resume")

    def finish(self) -> State:
        """Lie down and end the run."""
        return self._call("finish")

    def emergency_stop(self) -> State:
        """Damp the motors at once, so that the robot sinks where it is, and end the run."""
        return self._call("emergency_stop")

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _once_at_rest(self, state: State) -> State:
        deadline = state.time + _LONGEST_SETTLING
        while (state.stopped or state.paused) and self._thread.moving and state.time < deadline:
            state = self.sleep(_REPEAT)
        return state

    def _call(self, call: str, **arguments: object) -> State:
        """After a stop, a pause or a resume, it answers with a state that shows it."""
        thread = threading.get_ident()
        reply = self._exchange({"call": call, "thread": thread, **arguments})
        while reply["pending"] and call in ("stop", "start", "pause", "resume"):
            time.sleep(0 if self.lockstep else _TICK)
            reply = self._exchange({"call": "state", "thread": thread})
        self._thread.own_stop, self._thread.moving = reply["own_stop"], reply["coming_to_rest"]
        self._thread.paused = reply["paused"] and getattr(self._thread, "paused", False)
        return State(
            reply["time"],
            Mode(reply["mode"]),
            reply["walking"],
            reply["in_control"],
            Pose(*reply["pose"]),
            Pose(*reply["pose_deviation"]),
            reply["height"],
            tuple(reply["quaternion"]),
            Velocity(*reply["velocity"]),
            Velocity(*reply["command"]),
            reply["policy"],
            tuple(faults_in(reply["faults"])),
            Fault(reply["stop_reason"]) or None,
            reply["stopped"],
            reply["paused"],
            reply["time_in_control"],
        )

    def _exchange(self, request: dict[str, object]) -> dict[str, Any]:
        with self._lock:
            self._calls += 1
            reply: dict[str, Any] = {}
            try:
                self._socket.sendall(json.dumps({"id": self._calls, **request}).encode() + b"\n")
                while reply.get("id") != self._calls:  # Ctrl-C may have left a reply unread
                    reply = json.loads(self._replies.readline())
            except (OSError, ValueError):
                self.close()
                raise RunEndedError("The run has ended, or no longer answers.") from None
        if "error" in reply:
            raise InputError(reply["error"])
        return reply


def connect(path: str | os.PathLike[str] | None = None, timeout: float = 10.0) -> Robot:
    """Join this user's run, waiting up to `timeout` seconds for one to listen.

    `path` is the run's socket, if SUREFOOT_SOCKET or the default does not name it.
    """
    address, deadline = os.fspath(path or socket_path()), time.monotonic() + timeout
    connection = socket.socket(socket.AF_UNIX)
    try:
        while error := connection.connect_ex(address):
            if time.monotonic() >= deadline:
                raise SurefootError(
                    f"No run listens at {address} ({os.strerror(error)}). Start `surefoot run "
                    f"--listen` as this user, with the same {VARIABLE} if that is set."
                )
            time.sleep(0.05)
        if not peer_is_this_user(connection):
            raise SurefootError(f"{address} belongs to another user's program.")
        return Robot(connection)
    except BaseException:
        connection.close()
        raise


def _checked(seconds: float) -> float:
    if not 0 <= seconds < math.inf:
        raise InputError(f"Give a time of 0 s or more, not {seconds}.")
    return float(seconds)


def _stopped_error(state: State) -> SurefootError:
    cause = state.stop_reason.explanation if state.stop_reason else "its walk was ended"
    if state.stopped and not state.stop_reason:
        cause += " by a program, and `resume` goes on"
    return SurefootError(f"The robot has stopped: {cause}.")
