"""Walk policies under gp-mpc on MuJoCo and on Isaac Lab's two engines. Needs `make isaac`.

    python -m benchmarks.isaac [--terrain KIND] [POLICY...]

Each walk is 10 s at 0.5 m/s in lockstep, scored on simulator truth. One JSON line per walk.
"""

import argparse
import json
from pathlib import Path

from surefoot.deploy.script import Script
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import TerrainKind
from surefoot.trials.summary import summarise

POLICIES = [
    Path("../shared/policies/rl_lab_isaac_order"),
    Path("../shared/policies/history_two_outputs"),
    Path("default"),
]
ENGINES = {
    "mujoco": {},
    "newton": {"backend": "isaaclab", "isaac": {"engine": "newton"}},
    "physx": {"backend": "isaaclab", "isaac": {"engine": "physx"}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", type=Path, default=POLICIES)
    parser.add_argument("--terrain", type=TerrainKind, default=TerrainKind.FLAT)
    arguments = parser.parse_args()
    for path in arguments.policies:
        policy = load_policy(path)
        for engine, sim in ENGINES.items():
            config = RunConfig(controller="gp-mpc", sim={**sim, "terrain": arguments.terrain})
            summary = summarise(run_lockstep(policy, config, Script.constant((0.5, 0, 0), 10)))
            scores = {key: summary[key] for key in ("fell", "stop_reason", "vx_mean", "vx_rmse")}
            print(json.dumps({"policy": path.name, "engine": engine, **scores}), flush=True)


if __name__ == "__main__":
    main()
