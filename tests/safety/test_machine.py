import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.safety.faults import Fault, Response
from surefoot.safety.machine import Conditions, ModeMachine
from surefoot.safety.modes import Mode, Refusal, Request

DT = 0.125  # exact in binary


class Driver:
    def __init__(self, estop_proven=True):
        self.machine, self.conditions = ModeMachine(estop_proven), Conditions()

    def ask(self, request, *faults, ready=True):
        conditions = self.conditions if ready else self.conditions._replace(centred=False)
        self.machine.step(sum(1 << fault for fault in faults), request, conditions, DT)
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
        if mode not in (Mode.IDLE, Mode.STANDING_UP):
            driver.wait(3)
        if mode == Mode.BALANCING:
            driver.conditions = Conditions(holdable=False)
            driver.ask(Request.WALK)
            driver.ask(Request.STAND)
            driver.wait(1)
        elif mode in (Mode.WALKING, Mode.LYING_DOWN, Mode.DAMPED):
            requests = {Mode.WALKING: Request.WALK, Mode.LYING_DOWN: Request.LIE_DOWN}
            driver.ask(requests.get(mode, Request.NONE), *[Fault.TILT] * (mode == Mode.DAMPED))
        assert driver.machine.mode == mode
        return driver


def test_every_fault_has_a_rule_a_label_and_an_explanation():
    assert all(fault.explanation and fault <= 62 for fault in Fault)  # a bit of an int64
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
    assert robot.wait(9) == [(Mode.STANDING, 0.5), (Mode.LYING_DOWN, 1.125), (Mode.IDLE, 3.125)]
    assert (robot.machine.stop_reason, robot.machine.response) == (Fault.NONE, Response.NONE)


def test_a_walk_can_pause_and_resume():
    robot = Driver.at(Mode.WALKING)
    for _ in range(2):
        robot.ask(Request.STAND)
        assert robot.wait(5) == [(Mode.STANDING, 0.5)]
        assert robot.ask(Request.WALK) == Mode.WALKING


def test_a_walk_ends_only_once_the_robot_has_braked():
    robot = Driver.at(Mode.WALKING)
    robot.conditions = Conditions(braked=False)
    robot.ask(Request.STAND)
    assert robot.wait(3) == []
    robot.conditions = Conditions()
    assert robot.wait(3) == [(Mode.STANDING, 0.5)]


def test_on_uneven_ground_the_policy_keeps_the_legs_and_may_walk_on_at_any_lean():
    robot = Driver.at(Mode.BALANCING)
    robot.conditions = Conditions(upright=False, holdable=False)
    assert robot.wait(9) == []
    assert robot.ask(Request.WALK) == Mode.WALKING
    robot.ask(Request.LIE_DOWN)
    assert robot.wait(1) == [(Mode.BALANCING, 0.5), (Mode.LYING_DOWN, 0.625)]


def test_a_balancing_robot_that_reaches_level_ground_is_held():
    robot = Driver.at(Mode.BALANCING)
    robot.conditions = Conditions()
    assert robot.wait(9) == [(Mode.STANDING, DT)]


def test_a_balancing_robot_has_the_responses_of_a_walking_one():
    assert all(f.rule.response(Mode.BALANCING) == f.rule.response(Mode.WALKING) for f in Fault)
    assert Mode.STANDING_UP.label == "standing up"


@pytest.mark.parametrize(
    ("mode", "request_", "conditions", "refusal"),
    [
        (Mode.IDLE, Request.STAND, {"upright": False}, Refusal.NOT_UPRIGHT),
        (Mode.IDLE, Request.STAND, {"centred": False}, Refusal.NOT_CENTRED),
        (Mode.IDLE, Request.WALK, {}, Refusal.NOT_STANDING),
        (Mode.IDLE, Request.REARM, {"centred": False}, Refusal.NONE),
        (Mode.STANDING_UP, Request.WALK, {}, Refusal.STILL_MOVING),
        (Mode.STANDING, Request.STAND, {}, Refusal.NONE),
        (Mode.STANDING, Request.WALK, {"upright": False}, Refusal.NOT_UPRIGHT),
        (Mode.WALKING, Request.WALK, {"centred": False}, Refusal.NONE),
        (Mode.LYING_DOWN, Request.STAND, {}, Refusal.STILL_MOVING),
        (Mode.DAMPED, Request.STAND, {}, Refusal.STOP_LATCHED),
        (Mode.DAMPED, Request.WALK, {}, Refusal.STOP_LATCHED),
        (Mode.DAMPED, Request.REARM, {"upright": False}, Refusal.NOT_UPRIGHT),
    ],
)
def test_a_request_that_changes_nothing_says_why(mode, request_, conditions, refusal):
    robot = Driver.at(mode)
    robot.conditions = Conditions(**conditions)
    assert robot.ask(request_) == mode
    robot.wait(DT)
    assert robot.machine.refusal == refusal
    robot.ask(Request.LIE_DOWN)
    assert robot.machine.refusal == Refusal.NONE


def test_every_refusal_has_an_explanation():
    assert len({refusal.explanation for refusal in Refusal}) == len(Refusal)


def test_lying_down_is_not_undone_by_later_requests():
    robot = Driver.at(Mode.WALKING)
    robot.ask(Request.LIE_DOWN)
    modes = [robot.ask(request) for request in [Request.STAND, Request.WALK] * 11]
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
    assert robot.machine.refusal == Refusal.ESTOP_UNPROVEN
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


@pytest.mark.parametrize("mode", sorted(set(Mode) - {Mode.IDLE, Mode.DAMPED}))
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
    assert robot.machine.refusal == Refusal.CAUSE_REMAINS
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
    assert robot.machine.refusal == Refusal.STILL_MOVING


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
    assert robot.wait(4, Fault.MOTOR_HOT) == [(Mode.STANDING, 0.5 + DT)]
    assert robot.wait(1) == []
    assert robot.wait(9, Fault.MOTOR_HOT) == [(Mode.LYING_DOWN, 5.25), (Mode.DAMPED, 7.25)]


def test_a_lie_down_escalates_to_damping_and_keeps_the_first_reason():
    robot = Driver.at(Mode.WALKING)
    robot.ask(Request.NONE, Fault.BATTERY_EMPTY)
    robot.conditions = Conditions(braked=False)
    assert robot.wait(9, Fault.MOTOR_OVERHEATED) == [(Mode.DAMPED, 3.25)]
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
    assert Fault.MOTOR_HOT.rule.response(Mode.IDLE, 1000.0) == Response.WARN


events = st.tuples(
    st.sets(st.sampled_from(list(Fault)[1:]), max_size=2) | st.just(set()),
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
            if any(fault.rule.response(mode) == Response.DAMP for fault in faults):
                assert machine.mode == Mode.DAMPED
            if reason and not (request == Request.REARM and ready):
                assert machine.stop_reason == reason and machine.response >= response
                assert machine.mode == Mode.DAMPED or mode != Mode.DAMPED
            if machine.stop_reason:
                assert machine.mode != Mode.WALKING or (machine.slowing and mode == Mode.WALKING)


@pytest.mark.parametrize(("faults", "seconds"), [((), 3.5), ((Fault.MOTOR_HOT,), 0.5)])
def test_a_walk_waits_a_while_for_restless_legs_unless_a_fault_has_ended_it(faults, seconds):
    driver = Driver.at(Mode.WALKING)
    driver.conditions = Conditions(restless=True)
    driver.ask(Request.STAND, *faults)
    assert driver.wait(4, *faults) == [(Mode.STANDING, seconds)]


def test_a_catch_has_the_legs_of_a_standing_robot_until_it_has_recovered():
    driver = Driver.at(Mode.STANDING)
    driver.conditions = Conditions(recovering=True)
    assert driver.wait(1) == [(Mode.BALANCING, DT)]
    driver.conditions = Conditions(recovering=True, loaded=False)  # a leap does not end it
    assert driver.ask(Request.LIE_DOWN) == Mode.BALANCING
    driver.conditions = Conditions()
    assert driver.ask(Request.NONE) == Mode.LYING_DOWN


@pytest.mark.parametrize(
    ("loaded", "fault", "mode"),
    [
        (False, Fault.CAUGHT, Mode.STANDING),
        (True, Fault.LIFTED, Mode.STANDING),
        (True, Fault.INVALID_TARGET, Mode.STANDING),
        (True, Fault.BATTERY_EMPTY, Mode.BALANCING),
    ],
)
def test_no_catch_begins_in_someones_hands_or_where_a_walk_would_be_damped(loaded, fault, mode):
    driver = Driver.at(Mode.STANDING)
    driver.conditions = Conditions(recovering=True, loaded=loaded)
    assert driver.ask(Request.NONE, fault) == mode
