import os
import subprocess
import sys
import threading
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from surefoot.errors import InputError
from surefoot.trials import disk, recorder
from surefoot.trials.reader import read_log
from surefoot.trials.recorder import Recorder, new_log_path
from tests.networks import eventually
from tests.trials.runs import POLICY_FILE, disk_of, make_header, messages, record


def same(decoded, row):
    """Whether a message from the ROS 2 decoder holds what a table's row does."""
    if isinstance(decoded, bytes):
        return list(decoded) == list(row)
    if row.dtype.names and row.ndim:
        return all(same(*pair) for pair in zip(decoded, row, strict=True))
    if row.dtype.names:
        return all(same(getattr(decoded, name), row[name]) for name in decoded.__slots__)
    return np.array_equal(decoded, row)


def stall_the_disk(monkeypatch):
    """Writes hang until the returned event is set."""
    thawed, write = threading.Event(), os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda *arguments: thawed.wait() and write(*arguments))
    return thawed


def test_an_independent_reader_decodes_every_channel(tmp_path):
    path = record(tmp_path / "a.mcap", messages(0.2, walks=[(0.05, 1)], stop=0.15))
    trial, counts, names, events = read_log(path), Counter(), {}, []
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for schema, channel, message, decoded in reader.iter_decoded_messages():
            topic = channel.topic.removeprefix("/surefoot_log")
            counts[topic] += 1
            names[topic] = schema.name
            if topic == "/events":
                events.append((decoded.level, decoded.msg))
            else:
                assert same(decoded, trial.tables[topic][message.sequence])
        assert [(a.name, a.data) for a in reader.iter_attachments()] == [
            ("policy.onnx", POLICY_FILE)
        ]
        assert reader.get_header().profile == "ros2"
    assert counts == Counter({"/events": 6} | {topic: len(t) for topic, t in trial.tables.items()})
    assert names["/lowstate"] == "unitree_go/msg/LowState"
    assert names["/lowcmd"] == "unitree_go/msg/LowCmd"
    assert events[1:] == [
        (20, "Standing"),
        (20, "Walking"),
        (40, "Stop, tilt: the trunk tilted past its limit"),
        (30, "Ordered to damp the motors"),
        (20, "Damped"),
    ]


def test_playing_a_log_publishes_nothing_that_a_robot_or_a_run_hears(log):
    with log.open("rb") as file:
        topics = [each.topic for each in make_reader(file).get_summary().channels.values()]
    assert len(topics) >= 8
    assert all(topic.startswith("/surefoot_log/") for topic in topics)


def test_an_error_is_stored_as_text_and_as_an_event(tmp_path):
    sink = Recorder(tmp_path / "a.mcap", make_header(), POLICY_FILE)
    sink.note_error("Traceback:\n  ZeroDivisionError")
    sink.close()
    assert read_log(sink.path).errors == ("Traceback:\n  ZeroDivisionError",)
    with sink.path.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        assert "ZeroDivisionError" in list(reader.iter_decoded_messages())[-1].decoded_message.msg


def test_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(time, "strftime", lambda _: "now")
    first = record(new_log_path(), [])
    before = first.read_bytes()
    assert (first, new_log_path()) == (Path("logs/now.mcap"), Path("logs/now_2.mcap"))
    with pytest.raises(InputError, match="never overwritten"):
        record(first, [])
    assert first.read_bytes() == before


def test_a_disk_that_is_already_full_is_refused_and_left_clean(tmp_path):
    with disk_of(500), pytest.raises(InputError, match="Free space"):
        record(tmp_path / "a.mcap", [])
    assert not list(tmp_path.iterdir())


def test_a_disk_that_fills_is_counted_and_what_fitted_opens(tmp_path, stream):
    with disk_of(100_000):
        sink = Recorder(tmp_path / "a.mcap", make_header(), POLICY_FILE)
        for message in stream:
            sink.write(*message)
        eventually(lambda: sink.failing)
        sink.close()
    trial = read_log(sink.path)
    kept = sum(map(len, trial.tables.values()))
    assert trial.losses.cut
    assert 0 < kept < len(stream)
    # The batch that did not quite fit counts as lost, although its messages may be readable.
    assert kept + sink.dropped in (len(stream), len(stream) + 2000)


def test_nothing_is_lost_if_space_comes_back(tmp_path, stream):
    with disk_of(100_000):
        sink = Recorder(tmp_path / "a.mcap", make_header(), POLICY_FILE)
        for message in stream:
            sink.write(*message)
        eventually(lambda: sink.failing)
    eventually(lambda: not sink.failing)
    sink.close()
    trial = read_log(sink.path)
    assert sum(map(len, trial.tables.values())) == len(stream)
    assert not trial.losses.warnings()


def test_a_stalled_disk_blocks_nobody_and_holds_bounded_memory(tmp_path, stream, monkeypatch):
    sink = Recorder(tmp_path / "a.mcap", make_header(), POLICY_FILE)
    thawed = stall_the_disk(monkeypatch)
    monkeypatch.setattr(recorder, "BACKLOG_LIMIT", 50_000)
    for message in stream[:-100]:
        sink.write(*message)
    assert sink.failing
    assert sink.dropped > 1000
    thawed.set()
    eventually(lambda: sink._disk.backlog == 0)
    for message in stream[-100:]:
        sink.write(*message)
    sink.close()
    trial = read_log(sink.path)
    assert (
        trial.losses.dropped == sink.dropped == len(stream) - sum(map(len, trial.tables.values()))
    )
    assert trial.guard["time"][-1] == 5.998


def test_closing_gives_up_on_a_dead_disk(tmp_path, stream, monkeypatch):
    sink = Recorder(tmp_path / "a.mcap", make_header(), POLICY_FILE)
    thawed = stall_the_disk(monkeypatch)
    monkeypatch.setattr(disk, "_PATIENCE", 0.05)
    for message in stream[:50]:
        sink.write(*message)
    sink.close()
    thawed.set()
    assert sink.dropped == 50


def test_drops_upstream_are_reported_for_a_while_and_stored(tmp_path, stream):
    sink = Recorder(tmp_path / "a.mcap", make_header(), POLICY_FILE)
    sink.note_dropped("/guard", 7)
    failing = []
    for message in stream[:3]:
        sink.write(*message)
        failing.append(sink.failing)
        sink.flush()
    sink.close()
    assert failing == [True, True, False]
    assert read_log(sink.path).losses.dropped == 7


def test_memory_grows_only_by_the_files_index(tmp_path, stream):
    sink = Recorder(tmp_path / "a.mcap", make_header(), POLICY_FILE)
    tracemalloc.start()
    for _ in range(500):
        for message in stream[:7]:  # one of each topic
            sink.write(*message)
        sink.flush()
    eventually(lambda: sink._disk.backlog == 0)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    sink.close()
    assert held / 500 < 1500  # bytes a flush: 11 MB an hour


KILLED = """
import os, sys, time
from pathlib import Path
from tests.trials.runs import *
sink = Recorder(Path(sys.argv[1]), make_header(), POLICY_FILE)
for topic, sequence, at, data in messages(2.4):
    if topic == "/lowstate" and sequence % 250 == 0:
        sink.flush()
    sink.write(topic, sequence, at, data)
while sink._disk.backlog:  # this run is faster than real time, and a real one has such pauses
    time.sleep(0.01)
os.kill(os.getpid(), 9)
"""


def test_all_but_the_last_second_survives_sigkill(tmp_path):
    root = Path(__file__).parents[2]
    assert (
        subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a.mcap"], cwd=root).returncode
        == -9
    )
    trial = read_log(tmp_path / "a.mcap")
    assert trial.losses.cut
    assert trial.lowstate["time"][-1] == trial.guard["time"][-1] == 1.998
