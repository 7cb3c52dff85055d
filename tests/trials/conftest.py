import pytest

from tests.trials.runs import messages, record


@pytest.fixture(scope="session")
def stream():
    return list(messages())


@pytest.fixture(scope="session")
def log(stream, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "walk.mcap"
    return record(path, stream, notes="wet grass, ünïcode", config={"safety": {"max_tilt": 0.8}})


@pytest.fixture
def small_pieces(monkeypatch):
    """So that a few seconds are read as many pieces."""
    monkeypatch.setattr("surefoot.trials.reader._PIECE_SIZE", 1 << 20)
