import io

import numpy as np
from mcap.writer import Writer

from surefoot.trials import mcap_stream
from surefoot.trials.mcap_stream import McapStream


def test_it_writes_the_very_bytes_that_the_library_does(monkeypatch):
    monkeypatch.setattr(mcap_stream, "_COMPRESSION_LEVEL", 3)
    random, ours, taken = np.random.default_rng(0), McapStream("ros2", "lib"), b""
    theirs = Writer(file := io.BytesIO())
    theirs.start("ros2", "lib")
    for writer in ours, theirs:
        writer.add_metadata("header", {"key": "value"})
    ours.add_attachment(7, "policy", "application/onnx", b"weights")
    theirs.add_attachment(7, 7, "policy", "application/onnx", b"weights")
    for topic in "/a", "/b", "/silent":
        channel = theirs.register_channel(
            topic, "cdr", theirs.register_schema("T", "ros2msg", b"x")
        )
        assert ours.add_channel(topic, "T", b"x") == channel
    for sequence in range(100):
        channel, time, size = random.integers([1, 10**18, 0], [3, 2 * 10**18, 50]).tolist()
        ours.add_message(channel, sequence, time, data := random.bytes(size))
        theirs.add_message(channel, time, data, time, sequence)
        for _ in range(2 * (sequence % 30 == 0)):
            ours.end_chunk()
            theirs.flush()
            taken += ours.take()
    for writer in ours, theirs:
        writer.add_metadata("closing", {})
        writer.finish()
    assert taken + ours.take() == file.getvalue()
