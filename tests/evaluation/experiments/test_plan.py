from pathlib import Path

import pytest

from surefoot.errors import InputError
from surefoot.evaluation.experiments.description import find_experiment, read_experiment, shipped
from surefoot.evaluation.experiments.plan import make_plan

VARIANTS = "variants: {a: {controller: policy}, b: {controller: mpc}}\n"
WALK = "command: [0.5, 0, 0]\n"


@pytest.fixture
def plan_of(tmp_path):
    def make(text, **options):
        (tmp_path / "study.yaml").write_text(text)
        return make_plan(tmp_path / "study.yaml", **options)

    return make


def test_later_layers_win_and_leave_the_rest(plan_of, tmp_path):
    (tmp_path / "turn.csv").write_text("duration,vx,wz\n4,0.2,0.5\n")
    plan = plan_of(
        """
        command: [0.5, 0, 0]
        first_seed: 100
        seeds: 2
        sim: {payload: 1, friction: 0.5}
        conditions:
          Rough: {SIM: {Terrain: ROUGH, payload: 2}, duration: 6}
          turning: {script_file: turn.csv}
        factors:
          load: {0: , 5: {sim: {payload: 5}}}
        variants:
          only: {sim: {friction: 0.6}}
        """,
        overrides={"sim": {"backend": None, "battery": 50}},
    )
    found = {
        cell.condition: (sim.terrain, sim.payload, sim.friction, sim.battery, cell.script.duration)
        for cell in plan.cells
        if (sim := cell.config.sim)
    }
    assert found == {
        "Rough, 0": ("rough", 2, 0.6, 50, 6),
        "Rough, 5": ("rough", 5, 0.6, 50, 6),
        "turning, 0": ("flat", 1, 0.6, 50, 4),
        "turning, 5": ("flat", 5, 0.6, 50, 4),
    }
    assert [walk.seed for walk in plan.walks()] == [100, 101] * 4


def test_a_trials_key_follows_its_settings_and_not_its_name(plan_of):
    def keys(text):
        return {walk.key for walk in plan_of(WALK + text).walks()}

    assert keys(VARIANTS) == keys(VARIANTS.replace("a:", "renamed:"))
    assert keys(VARIANTS + "seeds: 2") < keys(VARIANTS)
    assert keys(VARIANTS).isdisjoint(keys(VARIANTS + "sim: {payload: 1}"))
    assert keys(VARIANTS).isdisjoint(keys(VARIANTS + "duration: 9"))
    assert len(plan_of(WALK + VARIANTS).walks()) == 40


def test_every_variant_meets_every_baseline_once(plan_of):
    text = WALK + "variants: {a: , b: , c: }\nbaselines: [a, b]"
    assert plan_of(text).experiment.pairs == [("b", "a"), ("c", "a"), ("c", "b")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "variants: missing"),
        (VARIANTS, "nothing tells the robot to walk"),
        (WALK + "variants: {a: {controler: mpc}}", "Did you mean 'controller'"),
        (WALK + VARIANTS + "metrics: [vx_rms]", "Did you mean 'vx_rmse'"),
        (WALK + VARIANTS + "baselines: [c]", "no variant is named 'c'"),
        (WALK + VARIANTS + "sim: {seed: 3}", "Use seeds and first_seed"),
        (WALK + VARIANTS + "duration: 2", "the walk lasts 2 s"),
        (WALK + VARIANTS + "script: [{duration: 5}]", "only one of"),
        ("command: [9, 0, 0]\n" + VARIANTS, "outside the policy's trained range"),
        (
            WALK + VARIANTS + "seeds: 5000\nconditions: " + str({n: {} for n in range(21)}),
            "past the limit",
        ),
    ],
)
def test_bad_files_are_refused_by_name(plan_of, text, said):
    with pytest.raises(InputError, match=said) as refusal:
        plan_of(text)
    assert "study.yaml" in str(refusal.value)


def test_the_papers_study_shares_the_bare_policys_trials():
    plan = make_plan(find_experiment("paper"), [Path("default")], only=["ROUGH"])
    assert (len(plan.cells), len(plan.walks())) == (5 * 2 * 3, 5 * 5 * 20)
    with pytest.raises(InputError, match="no condition"):
        make_plan(find_experiment("paper"), [Path("default")], only=["gravel"])


@pytest.mark.parametrize("name", shipped())
def test_shipped_experiments_run_on_bundled_policies(name):
    assert {str(each) for each in read_experiment(shipped()[name]).policies} <= {"default", "paper"}
    assert make_plan(shipped()[name]).cells


def test_the_scenarios_of_a_cell_share_all_but_their_seed(plan_of):
    plan = plan_of(WALK + VARIANTS + "sim: {variation: field}", seeds=2)
    first, second = (plan.scenario(trial) for trial in plan.walks()[:2])
    assert first.config.supervisor is second.config.supervisor
    assert second.config.virtual_robot() == first.but(sim={"seed": 1}).config.virtual_robot()
