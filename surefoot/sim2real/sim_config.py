"""The `sim:` section of a config: the virtual Go2 and its world."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from surefoot.go2.rig import Rig, SceneScale, StartPose, TerrainKind
from surefoot.settings import Settings


class Backend(StrEnum):
    MUJOCO = "mujoco"
    ISAACLAB = "isaaclab"


class IsaacEngine(StrEnum):
    NEWTON = "newton"
    PHYSX = "physx"  # without Isaac Sim
    ISAACSIM = "isaacsim"  # PhysX inside Isaac Sim, which must be installed beside Isaac Lab


class Variation(StrEnum):
    NONE = "none"  # the nominal robot
    FIELD = "field"  # `seed` draws all that the config leaves out from the field population


def _for_every_joint(value: Any) -> Any:
    values = list(value) if isinstance(value, list | tuple) else [value]
    if len(values) not in (1, 3, 12):
        raise ValueError("give one number, three (hip, thigh, calf) or twelve in motor order")
    return values * (12 // len(values))


def _one_if_alike(values: tuple[float, ...]) -> float | tuple[float, ...]:
    return values[0] if len(set(values)) == 1 else values


Value = TypeVar("Value")
# In motor order. May be written as one number, or as three: hip, thigh, calf.
PerJoint = Annotated[tuple[Value, ...], BeforeValidator(_for_every_joint)]
# The same, but kept as one number where all joints share it.
OneOrPerJoint = Annotated[
    PerJoint[Value], AfterValidator(_one_if_alike), PlainSerializer(lambda value: value)
]


class ActuatorConfig(Settings):
    """`surefoot fit` finds these from a log. What is left out stays as the model has it."""

    delay: float = Field(0.004, ge=0, le=0.2)  # s from a command's arrival to its effect
    jitter: float = Field(0.0, ge=0, le=0.02)  # s by which that delay wanders either way
    speed_limited: bool = True  # torque falls with speed. In Unitree's simulator it does not.
    damping: OneOrPerJoint[Annotated[float, Field(ge=0, le=5)]] | None = None  # N m s/rad
    # kg m^2, the rotor's at the joint
    armature: OneOrPerJoint[Annotated[float, Field(ge=0.001, le=0.2)]] | None = None
    friction: PerJoint[Annotated[float, Field(ge=0, le=5)]] | None = None  # N m, dry
    # The share of its reported torque that each joint delivers.
    strength: PerJoint[Annotated[float, Field(ge=0.1, le=1.5)]] | None = None


class SensorConfig(Settings):
    """Noise is a standard deviation per sample. Biases keep their size; the seed sets the rest."""

    delay: float = Field(0.0, ge=0, le=0.05)  # s from a measurement to its state's departure
    jitter: float = Field(0.0, ge=0, le=0.02)  # s by which that delay wanders either way
    gyro_noise: float = Field(0.02, ge=0, le=1)  # rad/s
    gyro_bias: float = Field(0.002, ge=0, le=0.5)  # rad/s, on each axis
    yaw_drifts: bool = False  # the reported yaw integrates that bias
    accelerometer_scale: float = Field(1.0, ge=0.5, le=1.5)
    accelerometer_noise: float = Field(0.3, ge=0, le=10)  # m/s^2
    accelerometer_bias: float = Field(0.1, ge=0, le=5)  # m/s^2, on each axis
    tilt_offset: float = Field(0.01, ge=0, le=0.3)  # rad, about a level axis of the trunk
    joint_position_noise: float = Field(0.0001, ge=0, le=0.1)  # rad
    joint_position_age: float = Field(0.0, ge=0, le=0.01)  # s; each sample is up to this old
    joint_zero_error: float = Field(0.0, ge=0, le=0.1)  # rad; each encoder is off by up to this
    # rad that each encoder adds, in place of those drawn errors
    joint_zeros: PerJoint[Annotated[float, Field(ge=-0.2, le=0.2)]] | None = None
    joint_speed_noise: float = Field(0.1, ge=0, le=5)  # rad/s
    torque_noise: float = Field(0.1, ge=0, le=5)  # N m
    foot_force_noise: float = Field(5.0, ge=0, le=100)  # N
    foot_force_offset: float = Field(25.0, ge=0, le=500)  # counts; each foot has 40 to 100% of it
    foot_force_scale: float = Field(1.0, gt=0, le=10)  # counts per newton
    foot_force_gain: float = Field(0.25, ge=0, le=0.9)  # each foot has that scale times 1 +- this
    dead_feet: tuple[Literal["FR", "FL", "RR", "RL"], ...] = ()  # their sensors stick near 95


class MapperConfig(Settings):
    """The source of height scans, for a policy that sees the ground."""

    rate: float = Field(50.0, ge=1, le=100)  # Hz
    delay: float = Field(0.02, ge=0, le=2)  # s from a scan's measurement to its arrival
    noise: float = Field(0.01, ge=0, le=0.5)  # m, the deviation of each point in each scan
    drift: float = Field(0.01, ge=0, le=0.5)  # m, that of the whole map's slow offset, on each axis


class Push(Settings):
    """A steady force on the trunk."""

    time: float = Field(ge=0)  # s on the simulator's clock, which starts with the robot lying
    # N: forward, left and up, by the robot's heading when the push begins.
    force: Annotated[
        tuple[Annotated[float, Field(ge=-2000, le=2000)], ...], Field(min_length=3, max_length=3)
    ]
    duration: float = Field(0.1, ge=0.002, le=3600)  # s


class IsaacConfig(Settings):
    engine: IsaacEngine = IsaacEngine.NEWTON
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    window: bool = False  # open Isaac Sim's own viewer
    usd: Path | None = None  # a local copy of NVIDIA's go2.usd, to use in place of the MJCF


class SimConfig(Rig):
    backend: Backend = Backend.MUJOCO
    model: Path | None = None  # a Go2 MJCF to use in place of ours
    model_scenery: bool = True  # keep the ground that `model` holds besides the robot
    scene: Path | None = None  # an MJCF or a height map
    scene_scale: SceneScale | None = None
    start: StartPose = (0.0, 0.0, 0.0)
    seed: int = Field(0, ge=0, lt=2**32)
    variation: Variation = Variation.NONE
    terrain: TerrainKind = TerrainKind.FLAT
    roughness: float = Field(0.05, gt=0, le=0.15)  # m, either way
    slope_degrees: float = Field(15.0, gt=0, le=35)
    step_height: float = Field(0.1, gt=0, le=0.25)  # m
    friction: float = Field(0.8, ge=0.02, le=3)  # between the robot and the ground
    # m, the feet's resistance to rolling; twice that to spinning. Unset or 0: as the model has it.
    rolling_friction: float | None = Field(None, ge=0, le=0.05)
    # s, the time constant of foot contact: 0.01 is rubber on a hard floor, 0.04 a foam mat.
    foot_softness: float = Field(0.01, ge=0.004, le=0.1)
    idle_remote_is_silent: bool = False  # an untouched remote reads as zeros, like an absent one
    battery: float = Field(90.0, ge=0, le=100)  # percent at the start
    first_tick: int = Field(0, ge=0, lt=2**32)  # ms, the robot's clock at the start
    pushes: tuple[Push, ...] = Field((), max_length=1000)
    actuator: ActuatorConfig = Field(default_factory=ActuatorConfig)
    sensors: SensorConfig = Field(default_factory=SensorConfig)
    mapper: MapperConfig = Field(default_factory=MapperConfig)
    isaac: IsaacConfig = Field(default_factory=IsaacConfig)

    def written(self, folder: Path) -> dict[str, Any]:
        """What a file in `folder` set, with its paths taken from there."""
        written = self.model_dump(exclude_unset=True)
        for name in "model", "scene":
            if written.get(name):
                written[name] = folder / written[name]
        if self.isaac.usd:
            written["isaac"]["usd"] = folder / self.isaac.usd
        return written
