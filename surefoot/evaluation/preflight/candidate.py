"""What is being examined, and the walks that it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.gate.passes import real_envelope
from surefoot.deploy.gate.suite import Condition, Suite
from surefoot.deploy.route import Route
from surefoot.deploy.script import Script, Step
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.evaluation.scenario import Scenario
from surefoot.policy_export.policy import Policy
from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import Envelope
from surefoot.sim2real.physics.backends import require_backend
from surefoot.sim2real.physics.terrain import scenery_of
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.sim2real.running import estop_drill

LEG_TIME = 3.0  # s of each command in a tour
STAND_TIME = 2.0  # s at zero command, at either end of a tour
STOP_TIME = 1.0  # s at zero command after a condition's walk
PUSH_TIME = 0.1  # s
SETTLING = 1.0  # s at the start of each step that are not judged, at least
RESPONSE_TIME = 0.5  # s that a policy is given to follow, once our ramp has ended
OWN_SCENE, UNHELD = "own scene", "stop by itself"
SLOW = np.array([0.15, 0.15, 0.25])  # m/s, m/s and rad/s: the end of an approach
_HAIR = 0.001  # of full stick: zero to a policy, but not to the stance hold


@dataclass(frozen=True)
class Exercise(Scenario):
    """One of pre-flight's scenarios, with a name for each step of its script."""

    labels: tuple[str, ...] = ()
    lockstep: bool = True  # of the `surefoot run` that repeats it

    @property
    def script(self) -> Script:
        assert isinstance(self.plan, Script)
        return self.plan

    @property
    def steps(self) -> dict[str, Step]:
        return dict(zip(self.labels, self.script.steps, strict=True))

    @property
    def spans(self) -> dict[str, tuple[float, float]]:
        """When each step begins and ends, on the run's clock."""
        edges = accumulate((step.duration for step in self.script.steps), initial=WALK_BEGINS)
        return dict(zip(self.labels, pairwise(edges), strict=True))

    @property
    def judged(self) -> dict[str, tuple[float, float]]:
        """The part of each span in which the policy has had its command for long enough."""
        waits = _waits(self.script.steps, self.config.safety)
        spans = zip(self.spans.items(), waits, strict=True)
        return {name: (start + wait, end) for (name, (start, end)), wait in spans}

    def following(self, steps: Mapping[str, Step]) -> Self:
        return replace(self, plan=Script(steps=tuple(steps.values())), labels=tuple(steps))

    def holding(self, steps: Mapping[str, Step]) -> Self:
        """As `following`, but a step to which our ramp is slow lasts that much longer."""
        waits = _waits(list(steps.values()), self.config.safety)
        return self.following(
            {
                name: step.model_copy(update={"duration": step.duration + wait - SETTLING})
                for (name, step), wait in zip(steps.items(), waits, strict=True)
            }
        )


class Candidate(NamedTuple):
    """A policy and the config under which it is to run."""

    name: str
    policy: Policy
    config: RunConfig
    suite_folder: Path = Path()
    route: Route | None = None  # over the config's own ground; without one, straight across it

    @property
    def envelope(self) -> Envelope:
        return real_envelope(self.policy, self.config)

    @property
    def catcher(self) -> Policy | None:
        return Lineup.of([self.policy], self.config).catcher

    def within(self, simulator: str) -> "Candidate":
        return self._replace(
            config=self.config.overridden({"sim": {"backend": simulator}}, "--sim")
        )

    def limited_as(self, walk: Exercise) -> "Candidate":
        return self._replace(config=self.config.model_copy(update={"safety": walk.config.safety}))

    def check(self, suite: Suite) -> None:
        """Refuse settings that no real robot may run, or that leave the suite no room."""
        self.config.model_copy(update={"faults": ()}).require_possible(Target.REAL)
        _ = self.catcher  # it must load
        hardest = [Condition(**{name: max(each.levels)}) for name, each in suite.margins if each]
        for condition in *hardest, *self.conditions(suite).values():
            sim = self.walk("", condition, suite.walk_seconds).config.sim
            if sim.scene or any(sim.start):
                require_backend(sim)

    def conditions(self, suite: Suite) -> dict[str, Condition]:
        """The suite's, and a walk on the config's own ground, which a model's only reports."""
        sim = self.config.sim
        if not (sim.scene or any(each.solids or each.fields for each in scenery_of(sim))):
            if self.route:
                raise InputError("--goal and --waypoints lead over a scene. Add --scene FILE.")
            return suite.conditions
        scene = sim.scene or sim.model
        own = Condition(
            scene=scene and scene.absolute(),
            scene_scale=sim.scene_scale,
            start=sim.start,
            required=sim.scene is not None,
        )
        return {OWN_SCENE: own} | suite.conditions

    def tours(self) -> list[Exercise]:
        """Every direction at full stick, on a flat floor.

        The bare policy goes first. The guard falls back on it, and no supervisor hides its faults.
        """
        still = Step(duration=STAND_TIME)
        steps = {"stand": still, **self._legs(), "stop": still}
        controller, payload = self.config.controller, self.config.sim.payload
        tours = [self.exercise("bare policy", {"controller": "policy"})]
        if controller != "policy":
            tours.append(self.exercise(controller.value, {}))
        if payload:
            tours.append(self.exercise("no payload", {"sim": {"payload": 0.0}}))
        return [tour.holding(steps) for tour in tours]

    def slow_tour(self) -> Exercise:
        """Every direction at a creep, where a supervisor works hardest and a gait may not start."""
        steps = {**self._legs(SLOW), "stop": Step(duration=STAND_TIME)}
        return self.exercise("slow commands", {}).holding(steps)

    def unheld_stop(self) -> Exercise | None:
        """The bare policy's first move, a stop in which it keeps the legs, and a stop as usual.

        None if it takes no commands. A policy that is its own catcher never gets the stance hold.
        """
        if not (legs := self._legs()):
            return None
        (name, move), catcher = next(iter(legs.items())), self.catcher
        hair = {axis: _HAIR * getattr(move, axis) for axis in ("vx", "vy", "wz")}
        steps = {name: move, UNHELD: move.model_copy(update=hair)}
        if not catcher or catcher.to_bytes() != self.policy.to_bytes():
            steps["stop"] = Step(duration=LEG_TIME)
        return self.exercise(UNHELD, {"controller": "policy"}).holding(steps)

    def walk(self, name: str, condition: Condition, seconds: float, seed: int = 0) -> Exercise:
        """Ahead at full stick, and then a stop. `seed` is added to the config's."""
        sim, force = self.config.sim, condition.push
        ahead = Step(duration=seconds, vx=self.envelope.high[0])
        late = _waits([ahead], self.config.safety)[0] - SETTLING
        ground = {"terrain", "roughness", "slope_degrees", "step_height", "friction"}
        ground |= {"scene_scale", "start"}
        pushes = [
            {
                "time": WALK_BEGINS + late + at * seconds,
                "force": (0, side * force, 0),
                "duration": PUSH_TIME,
            }
            for at, side in ((0.33, 1), (0.7, -1))
        ]
        changes: dict[str, Any] = condition.model_dump(include=ground) | {
            "scene": condition.scene and self.suite_folder / condition.scene,
            "seed": (sim.seed + seed) % 2**32,
            "payload": sim.payload + condition.payload,
            "actuator": {"delay": round(sim.actuator.delay + condition.delay, 6)},
            "pushes": pushes if force else [],
        }
        if condition.strength:
            strength = condition.strength * np.array(sim.actuator.strength or 1.0)
            changes["actuator"]["strength"] = np.maximum(strength.round(3), 0.1).tolist()
        steps = {"walk": ahead, "stop": Step(duration=STOP_TIME)}
        return self.exercise(name, {"sim": changes}).holding(steps)

    def drill(self) -> Exercise:
        config, script = estop_drill(self.policy, self.config)
        return Exercise(self.policy, config, script, "e-stop", wire=True, labels=("walk",))

    def exercise(self, name: str, changes: dict[str, Any]) -> Exercise:
        """With no plan yet: the user's config under a real robot's cap, on a quiet, flat floor."""
        quiet = self.config.on_a_quiet_floor(self.envelope.max_speed)
        config = quiet.overridden(changes, "the suite, added to the config")
        return Exercise(self.policy, config, name=name, wire=True)

    def _legs(self, most: Array | float = np.inf) -> dict[str, Step]:
        envelope = self.envelope
        ahead, left, turn_left = np.minimum(envelope.high, most)
        back, right, turn_right = np.maximum(envelope.low, -most)
        commands = {
            "walk forward": (ahead, 0, 0),
            "walk backward": (back, 0, 0),
            "walk left": (0, left, 0),
            "walk right": (0, right, 0),
            "turn left": (0, 0, turn_left),
            "turn right": (0, 0, turn_right),
            "walk a curve": (ahead, 0, turn_left) if ahead and turn_left else (0, 0, 0),
        }
        return {
            name: Step(duration=LEG_TIME, vx=vx, vy=vy, wz=wz)
            for name, (vx, vy, wz) in commands.items()
            if np.any([vx, vy, wz])
        }


def _waits(steps: Sequence[Step], safety: SafetyConfig) -> list[float]:
    """Seconds from the start of each step until it is judged."""
    changes = np.diff([(0, 0, 0), *((step.vx, step.vy, step.wz) for step in steps)], axis=0)
    linear = np.hypot(*changes[:, :2].T) / safety.max_acceleration
    ramps = np.maximum(linear, np.abs(changes[:, 2]) / safety.max_yaw_acceleration)
    waits: list[float] = np.maximum(ramps + RESPONSE_TIME, SETTLING).round(2).tolist()
    return waits
