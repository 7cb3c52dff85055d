import math

import numpy as np
import pytest
from pydantic import ValidationError

from surefoot.go2.joints import MAX_TORQUE
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import Evidence, Fault, explain, faults_in
from surefoot.safety.health_checks import HealthChecks
from tests.states import make_state

DT = 0.025
LAST_MOTOR = np.eye(12, dtype=int)[11]


def seconds_until_fault(fields_at, limit=12.0):
    checks = HealthChecks(SafetyConfig(), False)
    for n in range(round(limit / DT)):
        if faults := checks.step(make_state(**fields_at(n)), DT):
            return n * DT, faults_in(faults)
    return None


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"temperature": -20}, []),
        ({"temperature": 64}, []),
        ({"temperature": 65 * LAST_MOTOR}, [Fault.MOTOR_WARM]),
        ({"temperature": 75}, [Fault.MOTOR_HOT, Fault.MOTOR_WARM]),
        ({"temperature": 85}, [Fault.MOTOR_OVERHEATED, Fault.MOTOR_HOT, Fault.MOTOR_WARM]),
        ({"motor_error": 4 * LAST_MOTOR}, [Fault.MOTOR_ERROR]),
        ({"charge": 21}, []),
        ({"charge": 20}, [Fault.BATTERY_LOW]),
        ({"charge": 10}, [Fault.BATTERY_EMPTY, Fault.BATTERY_LOW]),
        ({"charge": 0}, [Fault.BATTERY_EMPTY, Fault.BATTERY_LOW]),
        ({"charge": 1, "battery_status": 0}, [Fault.BATTERY_EMPTY, Fault.BATTERY_LOW]),
        ({"battery_status": 11}, [Fault.BATTERY_EMPTY]),
        ({"charge": 0, "battery_status": 0}, []),  # Unitree's simulator
        ({"lost": 10**6}, []),  # an old count
    ],
)
def test_the_first_state_is_judged_at_once(fields, expected):
    assert (
        faults_in(HealthChecks(SafetyConfig(), False).step(make_state(**fields), 0.0)) == expected
    )


def test_a_verdict_holds_until_the_next_check():
    checks = HealthChecks(SafetyConfig(), False)
    checks.step(make_state(charge=15), 0.002)
    held = [bool(checks.step(make_state(), 0.002)) for _ in range(11)]
    assert held == [True] * 10 + [False]


def test_a_real_robot_must_report_its_battery():
    checks = HealthChecks(SafetyConfig(), hardware=True)
    assert checks.step(make_state(), DT) == 0
    unreported = make_state(charge=0, battery_status=0)
    assert faults_in(checks.step(unreported, DT)) == [Fault.BATTERY_UNKNOWN]


def test_a_motor_flag_in_a_single_state_is_seen_and_named():
    checks = HealthChecks(SafetyConfig(), False)
    checks.step(make_state(), 0.002)
    assert checks.step(make_state(motor_error=0x14 * LAST_MOTOR), 0.002) == 1 << Fault.MOTOR_ERROR
    text = explain(Fault.MOTOR_ERROR, checks.evidence[Fault.MOTOR_ERROR])
    assert text == "a motor reports an error: RL_calf, driver hot, winding hot (0x14)"
    assert explain(Fault.MOTOR_ERROR, Evidence(0, 0x8000)).endswith("unknown flags (0x8000)")
    assert explain(Fault.MOTOR_ERROR, Evidence()) == Fault.MOTOR_ERROR.explanation


@pytest.mark.parametrize("bit", range(8))
def test_the_boards_lost_links_and_fault_stop_the_robot(bit):
    found = seconds_until_fault(lambda _: {"board_flags": 1 << bit}, 1)
    assert found == ((pytest.approx(0.1), [Fault.BOARD_ERROR]) if 0xD2 >> bit & 1 else None)


def test_the_boards_flags_are_named():
    checks = HealthChecks(SafetyConfig(), False)
    checks.step(make_state(board_flags=0x34), 1.0)
    text = explain(Fault.BOARD_ERROR, checks.evidence[Fault.BOARD_ERROR])
    assert text.endswith("battery link lost (0x10)")


def test_sustained_torque():
    assert seconds_until_fault(lambda _: {"tau": 0.74 * MAX_TORQUE}) is None
    assert seconds_until_fault(lambda n: {"tau": MAX_TORQUE * (n % 10 < 4)}) is None
    time, faults = seconds_until_fault(lambda _: {"tau": -MAX_TORQUE * LAST_MOTOR})
    assert faults == [Fault.TORQUE_SUSTAINED]
    assert time == pytest.approx(-4 * math.log(1 - 0.75**2), abs=0.07)
    assert seconds_until_fault(lambda _: {"tau": 0.8 * MAX_TORQUE}) is not None


@pytest.mark.parametrize("start", [0, 2**32 - 30])
def test_lost_packets_are_judged_by_their_rate(start):
    def losing(per_tick):
        return lambda n: {"lost": (start + per_tick * n * LAST_MOTOR) % 2**32}

    assert seconds_until_fault(losing(1)) is None
    assert seconds_until_fault(lambda n: {"lost": n - n % 2}) is None
    time, faults = seconds_until_fault(losing(2))
    assert faults == [Fault.PACKETS_LOST]
    assert time == pytest.approx(-math.log(1 - 50 / 80), abs=0.05)


def test_a_reset_counter_neither_counts_nor_hides_losses():
    assert seconds_until_fault(lambda n: {"lost": 0 if n else 5000}) is None
    assert seconds_until_fault(lambda n: {"lost": [5000, 0, 51][n]}, 3 * DT)[0] == 2 * DT


@pytest.mark.parametrize("values", [{"motor_warm": 80}, {"motor_hot": 88}, {"battery_empty": 30}])
def test_thresholds_out_of_order_are_refused(values):
    with pytest.raises(ValidationError, match=next(iter(values))):
        SafetyConfig(**values)
