"""One policy's rough-terrain trials, addressed as the paper does, and the claims of section 5."""

import numpy as np

from surefoot.arrays import Array
from surefoot.evaluation.experiments.reports.claims import Claim, Verdict, observed, paired
from surefoot.evaluation.experiments.results import Results
from surefoot.sim2real.sim_config import TerrainKind
from surefoot.supervisor.config import Controller

SPEEDS, PAYLOADS = (0.3, 0.5, 0.7), (0, 2, 5)
POLICY, MPC, GP = CONTROLLERS = Controller.POLICY, Controller.MPC, Controller.GP_MPC


class Study:
    """Finds trials by their settings, so that a copy of the experiment may rename them."""

    def __init__(self, results: Results, policy: str, true_velocity: bool) -> None:
        self._results, self._policy = results, policy
        cells = results.plan.cells
        self._variants = {cell.config.controller: cell.variant for cell in reversed(cells)}
        self._conditions = {
            (cell.script.steps[0].vx, cell.config.sim.payload): cell.condition
            for cell in reversed(cells)
            if cell.config.sim.terrain == TerrainKind.ROUGH
            and cell.config.controller != POLICY
            and cell.config.true_velocity == true_velocity
        }

    def sample(
        self, metric: str, controller: Controller, speed: float = 0.5, payload: int = 0
    ) -> Array:
        """A value for each seed; all NaN if that was not run."""
        condition, variant = self._conditions.get((speed, payload)), self._variants.get(controller)
        if condition is None or variant is None:
            return np.full(len(self._results.plan.seeds), np.nan)
        return self._results.sample(self._policy, condition, variant, metric)

    def at_speeds(self, metric: str, controller: Controller) -> Array:
        """(speeds, seeds), without payload."""
        return np.array([self.sample(metric, controller, speed) for speed in SPEEDS])

    def degradation(self, controller: Controller) -> Array:
        return self.sample("vx_rmse", controller, payload=5) - self.sample("vx_rmse", controller)


def claims_of(study: Study) -> list[Claim]:
    return [*_tracking(study), *_side_effects(study), *_payload(study)]


def _tracking(study: Study) -> list[Claim]:
    alone, mpc, gp = (study.at_speeds("vx_rmse", controller) for controller in CONTROLLERS)
    gain = float(alone.mean() - gp.mean())
    share = float(alone.mean() - mpc.mean()) / gain if gain else np.nan
    beats, adds = "GP-MPC tracks better than the policy at", "The GP adds"
    return [
        paired(f"{beats} 0.3 m/s", "-38.3%, p < 0.001", gp[0], "lower", alone[0]),
        paired(f"{beats} 0.5 m/s", "-21.3%, p < 0.001", gp[1], "lower", alone[1]),
        paired(f"{beats} 0.7 m/s", "-10.1%, p = 0.003", gp[2], "lower", alone[2]),
        paired(f"{adds} to the MPC at 0.3 m/s", "-10.4%, p = 0.017", gp[0], "lower", mpc[0]),
        paired(f"{adds} nothing clear at 0.5 m/s", "-1.5%, p = 0.475", gp[1], "same", mpc[1]),
        paired(f"{adds} nothing clear at 0.7 m/s", "-6.4%, p = 0.277", gp[2], "same", mpc[2]),
        observed(
            "The MPC earns most of the gain", "77%", share, gain > 0 and share > 0.5, "{:.0%}"
        ),
    ]


def _side_effects(study: Study) -> list[Claim]:
    def over_speeds(metric: str, controller: Controller) -> Array:
        mean: Array = study.at_speeds(metric, controller).mean(axis=0)
        return mean

    residual = study.at_speeds("vx_residual", GP)
    extra = float((over_speeds("supervisor_ms", GP) - over_speeds("supervisor_ms", MPC)).mean())
    return [
        *(
            paired(
                f"GP-MPC leaves {angle} no worse than the policy's",
                change,
                over_speeds(f"{angle}_rmse", GP),
                "not higher",
                over_speeds(f"{angle}_rmse", POLICY),
            )
            for angle, change in [("roll", "-8.7%"), ("pitch", "+1.2%")]
        ),
        paired(
            "GP-MPC moves the command more than the MPC",
            "+8.9%",
            over_speeds("command_rmse", GP),
            "higher",
            over_speeds("command_rmse", MPC),
        ),
        paired("The residual grows with speed", "+44.9%", residual[2], "higher", residual[0]),
        observed("The GP costs under 0.05 ms", "0.042 ms", extra, extra < 0.05, "{:.3f} ms"),
    ]


def _payload(study: Study) -> list[Claim]:
    loaded, unloaded = (study.sample("vx_residual", GP, payload=kg) for kg in (5, 0))
    return [
        paired("5 kg raises the residual", "+28.4%", loaded, "higher", unloaded),
        *(
            paired(
                f"At 5 kg the GP lowers {name}",
                change,
                study.sample(metric, GP, payload=5),
                "lower",
                study.sample(metric, MPC, payload=5),
            )
            for name, metric, change in [
                ("the speed error", "vx_rmse", "-29.0%, p = 0.024"),
                ("the residual", "vx_residual", "-26.0%"),
                ("roll", "roll_rmse", "-46.1%"),
                ("pitch", "pitch_rmse", "-9.9%"),
            ]
        ),
        _lessens_degradation(study),
    ]


def _lessens_degradation(study: Study) -> Claim:
    under_mpc = study.degradation(MPC)
    claim = paired(
        "The GP lessens the degradation from 0 to 5 kg",
        "-0.0365 m/s, p = 0.019",
        study.degradation(GP),
        "lower",
        under_mpc,
        "m/s",  # a share would mislead where the MPC hardly degrades
    )
    if claim.verdict != Verdict.NOT_RUN and under_mpc.mean() <= 0:
        return claim._replace(verdict=Verdict.NO, measured="the MPC does not degrade")
    return claim
