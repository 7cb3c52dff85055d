"""Walk policies under gp-mpc on MuJoCo and on Isaac Lab's two engines. Needs `make isaac`.

    python -m benchmarks.isaac [--terrain KIND] [POLICY...]

Each walk is 10 s at 0.5 m/s in lockstep, scored on simulator truth.
"""

from benchmarks.results import Table, conclude, finished, parser
from benchmarks.walkers import load_walker
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, walk
from surefoot.go2.rig import TerrainKind
from surefoot.sim2real.run_config import RunConfig

POLICIES = "rl_lab_isaac_order", "history_two_outputs", "default"
ENGINES = {
    "mujoco": {},
    "newton": {"backend": "isaaclab", "isaac": {"engine": "newton"}},
    "physx": {"backend": "isaaclab", "isaac": {"engine": "physx"}},
}


def main():
    options = parser(__doc__)
    options.add_argument("policies", nargs="*", default=POLICIES)
    options.add_argument("--terrain", type=TerrainKind, default=TerrainKind.FLAT)
    options = options.parse_args()
    sample = "Mean speed in m/s and ending of one walk, told 0.5 m/s under `gp-mpc`"
    table = Table("simulation", "isaac", sample, "Policy", *ENGINES)
    config = RunConfig(controller="gp-mpc", sim={"terrain": options.terrain})
    for name in options.policies:
        scenario = Scenario(load_walker(name), config, Script.constant((0.5, 0, 0), 10))
        found = [walk(scenario.but(sim=sim)).summary for sim in ENGINES.values()]
        table.row(f"`{name}`", *(f"{e['vx_mean'] or 0:.3f}, {e['ending']}" for e in found))
        table.target(f"`{name}` finishes on each", finished(found) == found)
    conclude(options, table)


if __name__ == "__main__":
    main()
