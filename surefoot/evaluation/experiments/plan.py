"""An experiment spelled out as trials, each checked before any is run."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.mission import Mission
from surefoot.deploy.script import Script
from surefoot.errors import InputError
from surefoot.evaluation.experiments.description import Case, Experiment, read_experiment
from surefoot.evaluation.scenario import Scenario, before_lying_down
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.settings import suggestion
from surefoot.sim2real.physics.backends import require_backend
from surefoot.sim2real.physics.terrain import scenery_of
from surefoot.sim2real.run_config import RunConfig
from surefoot.supervisor.config import Controller
from surefoot.trials.summary import SETTLING

MOST_TRIALS, MOST_CELLS = 200_000, 10_000
DEFAULT_DURATION = 10.0  # s
SHORTEST_WALK, LONGEST_WALK = SETTLING + 1.0, 600.0  # s
_LIBRARIES = ("mujoco", "numba", "numpy", "onnxruntime", "scipy")
_NOT_IN_A_TRIAL = {"cli", "training", "report", "reports", "pages"}  # folders


class Cell(NamedTuple):
    """One policy in one condition under one variant."""

    policy: str
    condition: str
    variant: str
    config: RunConfig
    script: Script
    digest: str  # of everything that decides the outcome, but for the seed


class PlannedTrial(NamedTuple):
    """One cell on one seed."""

    cell: Cell
    seed: int

    @property
    def key(self) -> str:
        return f"{self.cell.digest}-{self.seed}"


class Plan(NamedTuple):
    """An experiment with its policies loaded and its cells checked."""

    name: str
    experiment: Experiment
    policies: dict[str, Policy]
    cells: list[Cell]
    seeds: range

    def walks(self) -> list[PlannedTrial]:
        """The distinct trials: cells that differ only in name share theirs."""
        cells = {cell.digest: cell for cell in self.cells}.values()
        return [PlannedTrial(cell, seed) for cell in cells for seed in self.seeds]

    def scenario(self, trial: PlannedTrial) -> Scenario:
        """Lying down is not scored. The catch would hide falls, so it is off unless it is named."""
        cell, seed = trial
        config = cell.config if cell.config.catch else cell.config.without_catch()
        # A shallow copy: a study's scenarios are all made at once, and there may be 200,000.
        config = config.model_copy(update={"sim": config.sim.model_copy(update={"seed": seed})})
        return Scenario(self.policies[cell.policy], config, cell.script, hook=before_lying_down)


def make_plan(
    path: Path,
    policies: Sequence[Path] = (),
    seeds: int | None = None,
    only: Sequence[str] = (),
    overrides: dict[str, Any] | None = None,
) -> Plan:
    """`policies` and `seeds` replace the file's, `overrides` are the last layer of settings, and
    `only` keeps the conditions whose names contain one of its texts."""
    experiment, folder = read_experiment(path), path.parent
    paths = policies or [folder / p if (folder / p).exists() else p for p in experiment.policies]
    first, variants = experiment.first_seed, experiment.variants
    seed_range = range(first, first + (seeds or experiment.seeds))
    axes = [experiment.conditions, *experiment.factors.values()]
    count = len(paths) * math.prod(map(len, axes)) * len(variants)
    if count > MOST_CELLS or count * len(seed_range) > MOST_TRIALS:
        raise InputError(
            f"{path}: {count} combinations of {len(seed_range)} seeds are past the limit of "
            f"{MOST_CELLS} combinations or {MOST_TRIALS} trials. Split the experiment."
        )
    runs = []
    for (condition, cases), (variant, case) in itertools.product(
        _conditions(axes, only, path), variants.items()
    ):
        source, layers = f"{path}: '{condition}', '{variant}'", [experiment, *cases, case]
        config = RunConfig()
        for changes in [*(layer.settings(folder) for layer in layers), overrides or {}]:
            config = config.overridden(changes, source)
        require_backend(config.sim)
        config.supervisor.require_used_by(config.controller, f"{source}: ")
        runs.append((condition, variant, config, _script(layers, folder, source), source))

    loaded = {name: load_policy(each) for name, each in _named(paths).items()}
    cells = []
    for name, policy in loaded.items():
        weights = hashlib.sha256(policy.model + policy.description.model_dump_json().encode())
        for condition, variant, config, script, source in runs:
            Mission(facts_of(policy), config, script).check(f"{source}, policy {name}")
            if config.controller == Controller.POLICY and not policy.needs_estimate:
                config = config.model_copy(update={"true_velocity": False})  # nothing reads it
            digest = _digest(weights.hexdigest(), config, script)
            cells.append(Cell(name, condition, variant, config, script, digest))
    return Plan(path.stem, experiment, loaded, cells, seed_range)


def _conditions(
    axes: list[dict[str, Case]], only: Sequence[str], path: Path
) -> Iterator[tuple[str, list[Case]]]:
    conditions = {
        ", ".join(names): [axis[name] for axis, name in zip(axes, names, strict=True)]
        for names in itertools.product(*axes)
    }
    for text in only:
        if not any(text.lower() in name.lower() for name in conditions):
            raise InputError(
                f"--only: no condition of {path} has '{text}' in its name. "
                + suggestion(text, axes[0])
            )
    for name, cases in conditions.items():
        if not only or any(text.lower() in name.lower() for text in only):
            yield name, cases


def _script(layers: list[Case], folder: Path, source: str) -> Script:
    durations = [layer.duration for layer in layers if layer.duration] or [DEFAULT_DURATION]
    for layer in reversed(layers):
        held = layer.command and Script.constant(layer.command, durations[-1])
        if script := held or layer.steps(folder, source):
            if not SHORTEST_WALK <= script.duration <= LONGEST_WALK:
                raise InputError(
                    f"{source}: duration: the walk lasts {script.duration:g} s. Give "
                    f"{SHORTEST_WALK:g} to {LONGEST_WALK:g} s; scoring starts at {SETTLING:g} s."
                )
            return script
    raise InputError(f"{source}: nothing tells the robot to walk. Add 'command: [0.5, 0, 0]'.")


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """By their last parts, or in full where those are alike."""
    names = [path.absolute().name.removesuffix(".onnx") for path in paths]
    return {
        name if names.count(name) == 1 else str(path): path
        for name, path in zip(names, paths, strict=True)
    }


def _digest(weights: str, config: RunConfig, script: Script) -> str:
    """The same on every machine with this release, wherever the files lie."""
    settings = config.model_dump(mode="json")
    if config.sim.model:
        settings["sim"]["model"] = hashlib.sha256(config.sim.model.read_bytes()).hexdigest()
    settings["sim"]["scene"] = [each.digest for each in scenery_of(config.sim)]
    inputs = json.dumps([_code(), weights, settings, script.model_dump()])
    return hashlib.sha256(inputs.encode()).hexdigest()[:20]


@cache
def _code() -> str:
    """Stored trials must not outlive an edit to the stack or an upgrade beneath it."""
    package = Path(__file__).parents[2]
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    for path in sorted(package.rglob("*.py")):
        if _NOT_IN_A_TRIAL.isdisjoint(path.relative_to(package).parts):
            digest.update(path.read_bytes())
    return digest.hexdigest()
