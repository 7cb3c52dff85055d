"""Whether a policy that walks badly is misread, or only frail: does a usual mistake explain it?

Softer gains or a damped input often keep a frail policy up too, at the cost of a poor gait. So
staying up proves nothing. A correction must walk well through the whole stack, and also do clearly
better in a short probe on the nominal robot, where frailty shows least.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx.numpy_helper import to_array
from pydantic import ValidationError

from surefoot.arrays import Array
from surefoot.deploy.gate.suite import Suite, find_suite, read_suite
from surefoot.deploy.loops.policy import senses_of
from surefoot.errors import InputError
from surefoot.estimation.estimate import Estimate
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.checks import Check, refuses, static_checks
from surefoot.evaluation.preflight.tour import Tour, judge_tours, take_tour
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.command import encode_command, position_command
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import tilt
from surefoot.go2.state import PERIOD, RobotState
from surefoot.policy_export.description import PolicyDescription, Term
from surefoot.policy_export.joint_names import JOINT_ORDERS, motor_indices, per_joint
from surefoot.policy_export.plausibility import probable_mistakes
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials.endings import is_down

USUAL_PERIOD = 0.02  # s
# What legged_gym, Isaac Lab and their forks use.
_SCALES: dict[str, list[tuple[float, ...]]] = {
    "base_ang_vel": [(0.25,), (1.0,)],
    "base_lin_vel": [(2.0,), (1.0,)],
    "joint_vel": [(0.05,), (1.0,)],
    "command": [(2.0, 2.0, 0.25), (1.0,)],
}
_SWAPS = [
    ("base_ang_vel", "projected_gravity"),
    ("joint_pos_rel", "joint_vel"),
    ("projected_gravity", "command"),
]
_SPLAYED = {".*L_hip_joint": 0.1, ".*R_hip_joint": -0.1}
_POSES: dict[str, dict[str, float]] = {
    "hips 0.1 out, thighs 0.8 in front and 1.0 behind, calves -1.5": _SPLAYED
    | {"F._thigh_joint": 0.8, "R._thigh_joint": 1.0, "calf": -1.5},
    "hips 0.1 out, thighs 0.9, calves -1.8": _SPLAYED | {"thigh": 0.9, "calf": -1.8},
    "hips 0, thighs 0.8, calves -1.5": {"hip": 0.0, "thigh": 0.8, "calf": -1.5},
    "hips 0, thighs 0.9, calves -1.8": {"hip": 0.0, "thigh": 0.9, "calf": -1.8},
}
_PER_JOINT = "default_pose", "kp", "kd", "action_scale", "action_offset"
_SCALED = "action_scale", "kp", "kd"

Change = tuple[str, str, dict[str, Any]]  # a `Mistake`'s kind and remedy, and the fields to change

NAME = "misread"
TOURED = 2  # mistakes, of those that the probe ranks first
# A policy that walks is called misread only if a correction leaves this share of its error, and no
# remark on the tour; or else the second share.
MENDED, TRANSFORMED = 0.85, 0.5

# The probe.
_COMMANDS = np.array([[0.0, 0, 0], [0.5, 0, 0], [0.3, 0, 1.0], [-0.5, 0, 0], [0, 0.4, 0]])
_SECONDS = 0.3, 1.2, 1.0, 1.4, 1.1  # of each; the second half is scored
_FALLEN = 0.6  # rad
_LOADED = 20.0  # N on a foot
_FULL_STICK = np.array([0.5, 0.5, 1.0])  # m/s, m/s and rad/s

# An untrained network.
SPREAD = 0.1  # by which a fresh layer's deviation may differ. Walkers have a layer with thrice it.
REACH = 2.0  # of its bound. Theirs reach 7 and more.
_SMALLEST = 256  # weights in a layer, for its deviation to tell


class Mistake(NamedTuple):
    """One way in which a policy may have been misdescribed."""

    kind: str  # the part of the description, such as "joint order"
    remedy: str  # completes "It walks with ..."
    description: PolicyDescription


def usual_mistakes(policy: Policy) -> list[Mistake]:
    """Those that change something, and leave a description that could be right."""
    given = policy.description
    mistakes: list[Mistake] = []
    changes = _joint_orders, _histories, _observations, _actions
    for kind, remedy, fields in (each for change in changes for each in change(given)):
        with suppress(ValidationError, InputError):
            mended = given.changed(**fields)
            new = mended != given and all(mended != mistake.description for mistake in mistakes)
            if new and not probable_mistakes(policy.described_as(mended)):
                mistakes.append(Mistake(kind, remedy, mended))
    return mistakes


def _joint_orders(given: PolicyDescription) -> Iterator[Change]:
    inverse = tuple(JOINT_NAMES[i] for i in np.argsort(motor_indices(given.joints)))
    orders = {f"`joints: {name}`": order for name, order in JOINT_ORDERS.items()}
    for remedy, order in (orders | {"its joint map inverted": inverse}).items():
        yield "joint order", remedy, {"joints": order}  # if its lists follow the network
        named = {
            field: dict(zip(given.joints, values, strict=True))
            for field in _PER_JOINT
            if (values := getattr(given, field))
        }
        yield "joint order", remedy, {"joints": order, **named}  # or if they follow the names


def _histories(given: PolicyDescription) -> Iterator[Change]:
    if all(len(given.ages(term)) == 1 for term in given.observations):
        return
    terms = [_with(t, ages=given.ages(t)[::-1], history=1) for t in given.observations]
    first = max(map(given.ages, terms), key=len)[0]
    order = "oldest first" if first else "newest first"
    yield "history order", f"its history {order}", {"observations": terms}
    layout = "frame_major" if given.history_layout == "term_major" else "term_major"
    yield "history layout", f"`history_layout: {layout}`", {"history_layout": layout}


def _observations(given: PolicyDescription) -> Iterator[Change]:
    terms, names = list(given.observations), [term.term for term in given.observations]

    def replaced(changed: dict[int, Term]) -> dict[str, Any]:
        return {"observations": [changed.get(index, term) for index, term in enumerate(terms)]}

    for index, term in enumerate(terms):
        for scale in _SCALES.get(term.term, ()):
            if not np.allclose(np.resize(scale, 12), np.resize(term.scale, 12), rtol=0.3):
                remedy = f"{term.term} scaled by {', '.join(f'{each:g}' for each in scale)}"
                yield f"{term.term} scale", remedy, replaced({index: _with(term, scale=scale)})
        if isinstance(period := term.params.get("period"), int | float):
            for other in period / 2, period * 2:
                clock = _with(term, params=term.params | {"period": other})
                yield "gait clock", f"a gait period of {other:g} s", replaced({index: clock})
    for pair in _SWAPS:
        if set(pair) <= set(names):
            one, two = map(names.index, pair)
            swapped = replaced({one: terms[two], two: terms[one]})
            yield "term order", f"{' and '.join(pair)} swapped", swapped


def _actions(given: PolicyDescription) -> Iterator[Change]:
    for factor, word in (0.5, "halved"), (2.0, "doubled"):
        scaled = {field: np.multiply(factor, getattr(given, field)).tolist() for field in _SCALED}
        yield "action scale", f"its action scale {word}", {"action_scale": scaled.pop(_SCALED[0])}
        if 20 <= scaled["kp"][0] <= 50:  # as published policies have
            yield "gains", f"kp and kd {word}", scaled
    yield "period", f"`period: {USUAL_PERIOD}`", {"period": USUAL_PERIOD}
    for name, pose in _POSES.items():
        angles = per_joint(pose, given.joints)
        yield "default pose", f"the default pose {name}", {"default_pose": angles}


def _with(term: Term, **fields: Any) -> Term:
    return term.model_copy(update=fields)


class FirstTour(NamedTuple):
    """The bare policy's tour, and what explains its faults, if it had any."""

    tour: Tour
    mistake: Mistake | None = None
    tried: int = 0  # mistakes
    untrained: bool = False
    stuck: str = ""  # how it fails to stand and walk off even on the nominal robot

    @property
    def check(self) -> Check:
        if self.mistake:
            return Check(NAME, False, f"it walks better with {self.mistake.remedy}", self.tour.walk)
        tried = f"none of {self.tried} usual mistakes explains its faults"
        return Check(NAME, True, tried if self.tried else "nothing suggests it")

    @property
    def doubt(self) -> str:
        """A sentence on why its faults are more than frailty. It is empty if they are not."""
        if self.mistake:
            return f"It looks misread: it walks well with {self.mistake.remedy}."
        if self.untrained:
            return "It looks untrained: its weights are still those of a new network."
        return self.stuck and f"It does not walk even on the nominal robot: {self.stuck}."


def doubt_about(policy: Policy) -> str:
    """A sentence on why it looks misread or untrained, or does not walk on the nominal robot.

    It is empty for a policy that is sound, or only frail. This takes a few seconds.
    """
    first = take_first_tour(_on_the_nominal_robot(policy), read_suite(find_suite("default")))
    return first.doubt or " ".join(probable_mistakes(policy))


def take_first_tour(candidate: Candidate, suite: Suite) -> FirstTour:
    policy = candidate.policy
    tour, checks = _judged(candidate, suite)
    if all(check.passed for check in checks):
        return FirstTour(tour)
    refused = bool(refuses(checks))
    if refused and looks_untrained(policy):
        return FirstTour(tour, untrained=True)
    mistakes, stuck = usual_mistakes(policy), _stuck(policy, suite) if refused else ""
    as_given = math.inf if stuck else probe(policy.described_as(policy.description))
    for score, mistake in _likeliest(policy, mistakes, MENDED * as_given):
        mended = candidate._replace(policy=policy.described_as(mistake.description))
        other, other_checks = _judged(mended, suite)
        clean = all(check.passed for check in other_checks)
        # A fall late in the probe gives no score to halve, and a frail policy may have one.
        transformed = bool(stuck) or score <= TRANSFORMED * as_given < math.inf
        closer = _error(other) <= (MENDED if clean else TRANSFORMED) * _error(tour)
        if not refuses(other_checks) and (clean or transformed) and (refused or closer):
            return FirstTour(tour, mistake, len(mistakes))
    return FirstTour(tour, None, len(mistakes), stuck=stuck)


def _on_the_nominal_robot(policy: Policy) -> Candidate:
    return Candidate("", policy, RunConfig())


def _stuck(policy: Policy, suite: Suite) -> str:
    """What keeps it from standing and then making its tour's first move, if anything does."""
    walk = _on_the_nominal_robot(policy).tours()[0]
    start = walk.following(dict(islice(walk.steps.items(), 2)))
    failed = refuses(judge_tours([take_tour(start)], suite.limits))
    return next((f"at '{c.name}', {c.detail}" for c in failed if c.name in start.steps), "")


def _judged(candidate: Candidate, suite: Suite) -> tuple[Tour, list[Check]]:
    tour = take_tour(candidate.tours()[0])
    return tour, [*static_checks(candidate, suite), *judge_tours([tour], suite.limits)]


def _likeliest(policy: Policy, mistakes: list[Mistake], most: float) -> list[tuple[float, Mistake]]:
    """The best scores of the probe that are under `most`."""
    best: list[tuple[float, int]] = []
    for index, mistake in enumerate(mistakes):
        bar = best[-1][0] if len(best) == TOURED else most
        score = probe(policy.described_as(mistake.description), bar)
        if score < bar:
            best = sorted([*best, (score, index)])[:TOURED]
    return [(score, mistakes[index]) for score, index in best]


def _error(tour: Tour) -> float:
    wanted = {name: np.array([s.vx, s.vy, s.wz]) for name, s in tour.walk.steps.items()}
    return sum(tracking_error(wanted[name], got) for name, got in tour.speeds.items())


def tracking_error(wanted: Array, got: Array) -> float:
    """sum(abs(got - wanted) / full stick), over the three axes."""
    return float(np.abs((got - wanted) / _FULL_STICK).sum())


def probe(policy: Policy, give_up: float = math.inf) -> float:
    """The summed tracking error and tilt. Infinite after a fall, or once it exceeds `give_up`."""
    description, score = policy.description, 0.0
    height = FOOT_RADIUS - foot_positions(policy.default_pose)[:, 2].min()
    with VirtualGo2(SimConfig()) as robot:
        robot.physics.place(np.array([0, 0, height]), np.array([1.0, 0, 0, 0]), policy.default_pose)
        for seconds, command in zip(_SECONDS, _COMMANDS, strict=True):
            wanted = np.clip(command, description.command_low, description.command_high)
            motion = [
                _tick(robot, policy, wanted) for _ in range(round(seconds / description.period))
            ]
            *got, leaning = np.mean(motion[len(motion) // 2 :], axis=0)
            score += tracking_error(wanted, np.array(got)) + leaning
            if not score <= give_up:
                return math.inf
    return score


def _tick(robot: VirtualGo2, policy: Policy, wanted: Array) -> Array:
    """vx, vy, wz and tilt after one of the policy's periods; NaN once it has fallen."""
    truth = robot.truth()
    leaning = float(tilt(truth.quaternion))
    if is_down(leaning, truth.trunk_contact, _FALLEN) or math.isnan(leaning):
        return np.full(4, np.nan)
    state = robot.step()
    assert state is not None
    known = Estimate(
        truth.velocity, (truth.foot_force > _LOADED).astype(float), truth.position[2], 1.0
    )
    output = policy.step(senses_of(RobotState(state), known, wanted))
    robot.receive(encode_command(position_command(output.targets, output.kp, output.kd)))
    for _ in range(round(policy.description.period / PERIOD) - 1):
        robot.step()
    return np.array([*truth.velocity[:2], truth.angular_velocity[2], leaning])


def looks_untrained(policy: Policy) -> bool:
    """Whether every layer is still as PyTorch draws it: uniform within +-1 / sqrt(inputs)."""
    weights = map(to_array, onnx.load_from_string(policy.model).graph.initializer)
    layers = [each for each in weights if each.ndim == 2 and min(each.shape) > 1]
    layers = [each for each in layers if each.size >= _SMALLEST]
    return bool(layers) and all(map(_is_fresh, layers))


def _is_fresh(layer: Array) -> bool:
    return any(  # exporters store a layer either way round
        abs(layer.std() * np.sqrt(3 * inputs) - 1) < SPREAD
        and np.abs(layer).max() * np.sqrt(inputs) < REACH
        for inputs in layer.shape
    )
