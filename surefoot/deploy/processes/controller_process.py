"""The controller in real time: policy and supervisor threads, and a watchdog on the guard."""

import sys
import threading
from collections.abc import Callable

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Writer
from surefoot.deploy.loops.builder import Assemble, Loop, controller_loops
from surefoot.deploy.processes import realtime
from surefoot.deploy.processes.damping import damp
from surefoot.deploy.processes.realtime import Scheduler, realtime_link
from surefoot.deploy.processes.session import Session
from surefoot.safety import watchdog
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import DAMPED_TIME
from surefoot.trials import channels

BINDS_KERNELS = True
SWITCH_INTERVAL = 0.0005  # s that a busy thread keeps the interpreter; the default is 5 ms


def run(session: Session, argument: tuple[bytes, dict[str, bytes], Assemble | None]) -> None:
    """It is given the first policy, its lineup's files, and any other way to build the loops."""
    policy, files, assemble = argument
    lineup, assemble = Lineup.from_files(policy, files), assemble or controller_loops
    loops = assemble(session.mission, session.exchange.bus, lineup, None)

    def run_policy() -> None:
        try:
            times = realtime.ThreadTimes(threads).since_last
            _repeat(session, channels.POLICY, loops[channels.POLICY], realtime.POLICY, times)
        except Exception as error:
            session.fail(error)

    def run_supervisor() -> None:
        try:
            _repeat(session, channels.SUPERVISOR, loops[channels.SUPERVISOR], realtime.SUPERVISOR)
        except Exception as error:  # the policy loop sees that it is late, and walks on without it
            session.report(error, "The supervisor")

    threads = [threading.Thread(target=run_policy, daemon=True)]
    if channels.SUPERVISOR in loops:
        threads.append(threading.Thread(target=run_supervisor, daemon=True))

    sys.setswitchinterval(SWITCH_INTERVAL)
    with realtime_link(session.network, realtime.WATCHDOG) as link:
        writer = link.writer(LOWCMD_TOPIC)  # matched from the start, and silent until needed
        session.await_start()
        for thread in reversed(threads):  # the policy's looks up the supervisor's
            thread.start()
        _watch_guard(session, writer)
    for thread in threads:
        thread.join(0.1)
    if (outlived := loops[channels.POLICY].error) and (error := outlived()):
        session.report(error, "The policy")  # only now: a traceback is read from the disk


def _repeat(
    session: Session,
    topic: str,
    loop: Loop,
    placement: realtime.Placement,
    times: Callable[[], tuple[float, ...]] = tuple,
) -> None:
    realtime.go_realtime(placement)
    exchange = session.exchange
    scheduler = Scheduler(loop.period, start=loop.phase, clock=exchange.now)
    while not session.latch.ended:
        if tick := loop.step(scheduler.wait()):
            exchange.publish_timed(topic, tick, *times(), scheduler.lateness)
        if loop.pace:
            scheduler.retime(loop.pace())


def _watch_guard(session: Session, writer: Writer) -> None:
    latch, guard = session.latch, session.exchange.rings[channels.GUARD]
    watch, scheduler = watchdog.Watchdog(), Scheduler(watchdog.PERIOD)
    while not latch.ended:
        if watch.guard_lost(guard.head, scheduler.wait()) and not latch.ended:
            latch.raise_alarm(Fault.GUARD_LOST)
            damp(writer, DAMPED_TIME, guard.latest()[1])
            latch.end()
        elif guard.head < 0 and session.orphaned:
            latch.end()
