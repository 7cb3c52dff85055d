import os

import pytest

from surefoot.deploy.ipc.memory import memory_file
from surefoot.deploy.ipc.ring import Ring


@pytest.fixture
def memory():
    fd = memory_file("test")
    yield fd
    os.close(fd)


def ends(memory):
    return Ring(memory, 3, 4, bytes), Ring(memory, 3, 4, bytes)


def test_a_reader_sees_the_newest_and_recent_messages(memory):
    writer, reader = ends(memory)
    assert (reader.latest(), reader.at(0), reader.head) == ((-1, None), None, -1)
    for n in range(6):
        writer.publish(n / 10, b"no%d" % n)
    assert reader.latest() == (5, b"no5")
    assert [reader.at(n) for n in (1, 2, 6)] == [None, b"no2", None]


def test_a_slow_recorder_loses_the_oldest_and_never_holds_the_writer_up(memory):
    writer, reader = ends(memory)
    writer.publish(0.5, b"abc")
    assert list(reader.drain()) == [(0, 0.5, b"abc")]
    for n in range(10):
        writer.publish(n, b"no%d" % n)
    assert [sequence for sequence, _, _ in reader.drain()] == [7, 8, 9, 10]
    assert list(reader.drain()) == []


def test_a_torn_message_is_never_returned(memory):
    writer, reader = ends(memory)
    writer.publish(0, b"old")
    writer.publish(0, b"new")
    os.pwrite(memory, b"x", os.pread(memory, 1000, 0).index(b"new"))
    assert reader.latest() == (0, b"old")


def test_a_writer_reads_back_what_any_reader_would(memory):
    writer, reader = ends(memory)
    assert (writer.latest(), writer.at(-1)) == ((-1, None), None)
    for n in range(6):
        writer.publish(n / 10, b"no%d" % n)
        assert writer.latest() == reader.latest() == (n, b"no%d" % n)
    assert [writer.at(n) for n in range(-1, 8)] == [reader.at(n) for n in range(-1, 8)]
    assert list(writer.drain()) == list(reader.drain())
