import pytest

from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.evaluation.experiments.plan import make_plan
from surefoot.sim2real.run_config import RunConfig

IGNORED = [
    ("adaptive", "terrain_input", "footholds", "gp-mpc"),
    ("mpc", "terrain_input", "height-map", "gp-mpc"),
    ("gp-mpc", "without", ["gait"], "adaptive"),
    ("policy", "without", ["drift"], "adaptive"),
]


@pytest.mark.parametrize(("controller", "key", "value", "reader"), IGNORED)
def test_a_setting_that_would_be_ignored_loads_but_does_not_run(controller, key, value, reader):
    config = RunConfig(controller=controller, supervisor={key: value})
    with pytest.raises(InputError, match=f"supervisor.{key}: .*'{controller}'.*'{reader}'"):
        config.require_possible(Target.SPAWNED, lockstep=True)
    config.overridden({"controller": reader}, "").require_possible(Target.SPAWNED, lockstep=True)
    config.suspended().require_possible(Target.SPAWNED, lockstep=True)


def test_an_experiment_names_the_variant_that_would_ignore_it(tmp_path):
    path = tmp_path / "study.yaml"
    path.write_text(
        "command: [0.3, 0, 0]\n"
        "variants: {paper: {controller: gp-mpc, supervisor: {without: [gait]}}}"
    )
    with pytest.raises(InputError, match=r"'paper': supervisor\.without"):
        make_plan(path)
