import subprocess
import sys
from typing import Annotated, NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import Writer

from surefoot.errors import InputError
from surefoot.trials import channels, recorder
from surefoot.trials.reader import read_log, read_pieces
from surefoot.trials.summary import summarise
from surefoot.trials.tables import Schema, schemas
from tests.trials.runs import POLICY_FILE, messages, record, trial_of


def chunks_of(path):
    with path.open("rb") as file:
        return make_reader(file).get_summary().chunk_indexes


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return record(tmp_path_factory.mktemp("short") / "a.mcap", messages(1.0))


def test_every_byte_comes_back(log, stream, small_pieces):
    trial = read_log(log)
    assert len(list(read_pieces(log))) > 3
    assert (trial.policy_file, trial.header.notes) == (POLICY_FILE, "wet grass, ünïcode")
    assert trial.header.config == {"safety": {"max_tilt": 0.8}}
    assert "numpy" in trial.header.versions
    assert not trial.losses.warnings()
    for source in (trial, trial_of(stream)):
        for topic, table in source.tables.items():
            rows = zip(table["sequence"], table["time"], source.messages(topic), strict=True)
            assert list(rows) == [message[1:] for message in stream if message[0] == topic]


def test_fields_have_unitrees_names(log):
    trial = read_log(log)
    assert trial.lowstate["tick"][7] == 14
    assert np.all(trial.lowstate["motor_state"]["temperature"][:, :12] == -3)
    assert np.all(trial.lowcmd["motor_cmd"]["mode"] == 1)  # the first lies in C's padding


def test_topics_can_be_left_out(log):
    trial = read_log(log, ["/truth"])
    assert (len(trial.truth), len(trial.lowstate), len(trial.guard)) == (600, 0, 0)


@settings(max_examples=60)
@given(st.floats(0, 1), st.booleans())
def test_a_cut_at_any_byte_keeps_every_whole_chunk(short, where, zero_filled):
    data, (opening, *chunks) = short.read_bytes(), chunks_of(short)
    start = opening.chunk_start_offset
    size = start + round(where * (len(data) - start))
    cut = short.with_name("cut.mcap")
    cut.write_bytes(data[:size].ljust(len(data) * zero_filled, b"\0"))
    whole = sum(chunk.chunk_start_offset + chunk.chunk_length <= size for chunk in chunks)
    trial = read_log(cut)
    assert len(trial.lowstate) == len(trial.guard) == 125 * whole
    assert trial.losses.cut or whole == len(chunks)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A log whose fall and stop lie wholly within its last chunk."""
    stream = messages(1.0, stop=0.9, roll=lambda time: 1.5 * (time > 0.9))
    return record(tmp_path_factory.mktemp("stopped") / "a.mcap", stream, notes="as written")


def check_one_damaged_byte(path, whole, position, flip):
    data = bytearray(path.read_bytes())
    data[position] ^= flip
    path.with_name("flipped.mcap").write_bytes(data)
    trial = read_log(path.with_name("flipped.mcap"))
    assert trial.header == whole.header
    assert trial.policy_file == POLICY_FILE or (trial.losses.policy and not trial.policy_file)
    assert not trial.losses.cut and not trial.losses.models
    lost = np.setdiff1d(np.arange(500), trial.guard["sequence"])
    assert len(set(lost // 125)) <= 1  # one chunk
    assert not len(lost) or trial.losses.warnings()
    for topic, table in trial.tables.items():
        assert np.array_equal(table, whole.tables[topic][table["sequence"]])
    summary = summarise(trial)
    assert (summary["stop_reason"], summary["fell"]) in [("tilt", True), ("unknown", None)]


@settings(max_examples=150)
@given(st.data(), st.integers(1, 255))
def test_any_damaged_byte_loses_at_most_a_chunk_and_hides_no_stop(stopped, data, flip):
    heads = [chunk.chunk_start_offset for chunk in chunks_of(stopped)]
    tails = [chunk.chunk_start_offset + chunk.chunk_length for chunk in chunks_of(stopped)]
    in_a_frame = st.builds(int.__add__, st.sampled_from([0, *heads, *tails]), st.integers(0, 60))
    anywhere = st.integers(0, stopped.stat().st_size - 1)
    position = data.draw(in_a_frame | st.integers(0, heads[0]) | anywhere)
    check_one_damaged_byte(stopped, read_log(stopped), position, flip)


@pytest.mark.parametrize("byte", range(9))
def test_a_chunk_whose_frame_is_damaged_is_recovered(stopped, tmp_path, byte):
    data = bytearray(stopped.read_bytes())
    data[chunks_of(stopped)[2].chunk_start_offset + byte] ^= 0x10
    (tmp_path / "a.mcap").write_bytes(data)
    trial = read_log(tmp_path / "a.mcap")
    assert len(trial.guard) == 500
    assert not trial.losses.warnings()


def test_a_stop_that_began_in_a_gap_has_no_time(tmp_path):
    stream = (each for each in messages(1.0, stop=0.6) if not 0.5 <= each[2] < 0.75)
    summary = summarise(read_log(record(tmp_path / "a.mcap", stream)))
    assert (summary["stop_reason"], summary["stop_time"], summary["fell"]) == ("tilt", None, None)


def test_what_an_older_log_lacks_reads_as_the_records_default(tmp_path, monkeypatch, short):
    class Later(NamedTuple):
        time: float
        request: int
        scan_seq: int = -1
        heading: Annotated[np.ndarray, 2] = np.array([1.0, 0.0])

    monkeypatch.setitem(channels.RECORD_TYPES, "/operator", Later)
    monkeypatch.setitem(channels.RECORD_TYPES, "/scan", Later)
    trial = read_log(short)
    (message,) = trial.messages("/operator")
    row = channels.codecs(5, 12)["/operator"].decode(message)
    assert (row.request, row.scan_seq, list(row.heading)) == (1, -1, [1, 0])
    assert len(trial.tables["/scan"]) == 0


def test_a_damaged_chunk_is_skipped_and_counted(short, tmp_path):
    data, chunk = bytearray(short.read_bytes()), chunks_of(short)[2]
    data[chunk.chunk_start_offset + chunk.chunk_length // 2] ^= 0xFF
    (tmp_path / "a.mcap").write_bytes(data)
    trial = read_log(tmp_path / "a.mcap")
    assert list(trial.guard["sequence"]) == [*range(125), *range(250, 500)]
    assert trial.losses.damaged_chunks == 1
    assert trial.losses.dropped >= 375


def test_a_log_with_other_fields_opens(tmp_path, monkeypatch):
    other = Schema("surefoot/msg/OperatorInput", "float64 time\nint64 novelty\nint64 request\n")
    monkeypatch.setattr(
        recorder, "schemas", lambda h: schemas(h) | {"/operator": other, "/x": other}
    )
    data = b"\0\1\0\0" + np.array([(1.5, 7, 2)], "<f8,<i8,<i8").tobytes()
    trial = read_log(
        record(tmp_path / "a.mcap", [("/operator", 0, 1.5, data), ("/x", 0, 1.5, data)])
    )
    (row,) = trial.operator
    assert (row["time"], row["novelty"], row["request"], row["request_count"]) == (1.5, 7, 2, 0)
    (message,) = trial.messages("/operator")
    assert trial_of([("/operator", 0, 1.5, message)]).operator["request"] == 2


def test_what_is_not_a_log_is_refused(tmp_path):
    (tmp_path / "text").write_text("hello")
    foreign = Writer(str(tmp_path / "foreign"))
    foreign.start()
    foreign.finish()
    record(tmp_path / "future", [], format_version=99)
    for name, message in {
        "text": "is not a log",
        "foreign": "no readable Surefoot header",
        "future": "upgrade",
        "absent": "No such file",
        ".": "Is a directory",
    }.items():
        with pytest.raises(InputError, match=message):
            read_log(tmp_path / name)


def test_recording_and_scoring_import_nothing_heavy():
    code = "import sys, surefoot.trials.summary; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"plotly", "arro3", "scipy", "numba", "jinja2"} & set(loaded)
