"""The experiment file: policies x conditions x variants x paired seeds."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from surefoot.deploy.script import MAX_DURATION, Script, Step, read_script
from surefoot.errors import InputError
from surefoot.evaluation.experiments.metrics import METRICS
from surefoot.files import read_yaml, validate
from surefoot.settings import Settings, fold, suggestion
from surefoot.sim2real.run_config import RunConfig

SHIPPED = Path(__file__).parents[2] / "configs" / "experiments"
MOST_SEEDS = 5000


class Case(RunConfig):
    """Any settings of a run, and what the robot is told. Only what is written takes effect."""

    command: Annotated[tuple[float, ...], Field(min_length=3, max_length=3)] | None = None
    duration: float | None = Field(None, gt=0, le=MAX_DURATION)  # s for which `command` is held
    script: tuple[Step, ...] | None = None
    script_file: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_empty(cls, data: Any) -> Any:
        return {} if data is None else data

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if sum(each is not None for each in (self.command, self.script, self.script_file)) > 1:
            raise ValueError("give only one of command, script and script_file")
        if "seed" in self.sim.model_fields_set:
            raise ValueError("sim.seed is set for each trial. Use seeds and first_seed instead")
        return self

    def settings(self, folder: Path) -> dict[str, Any]:
        """What was written of a RunConfig, with paths taken from `folder`."""
        written = self.model_dump(include=set(RunConfig.model_fields), exclude_unset=True)
        return written | {"sim": self.sim.written(folder)} if "sim" in written else written

    def steps(self, folder: Path, source: str) -> Script | None:
        if self.script_file:
            return read_script(folder / self.script_file)
        return None if self.script is None else validate(Script, {"steps": self.script}, source)


Cases = Annotated[dict[str, Case], Field(min_length=1, max_length=1000)]


class Experiment(Case):
    """Later layers win: this file's top level, a condition, each factor's level, a variant."""

    model_config = Settings.model_config | {"coerce_numbers_to_str": True}

    title: str | None = None
    description: str | None = None
    policies: tuple[Path, ...] = Field((Path("default"),), min_length=1, max_length=100)
    seeds: int = Field(20, ge=1, le=MOST_SEEDS)
    first_seed: int = Field(0, ge=0, lt=2**31)
    conditions: Cases = Field(default_factory=lambda: {"nominal": Case()})
    factors: dict[str, Cases] = Field(default_factory=dict)  # each multiplies the conditions
    variants: Cases
    baselines: tuple[str, ...] = ()  # by default, the first variant
    metrics: tuple[str, ...] = Field(
        ("vx_rmse", "vx_rmse_stride", "roll_rmse", "pitch_rmse"), min_length=1
    )
    report: Literal["paper", "terrain"] | None = None  # more for the page, beside the paper's own

    @field_validator("metrics")
    @classmethod
    def _metrics_exist(cls, metrics: tuple[str, ...]) -> tuple[str, ...]:
        for name in metrics:
            if fold(name) not in METRICS:
                raise ValueError(f"no metric is named '{name}'. {suggestion(name, METRICS)}")
        return tuple(dict.fromkeys(map(fold, metrics)))

    @model_validator(mode="after")
    def _baselines_exist(self) -> Self:
        for name in self.baselines:
            if name not in self.variants:
                hint = suggestion(name, self.variants)
                raise ValueError(f"baselines: no variant is named '{name}'. {hint}")
        return self

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each variant with each baseline, no two variants meeting twice."""
        baselines = list(dict.fromkeys(self.baselines or list(self.variants)[:1]))
        return [
            (variant, baseline)
            for index, baseline in enumerate(baselines)
            for variant in self.variants
            if variant not in baselines[: index + 1]
        ]


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}


def find_experiment(name: str) -> Path:
    """A file of the user's, or a shipped experiment's."""
    if Path(name).is_file():
        return Path(name)
    if name.lower() in shipped():
        return shipped()[name.lower()]
    raise InputError(
        f"{name}: neither a file nor a shipped experiment. {suggestion(name, shipped())}"
    )


def read_experiment(path: Path) -> Experiment:
    return validate(Experiment, read_yaml(path), path)
