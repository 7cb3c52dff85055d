import pytest

from surefoot.trials.records import GuardTick, PolicyTick, SupervisorTick


@pytest.mark.parametrize("record", [GuardTick, PolicyTick, SupervisorTick])
def test_timing_comes_last(record):
    """The real-time loops fill it in by position."""
    assert record._fields[-2:] == ("lateness", "compute")
