"""One way to describe a simulated walk, run many, and score them: scenario -> walk -> outcome."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

from surefoot.arrays import Array
from surefoot.deploy.route import Route
from surefoot.deploy.script import Script
from surefoot.go2.state import PERIOD
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.lockstep import Lockstep, assembled
from surefoot.sim2real.run_config import RunConfig, simulated_header
from surefoot.trials import channels
from surefoot.trials.channels import Sink
from surefoot.trials.endings import Ending
from surefoot.trials.records import GuardTick
from surefoot.trials.summary import Summary, summarise
from surefoot.trials.trial import MemorySink, Trial
from surefoot.workers import run_jobs

Score = TypeVar("Score")
Hook = Callable[["Walk"], object]


@dataclass(frozen=True)
class Scenario:
    """All that decides a simulated walk. It can be sent to a worker if its hook can be pickled.

    The robot, its ground, shoves and injected faults are in `config`. Without a `plan`, the hook
    drives: as a person through `walk.robot.remote`, or as a program if `listen` is set.
    """

    policy: Policy
    config: RunConfig
    plan: Script | Route | None = None
    name: str = ""
    others: Mapping[str, Policy] = field(default_factory=dict)  # to switch to, by name
    hook: Hook | None = None  # called after every 2 ms; a true answer ends the walk
    listen: bool = False  # as `run --listen`
    wire: bool = False  # keep LowState and LowCmd too

    def but(self, **changes: Any) -> Self:
        """A copy with nested changes to its config, such as `sim={"seed": 3}`."""
        return replace(self, config=self.config.overridden(changes, self.name or "the scenario"))


@dataclass(frozen=True)
class Outcome:
    """A scenario, and all that was recorded of its walk."""

    scenario: Scenario
    trial: Trial

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.trial)

    @property
    def ending(self) -> Ending:
        return Ending(self.summary["ending"])

    @property
    def velocity(self) -> Array:
        return self.trial.true_velocity


class Walk:
    """A scenario under way, through the whole stack in lockstep. Close it, or use it in `with`.

    Between steps, `robot` and `run` may be read and poked.
    """

    def __init__(self, scenario: Scenario, sink: Sink | None = None) -> None:
        """Given a `sink`, it records there and has no outcome."""
        self.scenario, self._stack = scenario, ExitStack()
        policies = {"policy": scenario.policy, **scenario.others}
        self.run: Lockstep = self._stack.enter_context(
            assembled(policies, scenario.config, scenario.plan, scenario.wire, scenario.listen)
        )
        self.robot, self.mission = self.run.robot, self.run.mission
        self._memory = MemorySink(simulated_header(scenario.config, self.mission))
        self._steps = self.run.steps(sink or self._memory)
        self.over = False

    @property
    def time(self) -> float:
        """Seconds since the run began, with the robot lying."""
        return self.robot.time

    @property
    def tick(self) -> GuardTick:
        """The guard's newest. There is none before the first step."""
        tick: GuardTick = self.run.bus[channels.GUARD].value
        return tick

    def wait(self, seconds: float | None = None, until: Hook | None = None) -> bool:
        """Let time pass, by default to the run's end. Says whether `until` came true first."""
        hook, end = self.scenario.hook, None if seconds is None else self.time + seconds
        while not self.over and (end is None or self.time < end - PERIOD / 2):
            self.over = next(self._steps, None) is None or bool(hook and hook(self))
            if until and until(self):
                return True
        return False

    def outcome(self) -> Outcome:
        """Of the walk so far, which ends here."""
        self.over = True
        errors = tuple(map(str, self.run.errors))
        return Outcome(self.scenario, replace(self._memory.trial(), errors=errors))

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def walk(scenario: Scenario) -> Outcome:
    """Stand up, follow the plan and lie down, unless the hook ends it sooner."""
    with Walk(scenario) as under_way:
        under_way.wait()
        return under_way.outcome()


def walk_all(
    scenarios: Iterable[Scenario],
    score: Callable[[Outcome], Score],
    workers: int | None = None,
    label: str = "Walks",
) -> Iterator[Score]:
    """Each scenario's score, in order. `score` runs in the worker, so no trial has to travel."""
    return run_jobs(partial(_scored, score), list(scenarios), workers, label)


def _scored(score: Callable[[Outcome], Score], scenario: Scenario) -> Score:
    return score(walk(scenario))


def before_lying_down(under_way: Walk) -> bool:
    """A hook that ends a walk with its plan. A stopped robot is watched on: it may yet fall."""
    tick = under_way.tick
    return bool(tick.slowing and not tick.stop_reason)
