from pytest import approx

from surefoot.safety.timing import Debounce, Heartbeat, RunningTime


def test_a_pause_counts_as_two_periods():
    clock = RunningTime(0.002)
    assert [clock.advance(now) for now in (7.0, 7.003, 7.5, 7.501)] == approx(
        [0.0, 0.003, 0.004, 0.001]
    )


def test_persistence_needs_an_unbroken_spell_longer_than_its_time():
    check = Debounce(0.5)
    conditions = [True, True, True, False, True, True, True]
    assert [check.exceeded(c, 0.25) for c in conditions] == [0, 0, 1, 0, 0, 0, 1]


def test_a_heartbeat_is_lost_when_its_counter_stands_still():
    heartbeat = Heartbeat(0.25)
    assert [heartbeat.lost(n, 0.25) for n in (0, 0, 0, 1, 1, 1)] == [0, 0, 1, 0, 0, 1]
