"""Damping the robot without the guard, and seeing that it worked."""

import math
from collections.abc import Callable

import numpy as np

from surefoot.deploy.ipc.latch import claimed_networks
from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link, Writer
from surefoot.deploy.link.network import Network
from surefoot.deploy.processes import undamped
from surefoot.deploy.processes.realtime import Scheduler
from surefoot.errors import SurefootError
from surefoot.go2.command import encode_command, only_damps
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.state import RobotState
from surefoot.safety import watchdog
from surefoot.safety.levelling import DAMPING, DAMPING_KD, blind_damping
from surefoot.safety.modes import POLICY_DRIVES
from surefoot.trials.records import GuardTick

PATIENCE = 4.0  # s to find the robot and see it damped
LIMP_TORQUE = 1.5  # N m. A knee that holds the robot up gives about 6.
LIMP_STATES = 25  # in a row, which take 0.1 s or more
LISTENING = 0.2  # s without a foreign command after which the bus counts as free

_MESSAGE = encode_command(DAMPING)


class NotDampedError(SurefootError):
    """Damping was sent, or could not be, and the robot was not seen to obey."""

    def __init__(self, network: Network, why: str) -> None:
        option = "--robot" if network.interface else "--attach"
        super().__init__(
            f"THE ROBOT ON {network} MAY NOT BE DAMPED: {why}. It may still obey its last command. "
            f"Keep clear, mend the link and run `surefoot stop {option} "
            f"{network.interface or network.domain}`, or switch the robot off."
        )


def damp(writer: Writer, seconds: float, last: GuardTick | None = None) -> None:
    """`last` is the lost guard's last tick, which tells whether the robot is in mid-stride."""
    scheduler = Scheduler(watchdog.PERIOD)
    now = began = scheduler.wait()
    mid_stride = last is not None and last.mode in POLICY_DRIVES
    while now - began < seconds:
        writer.write(encode_command(blind_damping(now - began, mid_stride)))
        now = scheduler.wait()


def is_limp(state: RobotState) -> bool:
    """Whether every motor only brakes: abs(tau + kd dq) <= LIMP_TORQUE."""
    return bool(np.all(np.abs(state.tau + DAMPING_KD * state.dq) <= LIMP_TORQUE))


def leave_damped(link: Link, give_way: bool, enough: Callable[[], bool] = lambda: False) -> bool:
    """Damp until the robot's own states show it, or `enough`. Raises NotDampedError otherwise.

    With `give_way`, nothing is sent while another program drives, and the result is then False.
    Either way the robot is struck off the record of undamped ones.
    """
    writer = link.writer(LOWCMD_TOPIC)
    states, others = link.states(), link.reader(LOWCMD_TOPIC)
    scheduler = Scheduler(watchdog.PERIOD)
    now = scheduler.wait()
    # A robot that cannot be heard may still hear, so even then the listening ends.
    deadline, free_from = now + PATIENCE, now + give_way * PATIENCE / 2
    tick, last_heard, limp, driven = None, -math.inf, 0, 0
    while limp < LIMP_STATES and driven < LIMP_STATES and not enough():
        if (now := scheduler.wait()) > deadline:
            answers = now - last_heard < LISTENING
            why = "its motors still push" if answers else "it does not answer"
            raise NotDampedError(link.network, why)
        if give_way and (foreign := others.take()) and not only_damps(foreign):
            free_from, driven = now + LISTENING, driven + 1
        if now >= free_from:
            writer.write(_MESSAGE)
        data = states.take()
        state = data and LOW_STATE.matches(data) and RobotState(data)
        if state and state.tick != tick:
            tick, last_heard = state.tick, now
            free_from = min(free_from, now + LISTENING)
            limp = limp + 1 if now >= free_from and writer.matched and is_limp(state) else 0
    undamped.forget(link.network)
    return driven < LIMP_STATES


def stop_robot(network: Network, alive: bool, named: bool) -> str:
    """From outside its run, which may be dead. Returns what became of it, or raises NotDampedError.

    `alive` says that its run was, and `named` that the user asked for this very robot.
    """
    virtual = network.interface is None

    def left_with_its_run() -> bool:
        return virtual and alive and network not in claimed_networks() | undamped.noted()

    try:
        link = Link(network)
    except SurefootError:
        raise NotDampedError(network, "that interface is down or gone") from None
    with link:
        states = link.reader(LOWSTATE_TOPIC)
        try:
            # A note may be old, and the robot back under its stock controller since.
            damped = leave_damped(link, give_way=not (alive or named), enough=left_with_its_run)
        except NotDampedError:
            if not virtual or states.matched or network in claimed_networks():
                raise
            undamped.forget(network)
            if named and not alive:
                raise
            return f"The run on {network} has no virtual robot any more."
    if damped:
        return f"Damped the robot on {network}."
    return f"The run on {network} is dead, and another program now drives its robot."
