"""Whether a robot can be heard, and how steadily. It creates no writer."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.doctor.host import Health, HealthCheck
from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link, Reader
from surefoot.deploy.link.listening import hears_commands, wait_for_state
from surefoot.deploy.link.network import Network
from surefoot.deploy.processes import realtime
from surefoot.deploy.processes.realtime import Scheduler
from surefoot.errors import SurefootError
from surefoot.go2.state import PERIOD, RobotState, ticks_between

MEASURING_S = 2.0
LOWEST_RATE = 0.95 / PERIOD  # Hz
LONGEST_GAP = 0.02  # s: one step of a 50 Hz policy
# Beneath every loop of a run that may be in progress, and above all ordinary work.
PLACEMENT = realtime.Placement(priority=1, core=realtime.GUARD.core)


def examine_link(network: Network) -> list[HealthCheck]:
    # DDS's threads inherit the priority, and it ends with them.
    with ThreadPoolExecutor(1, initializer=realtime.go_realtime, initargs=(PLACEMENT,)) as thread:
        return thread.submit(list, _findings(network)).result()


def judge_states(arrivals: Array, ticks: list[int]) -> HealthCheck:
    """`arrivals` holds the start of listening, then the time of each state, in seconds."""
    rate, gap = len(ticks) / (arrivals[-1] - arrivals[0]), np.diff(arrivals).max()
    detail = f"{rate:.0f} Hz, longest gap {1e3 * gap:.1f} ms"
    if ticks_between(ticks[0], ticks[-1]) <= 0:
        advice = "but the robot's clock does not advance, so the data is frozen. Restart the robot."
        return HealthCheck("state", Health.FAILED, f"{detail}, {advice}")
    if rate < LOWEST_RATE or gap > LONGEST_GAP:
        advice = f"A Go2 sends at {1 / PERIOD:.0f} Hz. Use a cable, and close busy programs."
        return HealthCheck("state", Health.WARNING, f"{detail}. {advice}")
    return HealthCheck("state", Health.OK, detail)


def judge_scheduler(lateness: Array, overruns: int) -> HealthCheck:
    """`lateness` of each tick, in seconds."""
    median, p99, worst = np.percentile(lateness, [50, 99, 100])
    detail = (
        f"a {1 / PERIOD:.0f} Hz loop woke late by {1e3 * median:.2f} ms (median), "
        f"{1e3 * p99:.2f} (p99), {1e3 * worst:.2f} (worst), and skipped {overruns} ticks"
    )
    if p99 > PERIOD or worst > LONGEST_GAP:
        return HealthCheck("jitter", Health.WARNING, f"{detail}. Close busy programs.")
    return HealthCheck("jitter", Health.OK, detail)


def _findings(network: Network) -> Iterator[HealthCheck]:
    try:
        with Link(network) as link:
            states = link.reader(LOWSTATE_TOPIC)
            yield HealthCheck("robot", Health.OK, _describe(link, wait_for_state(link, states)))
            yield _listen(link, states)
    except SurefootError as error:
        yield HealthCheck("robot", Health.FAILED, str(error))
        return
    scheduler = Scheduler(PERIOD)
    lateness = np.zeros(round(MEASURING_S / PERIOD))
    for index in range(len(lateness)):
        scheduler.wait()
        lateness[index] = scheduler.lateness
    yield judge_scheduler(lateness, scheduler.overruns)


def _describe(link: Link, state: RobotState) -> str:
    writer = "the stock controller or another program" if hears_commands(link) else "nothing"
    return (
        f"heard on {link.network}; battery {state.struct()['bms_state']['soc']}%; "
        f"remote {'on' if state.remote else 'off'}; {writer} writes {LOWCMD_TOPIC}"
    )


def _listen(link: Link, states: Reader) -> HealthCheck:
    arrivals, ticks = [time.monotonic()], []
    while arrivals[-1] < arrivals[0] + MEASURING_S:
        ticks.append(wait_for_state(link, states).tick)
        arrivals.append(time.monotonic())
    return judge_states(np.array(arrivals), ticks)
