"""One walk of a hunt: a rough operator on a field robot, and how near that came to a fall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surefoot.deploy.script import Step
from surefoot.evaluation.preflight.candidate import Candidate, Walk
from surefoot.evaluation.preflight.rough_operator import repeats, slams
from surefoot.evaluation.preflight.suite import Suite
from surefoot.evaluation.preflight.walking import mishap, simulate, spans
from surefoot.go2.rotations import tilt
from surefoot.go2.state import PERIOD
from surefoot.sim2real.robot.variation import DELAY_STEPS, STRENGTH
from surefoot.sim2real.run_config import WALK_BEGINS

AT_RANDOM, REPEATED = "slammed sticks", "repeated moves"
WALK = 20.0  # s on each robot
_MOVES = 3  # that lead up to a tilt


class Population(NamedTuple):
    """Field robots, but none beyond the policy's margins."""

    delay: float  # s at most, state and command together
    strength: float  # at least

    @property
    def text(self) -> str:
        """Completes "field robots", if it leaves any out."""
        bounds = [f"up to {1000 * self.delay:g} ms of delay"] * (
            self.delay < round(PERIOD * DELAY_STEPS[1], 6)
        )
        bounds += [f"at least {self.strength:.0%} strength"] * (self.strength > STRENGTH[0])
        return f" with {' and '.join(bounds)}" if bounds else ""


class Slammed(NamedTuple):
    """A walk, and how it went."""

    walk: Walk
    tilt: float  # rad, the most
    time: float  # of that tilt, or of the failure
    failure: str  # empty if there was none

    @property
    def text(self) -> str:
        safety, robot = self.walk.config.safety, self.walk.config.virtual_robot()
        limits = f"{safety.max_speed:g} m/s and {safety.max_acceleration:g} m/s^2"
        traits = (
            f"{1000 * (robot.actuator.delay + robot.sensors.delay):.0f} ms of delay, "
            f"{np.mean(robot.actuator.strength or 1):.0%} strength, friction {robot.friction:.1f}"
        )
        outcome = self.failure or f"stayed up, tilting to {self.tilt:.2f} rad"
        return f"at {limits}, on field robot {robot.seed} ({traits}): {outcome}"

    @property
    def moves(self) -> list[Step]:
        """Those that had begun by then."""
        steps = self.walk.steps
        begun = [steps[name] for name, (start, _) in spans(self.walk).items() if start < self.time]
        return begun or list(steps.values())[:1]


def random_walk(candidate: Candidate, population: Population, seed: int) -> Walk:
    """Random slams on the field robot of that seed."""
    envelope, safety = candidate.envelope, candidate.config.safety
    ramp = min(envelope.max_speed, envelope.high[0]) / safety.max_acceleration
    steps = slams(np.random.default_rng([seed, 7]), envelope, ramp, WALK)
    return on_field_robot(AT_RANDOM, candidate, population, seed, steps)


def repeated_walk(candidate: Candidate, population: Population, seed: int, lead: Slammed) -> Walk:
    """The moves that tilted `lead`'s robot, on that robot, at phases drawn by `seed`."""
    steps = repeats(
        np.random.default_rng([seed, 8]), lead.moves[-_MOVES:], candidate.envelope, WALK
    )
    return on_field_robot(REPEATED, candidate, population, lead.walk.config.sim.seed, steps)


def on_field_robot(
    name: str, candidate: Candidate, population: Population, seed: int, steps: Sequence[Step]
) -> Walk:
    config = candidate.world({"sim": {"variation": "field", "seed": seed}})
    robot = config.virtual_robot()
    assert robot.actuator.strength
    within: dict[str, object] = {
        "strength": np.maximum(robot.actuator.strength, population.strength).tolist()
    }
    if robot.actuator.delay + robot.sensors.delay > population.delay + PERIOD / 2:
        within["delay"] = population.delay  # which is then the whole delay
    config = config.overridden({"sim": {"actuator": within}}, name)
    return Walk(name, config, {f"move {n}": step for n, step in enumerate(steps, 1)})


def slam(candidate: Candidate, suite: Suite, walk: Walk) -> Slammed:
    trial = simulate(candidate.policy, walk, wire=False)
    times = trial.truth["time"]
    tilts = tilt(trial.truth["quaternion"]) * (times > WALK_BEGINS)  # no limit eases a stand-up
    time, failure = mishap(trial, walk) or (float(times[tilts.argmax()]), "")
    if not failure and tilts.max() > suite.hunt.tilt:
        failure = f"tilted to {tilts.max():.2f} rad, {time - WALK_BEGINS:.1f} s into the walk"
    return Slammed(walk, float(tilts.max()), time, failure)


def shortened(candidate: Candidate, suite: Suite, fall: Slammed) -> Slammed:
    """The fewest last moves that fail again."""
    steps = dict(zip(fall.walk.steps, fall.moves, strict=False))
    for count in sorted({min(count, len(steps)) for count in (2, 4, len(steps))}):
        walk = fall.walk._replace(steps=dict(list(steps.items())[-count:]))
        if (shorter := slam(candidate, suite, walk)).failure:
            return shorter
    return fall
