"""A training recipe: the policy to make, the world it learns in, and the stages that teach it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from surefoot.errors import InputError
from surefoot.files import read_yaml, validate
from surefoot.policy_export.locating import BUNDLED
from surefoot.settings import Settings, suggestion
from surefoot.sim2real.batch.tiles import Ground
from surefoot.training.ranges import Randomisation

RECIPES = Path(__file__).parents[1] / "configs" / "training"
_MAX_FRAMES = 4_000_000  # in a batch; distillation then holds 9 GB


def _around_zero(span: tuple[float, float]) -> tuple[float, float]:
    if not span[0] <= 0 <= span[1]:
        raise ValueError("give [low, high] with zero between them, so that the robot can stop")
    return span


_Speed = Annotated[float, Field(ge=-3, le=3)]
_Speeds = Annotated[tuple[_Speed, _Speed], AfterValidator(_around_zero)]
_Layers = Annotated[
    tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(min_length=1, max_length=8)
]


_TERRAIN = dict(zip(Ground, (1, 4.5, 0.8, 0.7, 2, 0.6, 0.3), strict=True))


class PolicyConfig(Settings):
    """The network to make, and how it meets the motors."""

    actions: Literal["joints", "feet"] = "joints"
    action_scale: float = Field(0.25, gt=0, le=1)  # rad for joints, m for feet
    kp: float = Field(30.0, ge=5, le=80)  # N m/rad
    kd: float = Field(0.8, ge=0.1, le=1.5)  # N m s/rad
    history: int = Field(8, ge=1, le=50)  # frames of 47 observations
    gait_period: float = Field(0.44, ge=0.2, le=1.2)  # s
    layers: _Layers = (256, 128, 128)


class CommandRanges(Settings):
    """The ranges that the policy learns to follow."""

    vx: _Speeds = (-0.7, 1.1)  # m/s
    vy: _Speeds = (-0.4, 0.4)  # m/s
    wz: _Speeds = (-1.0, 1.0)  # rad/s


class Stumbling(Settings):
    """Upsets that a policy must recover from. Its style is judged leniently while it does."""

    kick: float = Field(0.0, ge=0, le=1000)  # N for 0.1 s, at most
    every: float = Field(2.0, ge=0.1, le=100)  # s from a recovery to the next kick, on average
    felled: float = Field(0.167, gt=0, lt=1)  # share of the kicks that should end in a fall
    foreign: float = Field(0.0, ge=0, le=1)  # share of the kicks that another policy meets first
    starts: float = Field(0.0, ge=0, le=1)  # share of the episodes that begin in a stumble
    strangers: float = Field(0.0, ge=0, le=1)  # share that begin in another policy's gait, kicked
    slams: float = Field(0.0, ge=0, le=1)  # share of the commands that are at the ranges' ends
    provoked: float = Field(0.0, ge=0, le=1)  # share that begin in a stumble of the `provokers`
    rehearsed: int = Field(100_000, ge=1, le=10**7)  # steps that each worker spends finding those


class Weights(Settings):
    """Reward per second for one unit of each term. rewards.py defines the terms."""

    vel_track: float = 1.0
    yaw_track: float = 0.8
    effort: float = -2e-4
    orient: float = -5.0
    air_time: float = 1.0
    slip: float = -0.1
    smooth: float = -0.25
    alive: float = 2.5
    vel_close: float = 2.0
    drift: float = 1.5
    gait: float = 1.0
    clearance: float = -1.0
    height: float = -90.0
    bounce: float = -1.0
    sway: float = -0.04
    splay: float = -0.7
    knock: float = -0.5
    limits: float = -10.0
    jerk: float = -0.1
    still: float = -0.02
    prance: float = -0.8
    stomp: float = -0.3
    veer: float = -1.5
    posture: float = 0.0
    fall: float = 0.0
    narrow: float = 0.0
    blocked: float = 0.0
    overspeed: float = 0.0
    tipping: float = 0.0
    power: float = 0.0
    stall: float = 0.0
    tread: float = 0.0
    huddle: float = 0.0
    crouch: float = 0.0


class TrainingStage(Settings):
    """A stretch of training in one world."""

    iterations: int = Field(ge=1, le=10**7)  # each takes `horizon` steps with every robot
    substeps: int = Field(4, ge=3, le=20)  # physics steps for each policy step
    learning_rate: float = Field(1e-3, gt=0, le=0.1)
    minibatch: int = Field(2048, ge=2, le=10**6)
    epochs: int = Field(3, ge=1, le=50)
    # How many robots train on each kind of ground, in proportion.
    terrain: dict[Ground, Annotated[float, Field(gt=0, le=1e6)]] = Field(_TERRAIN, min_length=1)
    riser: float = Field(0.115, gt=0, le=0.25)  # m, of the highest stairs
    stumbling: Stumbling = Field(default_factory=Stumbling)
    randomisation: Randomisation = Field(default_factory=Randomisation)
    rewards: Weights = Field(default_factory=Weights)


class PpoStage(TrainingStage):
    """A stage of reinforcement learning."""

    optimizer: Literal["adam", "muon"] = "muon"
    # The learning rate follows this KL divergence per update, or stays fixed if it is null.
    target_kl: float | None = Field(0.025, gt=0, le=1)
    # After each minibatch the rate swings widely, which wastes most of a large batch.
    rate_adapts: Literal["minibatch", "iteration"] = "minibatch"
    # The critic's own, fixed rate. It needs `muon`, and `rate_adapts: iteration`.
    critic_rate: float | None = Field(None, gt=0, le=0.1)
    gamma: float = Field(0.98, gt=0, lt=1)
    gae_lambda: float = Field(0.92, ge=0, le=1)
    clip: float = Field(0.2, gt=0, le=1)
    entropy: float = Field(0.003, ge=0, le=1)
    value_loss: float = Field(1.0, gt=0, le=10)
    noise: float = Field(0.25, gt=0, le=2)  # deviation of the actions at the start
    critic_first: int = Field(0, ge=0)  # iterations at the start in which only the critic learns

    @model_validator(mode="after")
    def _critic_rate_fits(self) -> Self:
        if self.critic_rate and (self.optimizer, self.rate_adapts) != ("muon", "iteration"):
            raise ValueError("critic_rate: needs `optimizer: muon` and `rate_adapts: iteration`")
        return self


class TrainingConfig(Settings):
    """A whole recipe."""

    seed: int = Field(0, ge=0, lt=2**32)
    robots: int = Field(512, ge=2, le=65536)
    horizon: int = Field(24, ge=2, le=512)
    policy: PolicyConfig = Field(default_factory=PolicyConfig)
    commands: CommandRanges = Field(default_factory=CommandRanges)
    teacher: PpoStage | None = None  # PPO with privileged senses
    expert: Path | None = None  # in place of a teacher: a finished policy, or a bundled one's name
    distil: TrainingStage | None = None  # without it, the student starts as a copy of the expert
    provokers: tuple[Path, ...] = Field((), max_length=64)  # policies whose stumbles are caught
    refine: tuple[PpoStage, ...] = Field((), max_length=20)  # PPO on the student

    @model_validator(mode="after")
    def _stages_fit(self) -> Self:
        if (self.teacher is None) == (self.expert is None):
            raise ValueError("give either `teacher` or `expert`")
        if not self.distil and (self.teacher or not self.refine):
            raise ValueError("give `distil`, or an `expert` and a stage under `refine`")
        if not self.provokers and any(each.stumbling.provoked for each in self.stages().values()):
            raise ValueError("`stumbling.provoked` needs `provokers`: name at least one policy")
        if self.robots * self.horizon * self.policy.history > _MAX_FRAMES:
            raise ValueError(f"keep robots x horizon x policy.history under {_MAX_FRAMES:,}")
        for name, stage in self.stages().items():
            if stage.minibatch > self.robots * self.horizon:
                raise ValueError(f"{name}: make `minibatch` no more than robots x horizon")
        return self

    def stages(self) -> dict[str, TrainingStage]:
        later = {f"refine {number}": stage for number, stage in enumerate(self.refine, 1)}
        stages = {"teacher": self.teacher, "distil": self.distil, **later}
        return {name: stage for name, stage in stages.items() if stage}

    def conflicts(self, before: "TrainingConfig", done: dict[str, int]) -> list[str]:
        """What would make this recipe a false account of iterations `done` under `before`."""
        fixed = TrainingConfig.model_fields.keys() - {"teacher", "distil", "refine"}
        changed = [name for name in sorted(fixed) if getattr(self, name) != getattr(before, name)]
        stages = self.stages()
        for name, count in done.items():
            same = name in stages and stages[name].iterations >= count
            length = stages[name].iterations if same and name == list(done)[-1] else count
            if stages.get(name) != before.stages()[name].model_copy(update={"iterations": length}):
                changed.append(name)
        return changed


def read_recipe(path: Path) -> TrainingConfig:
    """`path` may also be the name of a shipped recipe."""
    shipped = {each.stem: each for each in RECIPES.glob("*.yaml")}
    if not path.is_file():
        if str(path) not in shipped:
            raise InputError(f"{path}: no such recipe. {suggestion(path, shipped)}")
        path = shipped[str(path)]
    config = validate(TrainingConfig, read_yaml(path), path)

    def found(policy: Path) -> Path:
        """A bundled policy's name means that policy, even beside a folder of the same name."""
        beside, bundled = path.parent / policy, (BUNDLED / f"{policy}.onnx").is_file()
        return beside.resolve() if beside.is_file() or (beside.exists() and not bundled) else policy

    expert, provokers = config.expert and found(config.expert), tuple(map(found, config.provokers))
    return config.model_copy(update={"expert": expert, "provokers": provokers})
