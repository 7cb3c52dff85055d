"""What is being examined, and the walks that it is given."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.config import NO_CATCH
from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.mission import Mission
from surefoot.deploy.script import Script, Step
from surefoot.deploy.target import Target
from surefoot.evaluation.preflight.suite import Condition, Suite
from surefoot.policy_export.policy import Policy
from surefoot.safety.envelope import Envelope
from surefoot.sim2real.physics.backends import require_backend
from surefoot.sim2real.physics.terrain import scenery_of
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig

LEG_TIME = 3.0  # s of each command in a tour
STAND_TIME = 2.0  # s at zero command, at either end of a tour
STOP_TIME = 1.0  # s at zero command after a condition's walk
PUSH_TIME = 0.1  # s
ESTOP_AT = 3.0  # s into the drill's walk


class Walk(NamedTuple):
    """All that `surefoot run` needs to repeat a trial."""

    name: str
    config: RunConfig
    steps: dict[str, Step]  # by what each is called in messages
    lockstep: bool = True

    @property
    def script(self) -> Script:
        return Script(steps=tuple(self.steps.values()))


class Candidate(NamedTuple):
    """The policy is kept as the bytes that will travel, so that those are what is tested."""

    name: str
    policy_file: bytes
    config: RunConfig
    suite_folder: Path = Path()

    @property
    def policy(self) -> Policy:
        return _opened(self.policy_file)

    @property
    def envelope(self) -> Envelope:
        """The commands that a real robot would be allowed."""
        return Mission(facts_of(self.policy), self.config, target=Target.REAL).envelope()

    @property
    def catcher(self) -> Policy | None:
        return Lineup.of([self.policy], self.config).catcher

    def within(self, simulator: str) -> "Candidate":
        return self._replace(
            config=self.config.overridden({"sim": {"backend": simulator}}, "--sim")
        )

    def limited_as(self, walk: Walk) -> "Candidate":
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
            return suite.conditions
        scene = sim.scene or sim.model
        own = Condition(
            scene=scene and scene.absolute(),
            scene_scale=sim.scene_scale,
            start=sim.start,
            required=sim.scene is not None,
        )
        return {"own scene": own} | suite.conditions

    def tours(self) -> list[Walk]:
        """Every direction at full stick, on a flat floor.

        The bare policy goes first. The guard falls back on it, and no supervisor hides its faults.
        """
        still = Step(duration=STAND_TIME)
        steps = {"stand": still, **self._legs(), "stop": still}
        controller, payload = self.config.controller, self.config.sim.payload
        tours = [Walk("bare policy", self.world({"controller": "policy"}), steps)]
        if controller != "policy":
            tours.append(Walk(controller.value, self.world(), steps))
        if payload:
            tours.append(Walk("no payload", self.world({"sim": {"payload": 0.0}}), steps))
        return tours

    def walk(self, name: str, condition: Condition, seconds: float, seed: int = 0) -> Walk:
        """Ahead at full stick, and then a stop. `seed` is added to the config's."""
        sim, force = self.config.sim, condition.push
        ground = {"terrain", "roughness", "slope_degrees", "step_height", "friction"}
        ground |= {"scene_scale", "start"}
        pushes = [
            {
                "time": WALK_BEGINS + at * seconds,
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
        steps = {"walk": self._ahead(seconds), "stop": Step(duration=STOP_TIME)}
        return Walk(name, self.world({"sim": changes}), steps)

    def drill(self) -> Walk:
        """L2+B at full speed."""
        config = self.world({"faults": [{"name": "remote-estop", "at": ESTOP_AT}]})
        return Walk("e-stop", config, {"walk": self._ahead(ESTOP_AT + 1)})

    def _legs(self) -> dict[str, Step]:
        envelope = self.envelope
        (ahead, left, turn_left), (back, right, turn_right) = envelope.high, envelope.low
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

    def _ahead(self, seconds: float) -> Step:
        return Step(duration=seconds, vx=self.envelope.high[0])

    def world(self, changes: dict[str, Any] | None = None) -> RunConfig:
        """The user's config under a real robot's speed cap, on a quiet, flat floor."""
        settings = self.config.model_dump(exclude_unset=True, exclude=_NOT_SIMULATED)
        capped = {
            "catch": NO_CATCH,  # the verdict is on the policy itself
            "controller": self.config.controller,
            "safety": {"max_speed": self.envelope.max_speed},
            "sim": {"model_scenery": False} if self.config.sim.model else {},
        }
        quiet = RunConfig.model_validate(settings).overridden(capped, "--config")
        return quiet.overridden(changes or {}, "the suite, added to the config")


# The suite chooses the faults and the world. A real robot's foot sensors are not the virtual one's.
_NOT_SIMULATED: dict[str, Any] = {
    "faults": True,
    "sim": dict.fromkeys(("terrain", "scene", "scene_scale", "start", "pushes", "suspended"), True)
    | {"isaac": {"window"}},
    "estimator": {"foot_calibration"},
    "outside": {"from_program"},
}


@functools.lru_cache(maxsize=16)
def _opened(policy_file: bytes) -> Policy:
    return Policy.from_bytes(policy_file)
