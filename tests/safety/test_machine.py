import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.safety.faults import Fault, Response
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Mode, Request
from surefoot.safety.responses import RULES, response_to

DT = 0.125  # exact in binary


class Driver:
    def __init__(self, estop_proven=True):
        self.machine = ModeMachine(estop_proven)

    def ask(self, request, *faults, ready=True):
        self.machine.step(sum(1 << fault for fault in faults), request, ready, DT)
        return self.machine.mode

    def wait(self, seconds, *faults):
        """The modes entered, with the time of each."""
        entered = []
        for tick in range(1, round(seconds / DT) + 1):
            before = self.machine.mode
            if self.ask(Request.NONE, *faults) != before:
                entered.append((self.machine.mode, tick * DT))
        return entered

    @classmethod
    def at(cls, mode):
        driver = cls()
        if mode != Mode.IDLE:
            driver.ask(Request.STAND)
        if mode > Mode.STANDING_UP:
            driver.wait(3)
        if mode > Mode.STANDING:
            requests = {Mode.WALKING: Request.WALK, Mode.LYING_DOWN: Request.LIE_DOWN}
            driver.ask(requests.get(mode, Request.NONE), *[Fault.TILT] * (mode == Mode.DAMPED))
        assert driver.machine.mode == mode
        return driver


def test_every_fault_has_a_rule_a_label_and_an_explanation():
    assert set(RULES) == set(Fault) - {Fault.NONE}
    assert len({fault.explanation for fault in Fault}) == len(Fault)
    assert Fault.STATE_STALE.label == "state_stale"


def test_it_starts_idle():
    machine = ModeMachine(True)
    assert (machine.mode, machine.response, machine.stop_reason) == (0, 0, 0)
    assert machine.time_in_mode == 0 and not machine.slowing


def test_an_ordinary_run():
    robot = Driver()
    assert robot.wait(1) == []
    assert robot.ask(Request.STAND) == Mode.STANDING_UP
    assert robot.wait(2.375) == [(Mode.STANDING, 2)]
    assert robot.ask(Request.WALK) == Mode.STANDING  # not yet settled
    assert robot.ask(Request.WALK) == Mode.WALKING
    assert robot.wait(9) == [] and not robot.machine.slowing
    robot.ask(Request.LIE_DOWN)
    assert robot.machine.slowing
    assert robot.wait(9) == [(Mode.STANDING, 1), (Mode.LYING_DOWN, 1.625), (Mode.IDLE, 3.625)]
    assert (robot.machine.stop_reason, robot.machine.response) == (Fault.NONE, Response.NONE)


def test_a_walk_can_pause_and_resume():
    robot = Driver.at(Mode.WALKING)
    for _ in range(2):
        robot.ask(Request.STAND)
        assert robot.wait(5) == [(Mode.STANDING, 1)]
        assert robot.ask(Request.WALK) == Mode.WALKING


def test_lying_down_is_not_undone_by_later_requests():
    robot = Driver.at(Mode.WALKING)
    robot.ask(Request.LIE_DOWN)
    modes = [robot.ask(request) for request in [Request.STAND, Request.WALK] * 14]
    assert modes[-1] == Mode.LYING_DOWN


def test_standing_up_can_be_abandoned():
    assert Driver.at(Mode.STANDING_UP).ask(Request.LIE_DOWN) == Mode.LYING_DOWN


@pytest.mark.parametrize("mode", [Mode.IDLE, Mode.STANDING_UP, Mode.LYING_DOWN, Mode.DAMPED])
def test_walking_starts_only_from_a_stand(mode):
    robot = Driver.at(mode)
    robot.ask(Request.WALK)
    assert Mode.WALKING not in dict(robot.wait(5))


def test_nothing_starts_until_upright_with_the_sticks_centred():
    assert Driver().ask(Request.STAND, ready=False) == Mode.IDLE
    assert Driver.at(Mode.STANDING).ask(Request.WALK, ready=False) == Mode.STANDING


def test_a_real_robot_arms_only_after_the_estop_was_seen():
    robot = Driver(estop_proven=False)
    assert robot.ask(Request.STAND, Fault.BATTERY_LOW) == Mode.IDLE
    assert robot.ask(Request.NONE, Fault.REMOTE_ESTOP) == Mode.IDLE
    assert robot.machine.stop_reason == Fault.NONE
    assert robot.ask(Request.STAND) == Mode.STANDING_UP


@pytest.mark.parametrize("fault", [Fault.TILT, Fault.BATTERY_EMPTY, Fault.MOTOR_HOT])
def test_a_fault_bars_standing_up_and_is_named(fault):
    robot = Driver()
    assert robot.ask(Request.STAND, fault) == Mode.DAMPED
    assert robot.machine.stop_reason == fault
    assert robot.ask(Request.REARM) == Mode.IDLE
    assert robot.wait(1) == []


@pytest.mark.parametrize("fault", [Fault.POLICY_WILD, Fault.INVALID_TARGET])
def test_a_bad_policy_is_refused_and_the_robot_stays_standing(fault):
    robot = Driver.at(Mode.STANDING)
    robot.ask(Request.WALK, fault)
    assert (robot.machine.stop_reason, robot.machine.response) == (fault, Response.STAND)
    assert robot.wait(9) == []
    assert robot.ask(Request.WALK) == Mode.STANDING
    robot.ask(Request.REARM, fault)
    assert robot.machine.stop_reason == fault
    robot.ask(Request.REARM)
    assert robot.ask(Request.WALK) == Mode.WALKING


@pytest.mark.parametrize("mode", list(Mode)[1:5])
@pytest.mark.parametrize("fault", [Fault.REMOTE_ESTOP, Fault.TILT, Fault.SECOND_WRITER])
def test_damping_is_immediate_and_latches(mode, fault):
    robot = Driver.at(mode)
    assert robot.ask(Request.REARM, fault) == Mode.DAMPED
    for request in (Request.STAND, Request.WALK, Request.LIE_DOWN, Request.NONE):
        assert robot.ask(request) == Mode.DAMPED
    assert (robot.machine.stop_reason, robot.machine.response) == (fault, Response.DAMP)


def test_rearming_needs_the_cause_gone_and_the_robot_ready():
    robot = Driver.at(Mode.DAMPED)
    assert robot.ask(Request.REARM, Fault.TILT) == Mode.DAMPED
    assert robot.ask(Request.REARM, ready=False) == Mode.DAMPED
    assert robot.ask(Request.REARM, Fault.SOLVER_FAILED) == Mode.IDLE
    assert robot.machine.stop_reason == Fault.NONE
    assert robot.wait(1) == []
    assert robot.ask(Request.STAND) == Mode.STANDING_UP


def test_a_stop_cannot_be_rearmed_while_the_robot_is_still_moving():
    robot = Driver.at(Mode.WALKING)
    robot.ask(Request.NONE, Fault.REMOTE_LOST)
    robot.ask(Request.REARM)
    assert robot.machine.stop_reason == Fault.REMOTE_LOST


@pytest.mark.parametrize(
    ("fault", "response"),
    [(Fault.BATTERY_LOW, Response.WARN), (Fault.SOLVER_FAILED, Response.BYPASS)],
)
def test_mild_faults_walk_on_and_clear(fault, response):
    robot = Driver.at(Mode.WALKING)
    assert robot.wait(20, fault) == []
    assert (robot.machine.response, robot.machine.stop_reason) == (response, Fault.NONE)
    robot.wait(DT)
    assert robot.machine.response == Response.NONE


def test_a_stand_escalates_to_lying_down_only_if_its_fault_lasts():
    robot = Driver.at(Mode.WALKING)
    assert robot.wait(4, Fault.MOTOR_HOT) == [(Mode.STANDING, 1 + DT)]
    assert robot.wait(1) == []
    assert robot.wait(9, Fault.MOTOR_HOT) == [(Mode.LYING_DOWN, 5.25), (Mode.DAMPED, 7.25)]


def test_a_lie_down_escalates_to_damping_and_keeps_the_first_reason():
    robot = Driver.at(Mode.WALKING)
    robot.ask(Request.NONE, Fault.BATTERY_EMPTY)
    assert robot.wait(9, Fault.MOTOR_OVERHEATED)[-1] == (Mode.DAMPED, 3.25)
    assert robot.machine.stop_reason == Fault.BATTERY_EMPTY


def test_a_milder_stop_does_not_replace_a_worse_one():
    robot = Driver.at(Mode.WALKING)
    robot.ask(Request.NONE, Fault.BATTERY_EMPTY)
    robot.ask(Request.NONE, Fault.REMOTE_LOST)
    assert robot.machine.response == Response.LIE_DOWN


def test_the_worst_fault_and_then_the_first_listed_is_the_reason():
    robot = Driver.at(Mode.WALKING)
    robot.ask(Request.NONE, Fault.TILT, Fault.JOINT_SPEED, Fault.BATTERY_EMPTY)
    assert robot.machine.stop_reason == Fault.TILT
    robot = Driver.at(Mode.STANDING)
    assert robot.ask(Request.NONE, Fault.CONTROLLER_LOST, Fault.SECOND_WRITER) == Mode.DAMPED
    assert robot.machine.stop_reason == Fault.SECOND_WRITER


def test_a_warning_never_escalates():
    assert response_to(Fault.MOTOR_HOT, Mode.IDLE, 1000.0) == Response.WARN


events = st.tuples(
    st.sets(st.sampled_from(list(RULES)), max_size=2) | st.just(set()),
    st.sampled_from(Request),
    st.booleans(),
    st.integers(1, 20),
)


@given(st.sampled_from(Mode), st.lists(events, max_size=25))
def test_no_order_of_events_clears_a_stop_but_a_deliberate_rearm(start, history):
    robot = Driver.at(start)
    machine = robot.machine
    for faults, request, ready, repeats in history:
        for _ in range(repeats):
            mode, reason, response = machine.mode, machine.stop_reason, machine.response
            robot.ask(request, *faults, ready=ready)
            if any(response_to(fault, mode) == Response.DAMP for fault in faults):
                assert machine.mode == Mode.DAMPED
            if reason and not (request == Request.REARM and ready):
                assert machine.stop_reason == reason and machine.response >= response
                assert machine.mode == Mode.DAMPED or mode != Mode.DAMPED
            if machine.stop_reason:
                assert machine.mode != Mode.WALKING or (machine.slowing and mode == Mode.WALKING)
