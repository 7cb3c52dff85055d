import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import Writer

from surefoot.errors import InputError
from surefoot.trials import recorder
from surefoot.trials.reader import read_log, read_pieces
from surefoot.trials.schemas import Schema, schemas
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


@settings(max_examples=100)
@given(st.integers(0, 12_000), st.integers(1, 255))
def test_a_flipped_byte_gives_a_message_or_good_data(short, position, flip):
    data = bytearray(short.read_bytes())
    data[position] ^= flip
    short.with_name("flipped.mcap").write_bytes(data)
    try:
        trial = read_log(short.with_name("flipped.mcap"))
    except InputError:
        return
    assert np.array_equal(trial.lowstate["tick"], 2 * trial.lowstate["sequence"])
    assert len(trial.lowstate) == 500 or trial.losses.warnings()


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
    record(tmp_path / "future", [], format_version=2)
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
    assert not {"plotly", "pyarrow", "scipy", "numba", "jinja2"} & set(loaded)
