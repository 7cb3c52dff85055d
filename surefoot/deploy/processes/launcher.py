"""A real-time run, from the process that the user started.

This process owns all that may stall: the disk and the terminal. No motor command depends on it.
If it dies, the guard lays the robot down and the other processes leave.
"""

import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from subprocess import TimeoutExpired
from typing import NamedTuple

from surefoot.deploy.ipc import exchange as shared_memory
from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.latch import Latch, claim
from surefoot.deploy.ipc.live import announcing
from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link, Writer
from surefoot.deploy.link.network import Network
from surefoot.deploy.loops.guard import closing_tick
from surefoot.deploy.mission import Mission
from surefoot.deploy.processes import undamped
from surefoot.deploy.processes.child import CONTROLLER, GUARD, LISTENER, ROS_BRIDGE, Child
from surefoot.deploy.processes.damping import NotDampedError, damp, leave_damped
from surefoot.deploy.processes.realtime import Scheduler
from surefoot.deploy.processes.recording import Recording, RunEnd
from surefoot.deploy.processes.session import Orders, signals_as_alarms
from surefoot.deploy.target import Target
from surefoot.errors import InputError, SurefootError
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import DAMPED_TIME
from surefoot.safety.watchdog import Watchdog
from surefoot.trials import channels
from surefoot.trials.recorder import Recorder
from surefoot.trials.records import GuardTick

PERIOD = 0.02  # s between looks at the children
LAST_RESORT_TIMEOUT = 0.25  # s of the guard's silence after which this process damps as well
LIE_DOWN_TIMEOUT = 10.0  # s
FIRST_TICK_TIMEOUT = 10.0  # s. The guard gives up on a silent robot well before.

Console = Callable[[Mission, Exchange, Latch], AbstractContextManager[object]]
Look = Callable[[Mapping[str, Child], Latch, GuardTick | None, float], None]


class Launch(NamedTuple):
    mission: Mission
    network: Network
    controller: object  # the argument of its process
    open_log: Callable[[], Recorder]  # called at zero on the run's clock
    take_control: Callable[[Link, Latch], None]  # clears the bus of other writers
    console: Console
    companions: Mapping[str, object]  # further processes: module, and its argument
    started: dict[str, Child]  # from `head_start`
    at_each_look: Look | None = None


def run_realtime(launch: Launch) -> RunEnd:
    """Run to the end. Raises only if the run cannot start."""
    arguments = {GUARD: None, CONTROLLER: launch.controller, **launch.companions}
    outlives_us = launch.mission.target != Target.SPAWNED
    with ExitStack() as stack:
        latch = stack.enter_context(claim(launch.network))
        fds = shared_memory.allocate()
        for fd in fds.values():
            stack.callback(os.close, fd)
        orders = Orders(launch.mission, launch.network, os.getpid())
        with ExitStack() as undo:  # unless the start succeeds
            undo.callback(latch.end)
            children = {}
            for module in arguments:
                early = module in launch.started
                children[module] = launch.started.pop(module) if early else Child(module)
                undo.callback(children[module].end, grace=0.0)
            exchange = Exchange(fds, launch.mission.policy)
            link = stack.enter_context(Link(launch.network))
            writer = link.writer(LOWCMD_TOPIC)
            for module, child in children.items():
                child.send((orders, arguments[module]), [*latch.fds, *fds.values()])
            for child in children.values():
                child.answer()  # that it is ready
            exchange.epoch = time.monotonic()
            recorder = launch.open_log()
            undo.callback(recorder.path.unlink)
            undo.callback(recorder.close)
            stack.enter_context(announcing(fds, exchange.epoch, recorder.header))
            stack.enter_context(signals_as_alarms(latch.raise_alarm))
            if outlives_us and launch.network not in undamped.noted():
                undamped.note(launch.network)
                undo.callback(undamped.forget, launch.network)
            launch.take_control(link, latch)
            undo.pop_all()

        # The log closes before the console, whose terminal may be stalled.
        recording = Recording(exchange, recorder)
        with launch.console(launch.mission, exchange, latch), recording:
            for child in children.values():
                child.send(exchange.epoch)
            try:
                _oversee(launch.at_each_look, children, exchange, latch, writer, recorder)
            finally:
                recording.errors += _end_children(children, latch)
                recording.errors += _see_damped(link) if outlives_us else []
            if tick := closing_tick(exchange.bus[channels.GUARD].latest()[1], latch.alarms):
                exchange.publish(channels.GUARD, tick)
        for error in recording.errors:
            if isinstance(error, NotDampedError):  # now, while no second Ctrl-C can swallow it
                with suppress(OSError):
                    print(error, file=sys.stderr, flush=True)
    return RunEnd(exchange.bus[channels.GUARD].latest()[1], recorder.dropped, recording.errors)


def _end_children(children: dict[str, Child], latch: Latch) -> list[SurefootError]:
    if not latch.ended:  # this process has failed, and the guard needs nothing from it
        latch.raise_alarm(Fault.HANG_UP)
        with suppress(TimeoutExpired):
            children[GUARD].process.wait(LIE_DOWN_TIMEOUT)
        latch.end()
    return [error for child in children.values() for error in child.end()]


def _see_damped(link: Link) -> list[SurefootError]:
    try:
        if leave_damped(link, give_way=True):
            return []
    except NotDampedError as error:
        with suppress(InputError):  # again, in case the note was deleted meanwhile
            undamped.note(link.network)
        return [error]
    return [SurefootError(f"The robot on {link.network} is not damped: another program drives it.")]


def _oversee(
    at_each_look: Look | None,
    children: dict[str, Child],
    exchange: Exchange,
    latch: Latch,
    writer: Writer,
    recorder: Recorder,
) -> None:
    scheduler = Scheduler(PERIOD, clock=exchange.now)
    watch, ticks = Watchdog(LAST_RESORT_TIMEOUT, PERIOD), exchange.rings[channels.GUARD]
    began, failing = exchange.now(), False
    while not latch.ended:
        now = scheduler.wait()
        guard_seq = ticks.head
        if at_each_look:
            at_each_look(children, latch, ticks.latest()[1], now)
        if recorder.failing != failing:
            latch.set_warning(Fault.LOG_FAILING, failing := recorder.failing)
        dead = {module for module, child in children.items() if child.process.poll() is not None}
        if latch.ended:
            return
        latch.set_warning(Fault.DRIVER_LOST, bool(dead & {LISTENER, ROS_BRIDGE}))
        if CONTROLLER in dead:
            latch.raise_alarm(Fault.CONTROLLER_LOST)
        stillborn = guard_seq < 0 and now > began + FIRST_TICK_TIMEOUT
        if GUARD in dead or stillborn or watch.guard_lost(guard_seq, now):
            latch.raise_alarm(Fault.GUARD_LOST)
            damp(writer, DAMPED_TIME, ticks.latest()[1])
            latch.end()
