"""The guard's last look at the stop latch, between choosing a command and writing it."""

import os
from functools import partial

import pytest

from surefoot.deploy.ipc.exchange import Exchange, allocate
from surefoot.deploy.ipc.latch import claim
from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link
from surefoot.deploy.loops.guard import DAMPING_MESSAGE
from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.processes.guard_process import send
from surefoot.go2.command import encode_command, position_command
from surefoot.safety.faults import Fault
from surefoot.trials import channels

STIFF = encode_command(position_command(0.1, 20.0, 1.0))
EASED = encode_command(position_command(0.0, 0.0, 1.0))


@pytest.mark.parametrize(
    ("alarm", "chosen", "expected"),
    [
        (Fault.OPERATOR_STOP, STIFF, DAMPING_MESSAGE),
        (Fault.GUARD_LOST, STIFF, DAMPING_MESSAGE),
        (Fault.SOFTWARE_ERROR, STIFF, DAMPING_MESSAGE),
        (Fault.OPERATOR_STOP, EASED, EASED),
        (Fault.HANG_UP, STIFF, STIFF),  # lying down needs stiff legs
    ],
    ids=["operator", "guard-lost", "error", "already-damping", "hang-up"],
)
def test_a_stop_during_a_tick_damps_and_is_not_logged_as_that_ticks_choice(
    request, network, walker, alarm, chosen, expected
):
    fds = allocate()
    for fd in fds.values():
        request.addfinalizer(partial(os.close, fd))
    exchange = Exchange(fds, facts_of(walker))
    with claim(network) as latch, Link(network) as guard, Link(network) as robot:
        reader, writer = robot.reader(LOWCMD_TOPIC), guard.writer(LOWCMD_TOPIC)
        tick = exchange.now() - 0.001
        latch.raise_alarm(alarm)
        send(chosen, tick, latch, writer, exchange)
        latch.end()
        assert reader.take(10.0) == expected
    [(_, logged_at, logged)] = exchange.rings[channels.LOWCMD].drain()
    assert logged == expected
    # Replay holds a tick to the command that bears its time.
    assert logged_at == tick if chosen == expected else logged_at > tick
