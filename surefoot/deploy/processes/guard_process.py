"""The guard in real time. Each state that arrives is answered at once."""

from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.latch import Latch
from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link, Reader, Writer
from surefoot.deploy.link.listening import wait_for_state
from surefoot.deploy.loops.guard import DAMPING_MESSAGE, GuardLoop
from surefoot.deploy.processes import realtime
from surefoot.deploy.processes.damping import damp
from surefoot.deploy.processes.realtime import realtime_link
from surefoot.deploy.processes.session import Session
from surefoot.go2.command import only_damps
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.state import PERIOD
from surefoot.safety.faults import Fault, mask_of
from surefoot.trials import channels

BINDS_KERNELS = True
LONGEST_WAIT = 1.5 * PERIOD  # s after which the guard ticks without a new state
SECOND_WRITER_MEMORY = 1.0  # s for which one foreign command counts
_CONTESTED = mask_of(Fault.SECOND_WRITER)
_OVERRULING = mask_of(Fault.GUARD_LOST, Fault.OPERATOR_STOP, Fault.SOFTWARE_ERROR)


def run(session: Session, _: None) -> None:
    guard = GuardLoop(session.mission, session.exchange.bus)
    with realtime_link(session.network, realtime.GUARD) as link:
        states, writer = link.states(), link.writer(LOWCMD_TOPIC)
        session.await_start()
        try:
            _drive(session, guard, link, states, writer)
        except Exception as error:
            session.fail(error)
            if guard.has_driven:
                damp(writer, 0.1)
                return  # the watchdog goes on damping, and ends the run
        finally:
            if guard.estimator_error:  # only now: a traceback is read from the disk
                session.report(guard.estimator_error, "The estimator")
    session.latch.end()


def send(message: bytes, now: float, latch: Latch, writer: Writer, exchange: Exchange) -> None:
    """Write the command of the tick at `now`, unless a stop was latched since that tick began."""
    if latch.alarms & _OVERRULING and not only_damps(message):
        # The tick did not choose this, so the log gives it a time of its own.
        message, now = DAMPING_MESSAGE, exchange.now()
    writer.write(message)
    exchange.rings[channels.LOWCMD].publish(now, message)


def _is_our_damping(message: bytes, latch: Latch) -> bool:
    """The watchdog, the launcher and `surefoot stop` each latch a stop, and then damp."""
    return bool(latch.alarms & _OVERRULING) and only_damps(message)


def _drive(session: Session, guard: GuardLoop, link: Link, states: Reader, writer: Writer) -> None:
    others = link.reader(LOWCMD_TOPIC)  # opened now, to hold nothing of the stock controller's
    exchange, latch = session.exchange, session.latch
    lowstate = exchange.rings[channels.LOWSTATE]
    state: bytes | None = wait_for_state(link, states).data
    last_tick, contested_until = exchange.now(), 0.0
    while not (guard.finished or latch.ended):
        now = exchange.now()
        if state is not None and LOW_STATE.matches(state):
            lowstate.publish(now, state)
        message = guard.command(now, latch.alarms | _CONTESTED * (now < contested_until))
        if message is not None:
            send(message, now, latch, writer, exchange)
        exchange.publish_timed(channels.GUARD, guard.report(), max(now - last_tick - PERIOD, 0.0))
        if (foreign := others.take()) is not None and not _is_our_damping(foreign, latch):
            contested_until = now + SECOND_WRITER_MEMORY
        if session.orphaned:
            latch.raise_alarm(Fault.HANG_UP)
        last_tick = now
        state = states.take(now + LONGEST_WAIT - exchange.now())
