import signal
import threading

import pytest

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link
from surefoot.go2.command import encode_command, position_command
from tests.networks import ask, eventually, program

FIRST, SECOND = (encode_command(position_command(q, 20.0, 1.0)) for q in (0.1, 0.2))


@pytest.fixture
def link(network):
    with Link(network) as link:
        yield link


def test_only_the_newest_sample_is_taken_and_only_once(network, link):
    reader = link.reader(LOWCMD_TOPIC)
    with Link(network) as other:
        writer = other.writer(LOWCMD_TOPIC)
        writer.write(FIRST)
        writer.write(SECOND)
        assert (reader.take(), reader.take(), reader.take(0.01)) == (SECOND, None, None)


def test_a_writer_that_leaves_is_no_sample(network, link):
    reader = link.reader(LOWCMD_TOPIC)
    with Link(network) as other:
        writer = other.writer(LOWCMD_TOPIC)
        writer.write(FIRST)
        assert (reader.take(), reader.matched, link.peers) == (FIRST, 1, 1)
    assert (reader.take(0.01), reader.matched, link.peers) == (None, 0, 0)


def test_other_threads_run_during_a_wait(network, link):
    reader = link.reader(LOWCMD_TOPIC)
    with Link(network) as other:
        threading.Timer(0.05, other.writer(LOWCMD_TOPIC).write, [FIRST]).start()
        assert reader.take(10.0) == FIRST


def test_a_link_hears_another_process_and_never_itself(start, network, link):
    reader, writer = link.reader(LOWCMD_TOPIC), link.writer(LOWCMD_TOPIC)
    other = start(program("endpoint", network.domain))
    eventually(lambda: reader.matched and writer.matched and ask(other, "reader.matched") == "1")
    writer.write(FIRST)
    assert ask(other, "reader.take(10).hex()") == FIRST.hex()
    assert reader.take(0.05) is None
    eventually(lambda: ask(other, "writer.matched") == "1")
    assert ask(other, "writer.write(COMMAND) or COMMAND.hex()") == reader.take(10).hex()


def test_a_frozen_reliable_reader_neither_blocks_a_writer_nor_starves_others(start, network, link):
    writer = link.writer(LOWCMD_TOPIC)
    frozen = start(program("endpoint", network.domain))
    ask(frozen, "(kept := reliable_reader())")
    eventually(lambda: writer.matched == 2)
    frozen.send_signal(signal.SIGSTOP)
    with Link(network) as other:
        reader = other.reader(LOWCMD_TOPIC)
        for message in [FIRST, SECOND] * 5000:  # 8 MB, past every buffer and high-water mark
            writer.write(message)
            assert reader.take() == message
    assert writer.matched == 2  # so it did not wait for the frozen peer's lease to end
    frozen.send_signal(signal.SIGCONT)
    eventually(lambda: writer.write(FIRST) or ask(frozen, "reader.take(0.1)") == str(FIRST))
