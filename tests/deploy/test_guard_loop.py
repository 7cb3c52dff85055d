"""The guard with its operator, on a virtual clock, against states made by hand."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.deploy.config import ControlConfig
from surefoot.deploy.ipc.bus import Slot
from surefoot.deploy.loops.guard import DAMPING_MESSAGE, GuardLoop
from surefoot.deploy.mission import Mission, PolicyFacts
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.estimation.estimate import Estimate
from surefoot.go2.command import DQ, KD, KP, TAU, Q, decode_command, only_damps
from surefoot.go2.joints import LOWER, MAX_TORQUE, STANDING_POSE, UPPER
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.remote import L2, R1, SELECT, START, A, B, Remote
from surefoot.go2.state import MOTION_SLOTS, RobotState
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Mode, Request
from surefoot.trials import channels
from surefoot.trials.records import OperatorInput, PolicyTick
from tests.states import make_state

FACTS = PolicyFacts(0.02, STANDING_POSE, np.array([-0.4, -1, -1]), np.ones(3), False, 1, 1)
ZERO = np.zeros(3)
STANDING_TORQUE = np.tile([0, 0, 6], 4)
OUTPUT = PolicyTick(0, 0, 0, 0, True, 0, ZERO, ZERO, STANDING_POSE, *np.ones((2, 12)), ZERO, ZERO)
STEP = 0.004  # the longest gap that counts in full


def estimate(_):
    return Estimate(ZERO, np.ones(4), 0.3, 1.0)


class Bench:
    def __init__(self, estimator=estimate, facts=FACTS, **mission):
        self.bus = {topic: Slot() for topic in channels.TOPICS}
        self.guard = GuardLoop(Mission(facts, ControlConfig(), **mission), self.bus, estimator)
        self.now, self.alarms, self.sent = 0.0, 0, None

    def put(self, slot, value):
        slot.sequence, slot.value = slot.sequence + 1, value

    def step(self, state, output=OUTPUT):
        self.now += STEP
        self.put(self.bus[channels.LOWSTATE], state)
        self.put(self.bus[channels.POLICY], output._replace(state_tick=state.tick))
        self.sent = self.guard.command(self.now, self.alarms)
        return self.guard.report()

    def state(self, **fields):
        return make_state(tick=round(1000 * self.now), **{"tau": STANDING_TORQUE} | fields)

    def hold(self, seconds, remote=Remote(), **fields):  # noqa: B008
        ticks = range(round(seconds / STEP))
        return [self.step(self.state(remote=remote, **fields)) for _ in ticks][-1]

    def press(self, keys, **sticks):
        self.hold(STEP, Remote(**sticks))
        return self.hold(2 * STEP, Remote(keys, **sticks))

    def type(self, wanted=(0, 0, 0), request=Request.NONE):
        count = self.bus[channels.OPERATOR].sequence + 2
        self.put(
            self.bus[channels.OPERATOR],
            OperatorInput(self.now, np.array(wanted, float), request, count),
        )

    def walk(self):
        self.press(L2 | B)
        self.press(L2 | A)
        self.hold(2.7)
        assert self.press(START).mode == Mode.WALKING
        return self


def test_a_real_robot_is_silent_until_its_operator_has_proved_the_estop():
    bench = Bench(target=Target.REAL, script=Script.constant((0.3, 0, 0), 1))
    bench.hold(1)
    bench.type(request=Request.STAND)
    assert (bench.press(L2 | A).mode, bench.sent) == (Mode.IDLE, None)
    assert bench.press(L2 | B).estop_proven and bench.sent == DAMPING_MESSAGE
    assert bench.press(L2 | A).mode == Mode.STANDING_UP and bench.sent is not None


def test_an_operators_stop_damps_a_robot_that_this_run_has_never_driven():
    bench = Bench(target=Target.REAL)
    bench.alarms = 1 << Fault.OPERATOR_STOP
    bench.hold(1)
    assert bench.sent == DAMPING_MESSAGE and not bench.guard.finished
    bench.hold(0.6)
    assert bench.guard.finished


def test_a_controller_cannot_prove_the_estop():
    bench = Bench(target=Target.REAL)
    assert not bench.step(
        bench.state(), OUTPUT._replace(faults=1 << Fault.REMOTE_ESTOP)
    ).estop_proven


@pytest.mark.parametrize(
    "change", [{"wanted": np.array([np.nan, 0, 0])}, {"request": 99}, {"time": 1e9}]
)
def test_an_impossible_operator_message_ends_the_walk_and_moves_nothing(change):
    bench = Bench().walk()
    bench.type((0.5, 0, 0))
    operator = bench.bus[channels.OPERATOR]
    operator.put(operator.value._replace(**change))
    tick = bench.hold(0.1)
    assert (tick.stop_reason, tick.slowing) == (Fault.INVALID_COMMAND, True)
    assert not tick.wanted.any()


def test_a_remote_that_is_silent_when_idle_stands_and_walks_a_real_robot():
    bench = Bench(target=Target.REAL)
    for keys, wait in ((L2 | B, 1), (L2 | A, 9), (START, 9)):
        bench.hold(0.1, Remote(keys))
        tick = bench.hold(wait, None)
    assert (tick.mode, tick.faults) == (Mode.WALKING, 0)
    assert bench.hold(1, Remote(left_y=1)).wanted[0] == 0.5
    assert bench.hold(0.252, None).wanted[0] == pytest.approx(0.25, abs=0.005)


def test_buttons_that_are_down_from_the_start_or_on_reconnection_are_not_presses():
    bench = Bench()
    assert bench.hold(0.1, Remote(L2 | A)).mode == Mode.IDLE
    bench.hold(1.1)
    bench.hold(0.1, None)
    assert bench.hold(0.1, Remote(L2 | A)).mode == Mode.IDLE


def test_sticks_span_the_allowed_range_and_a_real_robot_is_capped():
    bench = Bench(target=Target.REAL).walk()
    assert not bench.hold(STEP, Remote(left_y=0.09, right_x=-0.09)).wanted.any()
    assert bench.hold(1, Remote(left_y=1, right_x=1)).wanted == pytest.approx([0.5, 0, -1])
    assert bench.hold(1, Remote(left_y=-0.55)).wanted == pytest.approx([-0.2, 0, 0])
    diagonal = bench.hold(1, Remote(left_y=1, left_x=-1)).wanted
    assert diagonal == pytest.approx([0.5**1.5, 0.5**1.5, 0])


def test_a_keyboard_command_expires():
    bench = Bench().walk()
    bench.type((0.5, 0, 0))
    assert bench.hold(0.48).wanted[0] == pytest.approx(0.48)
    assert bench.hold(0.26).wanted[0] == pytest.approx(0.255, abs=0.01)
    assert bench.hold(0.26).wanted[0] == 0


def test_on_hardware_a_script_runs_only_while_its_button_is_held():
    bench = Bench(target=Target.REAL, script=Script.constant((0.3, 0, 0), 1)).walk()
    assert bench.hold(2).wanted[0] == 0
    assert bench.hold(0.9, Remote(R1)).wanted[0] == 0.3
    assert bench.hold(0.1, None).wanted[0] == pytest.approx(0.2)
    assert not bench.hold(1).slowing
    assert bench.hold(0.2, Remote(R1)).slowing


def test_a_stop_is_rearmed_only_by_a_press_with_the_sticks_centred():
    bench = Bench().walk()
    assert bench.press(L2 | B).stop_reason == Fault.REMOTE_ESTOP
    assert bench.sent == DAMPING_MESSAGE
    assert bench.press(L2 | SELECT, left_y=0.5).mode == Mode.DAMPED
    assert bench.hold(2, Remote(L2 | SELECT)).mode == Mode.DAMPED
    assert not bench.guard.finished
    assert bench.press(L2 | SELECT).mode == Mode.IDLE


def test_a_second_writer_is_met_with_damping_and_then_not_fought():
    bench = Bench().walk()
    bench.alarms = 1 << Fault.SECOND_WRITER
    assert bench.hold(1).stop_reason == Fault.SECOND_WRITER and bench.sent == DAMPING_MESSAGE
    bench.hold(1)
    assert bench.sent is None
    bench.press(L2 | B)
    assert bench.sent == DAMPING_MESSAGE
    bench.alarms = 0
    bench.hold(STEP)
    assert bench.sent == DAMPING_MESSAGE


def test_quitting_lays_the_robot_down_first():
    bench = Bench().walk()
    bench.type(request=Request.QUIT)
    assert bench.hold(2).mode == Mode.LYING_DOWN and not bench.guard.finished
    assert bench.hold(2).stop_reason == Fault.NONE and bench.guard.finished
    assert bench.sent == DAMPING_MESSAGE


def test_a_gentle_stop_ramps_the_command_down_whatever_the_sticks_say():
    bench, forward = Bench().walk(), Remote(left_y=1)
    bench.hold(1.1, forward)
    assert bench.hold(0.5, forward, charge=5).wanted[0] == pytest.approx(0.5, abs=0.03)
    assert not bench.hold(0.6, forward).wanted.any()


def test_an_unattended_run_gives_up_on_a_robot_that_is_not_ready():
    bench = Bench(script=Script.constant((0.3, 0, 0), 1))
    bench.hold(5.1, Remote(left_y=1))
    assert bench.guard.finished and bench.sent is None


def broken(_):
    raise ZeroDivisionError


def test_a_broken_estimator_degrades_the_run_and_disables_no_stop():
    bench = Bench(broken).walk()
    assert faults_in(bench.hold(1).faults) == [Fault.ESTIMATOR_UNHEALTHY]
    assert bench.hold(STEP, quaternion=(0, 1, 0, 0)).stop_reason == Fault.TILT


def test_a_policy_that_observes_the_estimate_is_not_walked_without_one():
    bench = Bench(broken, FACTS._replace(needs_estimate=True), script=Script.constant(ZERO, 1))
    assert bench.hold(3.5).stop_reason == Fault.ESTIMATE_MISSING


def test_a_script_over_the_hardware_cap_is_refused_with_the_fix():
    mission = Mission(FACTS, ControlConfig(), Script.constant((0.4, 0.4, 0), 1))
    mission.check()
    with pytest.raises(InputError, match=r"safety\.max_speed"):
        mission._replace(target=Target.REAL).check()


any_float = st.floats(width=32) | st.floats(-3, 3, width=32)
noise = st.one_of(
    st.binary(min_size=4, max_size=4).map(lambda seed: ("random", seed)),
    st.tuples(st.integers(4, LOW_STATE.size - 4), st.binary(min_size=1, max_size=4)),
    st.tuples(
        st.sampled_from((4 * MOTION_SLOTS).tolist()),
        any_float.map(lambda value: np.float32(value).tobytes()),
    ),
)
outputs = st.tuples(st.sampled_from(["targets", "kp", "kd"]), st.integers(0, 11), any_float)


@pytest.fixture(scope="module")
def walking():
    bench = Bench().walk()
    bench.hold(0.5)
    return bench


@settings(max_examples=300)
@given(events=st.lists(st.tuples(st.lists(noise, max_size=2), st.none() | outputs), max_size=8))
def test_whatever_arrives_the_command_is_finite_and_within_limits(walking, events):
    bench = copy.deepcopy(walking)
    for edits, change in events:
        data = bytearray(bench.state().data)
        for where, value in edits:
            if where == "random":
                data[4:] = np.random.default_rng(list(value)).bytes(LOW_STATE.size - 4)
            else:
                data[where : where + len(value)] = value
        output = OUTPUT
        if change:
            values = getattr(OUTPUT, change[0]).copy()
            values[change[1]] = change[2]
            output = OUTPUT._replace(**{change[0]: values})
        state = RobotState(bytes(data))
        bench.step(state, output)
        if not only_damps(bench.sent):
            sent = decode_command(bench.sent)
            assert np.isfinite(sent).all() and not sent[[DQ, TAU]].any()
            assert (sent[[KP, KD]] >= 0).all() and sent[KP].max() <= 200 and sent[KD].max() <= 10
            assert (sent[Q] >= np.minimum(LOWER - 2, state.q) - 1e-5).all()
            assert (sent[Q] <= np.maximum(UPPER + 2, state.q) + 1e-5).all()
            braking = sent[KD] * state.dq
            torque = sent[KP] * (sent[Q] - state.q) - braking
            assert (np.abs(torque) <= np.maximum(MAX_TORQUE, np.abs(braking)) + 1e-3).all()
