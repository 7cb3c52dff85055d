import numpy as np
from pytest import approx

from surefoot.deploy.processes.realtime import Scheduler


class Clock:
    def __init__(self, now=100.0, oversleep=0.0):
        self.now, self.oversleep = now, oversleep

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + self.oversleep


def ticks(work, **clock_settings):
    clock = Clock(**clock_settings)
    scheduler = Scheduler(0.02, clock=clock, sleep=clock.sleep)
    times = []
    for seconds in work:
        times.append(scheduler.wait() - 100)
        clock.now += seconds
    return np.array(times), scheduler


def test_work_and_oversleeping_cause_no_drift():
    work = np.random.default_rng(0).uniform(0, 0.015, 5001)
    times, scheduler = ticks(work, oversleep=0.001)
    assert times[-1] == approx(100.001)
    assert (scheduler.overruns, scheduler.lateness) == (0, approx(0.001))


def test_a_stall_is_counted_and_not_made_up_in_a_burst():
    times, scheduler = ticks([0, 0.095, 0, 0, 0], oversleep=1e-9)
    assert times == approx([0, 0.02, 0.115, 0.14, 0.16], abs=1e-6)
    assert scheduler.overruns == 4


def test_ticks_are_never_closer_than_half_a_period():
    work = np.random.default_rng(1).exponential(0.02, 2000)
    assert np.diff(ticks(work, oversleep=1e-9)[0]).min() >= 0.01


def test_a_start_in_the_past_sets_the_phase():
    clock = Clock(oversleep=1e-9)
    assert Scheduler(0.04, 0.014, clock, clock.sleep).wait() == approx(100.014)
