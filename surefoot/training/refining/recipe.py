"""How every policy is refined. The reward knows no gait, so that each keeps its own."""

from surefoot.sim2real.batch.tiles import Ground
from surefoot.training.config import PpoStage, Stumbling, Weights
from surefoot.training.ranges import Randomisation

ROBOTS, HORIZON = 192, 24
EXPLORE, SETTLE = "explore", "settle"
SHIFT = 0.09  # rad RMS by which the targets may leave the original's
_CLIMBS = 0.1  # m. Such a policy was trained on stairs, and must not forget them.
_USUAL_POWER = 85.0  # W, with slammed sticks
_FORESIGHT = 1.0  # s over which the rewards to come fade to 1/e

_REWARDS = dict.fromkeys(Weights.model_fields, 0.0) | {
    "alive": 3.0,
    "vel_track": 1.5,
    "yaw_track": 0.8,
    "drift": 2.0,
    "orient": -8.0,
    "tipping": -10.0,
    "power": -0.008,
    "stall": -2.5,
    "tread": 2.5,
    "smooth": -0.2,
    "jerk": -0.15,
    "knock": -0.5,
    "limits": -5.0,
    "still": -0.03,
    "huddle": -6.0,
    "crouch": -15.0,
    "fall": -9.0,
    "overspeed": -0.3,
    "sway": -0.04,
    "bounce": -0.5,
    "slip": -0.05,
}
# On top of each field robot's own traits.
_SPREAD = Randomisation(
    mass=(0.92, 1.08),
    payload=2,
    mass_centre=0.015,
    gains=(0.92, 1.08),
    armature=(0.7, 1.2),
    push=0.3,
)


def stages(period: float, stair: float, power: float) -> dict[str, PpoStage]:
    """For a policy with that period, highest stair and mean power. Actions are in radians."""
    # A frugal policy must stay frugal, so each watt counts for more.
    thrift = _REWARDS["power"] * min(max(_USUAL_POWER / power, 1), 2) ** 2
    terrain = {Ground.FLAT: 3.0, Ground.ROUGH: 1.2, Ground.SLOPES: 0.1}
    if stair >= _CLIMBS:
        terrain |= {Ground.ROUGH: 0.7, Ground.STAIRS: 0.8, Ground.STEPS: 0.7}
    elif stair:
        terrain[Ground.STAIRS] = 0.15
    explore = PpoStage(
        iterations=10**7,  # the clock ends it, or a plateau
        learning_rate=6e-4,
        critic_rate=1.5e-3,
        rate_adapts="iteration",
        target_kl=0.04,
        minibatch=ROBOTS * HORIZON // 4,
        gamma=1 - period / _FORESIGHT,
        entropy=0,
        noise=0.1,
        critic_first=6,
        terrain=terrain,
        riser=stair or 0.02,
        stumbling=Stumbling(kick=300, every=5, felled=0.15),
        randomisation=_SPREAD,
        rewards=Weights(**_REWARDS | {"power": thrift}),
    )
    # Noise keeps the legs stepping. The policy will run without it, and must not lean on it.
    gently = {"noise": 0.05, "target_kl": 0.015, "critic_first": 0}
    return {EXPLORE: explore, SETTLE: explore.model_copy(update=gently)}
