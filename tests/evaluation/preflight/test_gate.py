import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from surefoot.deploy.bringup.profile import Step
from surefoot.deploy.gate.admission import Clearance, admit
from surefoot.deploy.gate.folder import config_for, find_pass
from surefoot.deploy.gate.passes import STOPS, digest, issue_pass, read_pass
from surefoot.deploy.link.network import Network
from surefoot.deploy.run import Deployment
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.evaluation.preflight.checks import Check, CheckKind
from surefoot.evaluation.preflight.findings import Findings
from surefoot.evaluation.preflight.saving import save
from surefoot.packing.bundle import add_policy
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import SAMPLES_KEY, Policy
from surefoot.sim2real.health import check_pass
from surefoot.sim2real.run_config import RunConfig, read_config
from surefoot.sim2real.running import time_in_real_time
from surefoot.trials.reader import read_log
from tests.cli.command_line import finish
from tests.cli.command_line import start as start_command
from tests.evaluation.preflight.conftest import TOO_BRISK
from tests.networks import SUREFOOT
from tests.policy_export.samples import describe, linear_model, with_metadata

STRICTER = {
    "safety": {
        "max_yaw_rate": 0.5,
        "max_yaw_acceleration": 1,
        "max_correction": [0.1, 0.3, 0],
        "max_tilt": 0.5,
        "motor_warm": 50,
        "motor_hot": 60,
        "motor_overheated": 70,
        "battery_low": 96,
        "battery_empty": 95,
    },
    "outside": {"timeout": 0.2},
}
FROM_PYTHON = """
from pathlib import Path
from surefoot.deploy.link.network import Network
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.running import Run

policy, robot = load_policy(Path("default")), Network.robot("eth0")
Run(policy, "default", RunConfig(), Path("a.mcap"), network=robot).execute()
"""


@pytest.fixture
def folder(passed_folder, tmp_path, monkeypatch):
    """A copy, as on the robot's computer."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Path(shutil.copytree(passed_folder, tmp_path / "carried"))


def as_run(path, **changes):
    """The policy, its config and its path, as `run --policy PATH` gives them to the gate."""
    return load_policy(path), read_config(config_for(path, None)).overridden(changes, "test"), path


def admitted(path, skip=False, **changes):
    return admit(*as_run(path, **changes), Clearance(skip=skip), time_in_real_time)


def edit_pass(folder, **changes):
    path = folder / "pass.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"sim": {"payload": 0}},
        {"safety": {"max_speed": 0.3, "max_acceleration": 0.5}},
        {"sim": {"seed": 7, "actuator": {"delay": 0.002}}},
        {"estimator": {"foot_calibration": {"offset": [9] * 4, "gain": [1] * 4}}},
        {"safety": {"idle_remote": "sends"}},
        {"safety": {"idle_remote": "silent"}},
        {"supervisor": {"time_constants": {"vx": 0.5}}},
        {"sim": {"actuator": {"delay": 0.008, "damping": 0.1, "friction": 0.4}}},
        STRICTER,
    ],
)
def test_the_folder_alone_covers_its_run_and_gentler_ones(folder, changes):
    for policy in folder, folder / "policy.onnx":
        assert find_pass(*as_run(policy, **changes))[0].delay_margin == 0.008


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"sim": {"payload": 1.5}}, "the payload is 1.5 kg, and 1 kg was tested"),
        ({"safety": {"max_speed": 0.6}}, "speeds reach 0.6 m/s, and 0.5 m/s was tested"),
        ({"safety": {"max_tilt": 1.0}}, "safety.max_tilt is 1.0, and was tested as 0.8"),
        ({"safety": {"max_acceleration": 5}}, "safety.max_acceleration is 5, and was tested as 1"),
        ({"sim": {"actuator": {"delay": 0.04}}}, "sim.actuator.delay is 0.04, and was tested as"),
        ({"sim": {"friction": 0.3}}, "sim.friction is 0.3, and was tested as 0.8"),
        ({"controller": "mpc"}, "controller is mpc, and was tested as policy"),
        ({"safety": {"battery_empty": 5}}, "safety.battery_empty is 5, and was tested as 10"),
        ({"safety": {"motor_overheated": 90}}, "safety.motor_overheated is 90"),
        ({"safety": {"max_correction": [0.1, 0.4, 0.1]}}, "safety.max_correction is"),
        ({"outside": {"timeout": 1}}, "outside.timeout is 1"),
        ({"outside": {"level": True}}, "outside.level is True"),
        ({"sim": {"actuator": {"delay": 0.008}, "sensors": {"delay": 0.002}}}, "sensors.delay is"),
    ],
)
def test_a_run_beyond_the_pass_is_refused(folder, changes, reason):
    with pytest.raises(InputError, match=reason):
        admitted(folder, **changes)


def test_no_setting_ends_a_pass_without_somebody_having_decided_so(candidate, suite):
    """A new limit belongs in `STOPS`, and a new measured fact must be left out of a pass."""
    held = issue_pass(candidate.policy, RunConfig(), suite, "short", "mujoco", 0.02)
    assert held._whole_control.keys() - STOPS.keys() - {"safety.max_correction"} == {
        *("format_version", "controller", "true_velocity", "safety.envelope", "outside.level"),
        *("supervisor.paper_bounds", "supervisor.without", "supervisor.terrain_input"),
    }


def test_a_fitted_robot_is_covered_within_the_margins(candidate, suite):
    def gaps(tested, **changes):
        held = issue_pass(candidate.policy, tested, suite, "short", "mujoco", 0.02)
        held = held.model_copy(update={"min_strength": 0.8})
        return " ".join(held.gaps(candidate.policy, tested.overridden(changes, "test"), suite))

    assert not gaps(RunConfig(), sim={"actuator": {"delay": 0.014, "strength": 0.8}})
    assert "delay is 0.016" in gaps(RunConfig(), sim={"actuator": {"delay": 0.016}})
    assert "strength is" in gaps(RunConfig(), sim={"actuator": {"strength": [1, 1, 0.7]}})
    damped = RunConfig(sim={"actuator": {"damping": 1.0}})
    assert "damping is 0.1" in gaps(damped, sim={"actuator": {"damping": 0.1}})
    retuned = {"time_constants": {"vx": 0.5}}
    assert "time_constants.vx is 0.5" in gaps(RunConfig(controller="mpc"), supervisor=retuned)


def test_a_load_must_sit_where_it_was_tested(candidate, suite):
    tested = RunConfig(sim={"payload": 5, "payload_at": (0.15, 0, 0.1)})
    held = issue_pass(candidate.policy, tested, suite, "short", "mujoco", 0.02)

    def gaps(**sim):
        return " ".join(held.gaps(candidate.policy, RunConfig(sim=sim).without_simulator(), suite))

    assert not gaps() and not gaps(payload=4, payload_at=(0.13, 0, 0.11))
    assert "sim.payload_at is [0.0, 0.0, 0.1], and was tested as [0.15" in gaps(payload=4)
    elsewhere = held.model_copy(update={"verdict": "no-go", "payload_at": (0.3, 0, 0.1)})
    assert not elsewhere.overrules(held)


def test_a_trait_that_preflight_did_not_try_is_named(folder, capsys):
    run = as_run(folder, sim={"actuator": {"armature": 0.02}})
    assert admit(*run, Clearance(), lambda *_: (True, "quick")) == []
    assert "has not tried this robot's sim.actuator.armature" in capsys.readouterr().err


def test_a_step_that_needs_no_pass_names_no_override(folder, capsys):
    (record,) = admit(*as_run(Path("paper")), Clearance(step=Step.WIGGLE), time_in_real_time)
    assert record == "bringup wiggle: this step needs no pass" and not capsys.readouterr().err
    with pytest.raises(InputError, match="No pre-flight pass"):
        admit(*as_run(Path("paper")), Clearance(step=Step.TAPE), time_in_real_time)


def other_policy(folder):
    policy = load_policy(folder)
    softer = policy.described_as(policy.description.changed(kd=0.123))
    (folder / "policy.onnx").write_bytes(softer.to_bytes())


def other_suite(folder):
    path = folder / "suite.yaml"
    path.write_text(path.read_text().replace("walk_seconds: 3", "walk_seconds: 4"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (other_policy, "other weights or another description"),
        (other_suite, "its suite has changed"),
        (lambda folder: edit_pass(folder, version="0.0.1"), "from Surefoot 0.0.1"),
        (lambda folder: (folder / "pass.json").write_text('{"form'), "not JSON"),
        (lambda folder: (folder / "pass.json").unlink(), "holds no pass"),
    ],
)
def test_a_changed_folder_is_refused(folder, change, reason):
    change(folder)
    with pytest.raises(InputError, match=reason):
        admitted(folder)


def test_a_pass_among_the_results_is_found_for_the_original_policy(folder, walker_path):
    run = as_run(walker_path, controller="policy")
    assert find_pass(*run)[0] is None
    shutil.copytree(folder, "results/preflight/earlier")
    assert find_pass(*run)[0] is not None


def test_a_pass_and_its_no_go_hold_where_the_samples_round_otherwise(
    folder, examination, suite_path
):
    """As those of a trainer's folder do on another processor."""
    policy = load_policy(folder)
    samples = json.loads(policy.session.get_modelmeta().custom_metadata_map[SAMPLES_KEY])
    samples[0]["expected"]["targets"][0] += 1e-6
    elsewhere = with_metadata(policy.to_bytes(), **{SAMPLES_KEY: json.dumps(samples)})
    (folder / "policy.onnx").write_bytes(elsewhere)
    assert find_pass(*as_run(folder))[0]
    refuse(examination, suite_path, Path("far/away/slow"))
    assert "older than a no-go" in find_pass(*as_run(folder))[1]


def refuse(examination, suite_path, output, kinds=(None,), **changes):
    """Save a later pre-flight of the same policy that said no-go."""
    candidate = examination.candidate
    changed = candidate._replace(config=candidate.config.overridden(changes, "test"))
    failed = replace(examination, candidate=changed)
    checks = [Check(str(kind), False, "fell", kind=kind) for kind in kinds]
    failed.findings = {"mujoco": Findings(failed.suite.limits, checks)}
    return Path(save(failed, suite_path, output)["folder"])


@pytest.mark.parametrize("output", [None, Path("far/away/slow")])
def test_a_newer_no_go_outranks_a_pass(folder, examination, suite_path, output):
    shutil.copytree(folder, "results/preflight/earlier")
    second = refuse(examination, suite_path, output, sim={"actuator": {"delay": 0.04}})
    assert find_pass(*as_run(second)) == (None, f"{second} holds no pass")
    with pytest.raises(InputError, match=r"older than a no-go .* sim.actuator.delay 0.04"):
        admitted(folder)
    third = Path(save(examination, suite_path, None)["folder"])
    assert find_pass(*as_run(third))[0]


def test_a_bundle_carries_a_pass_only_until_a_no_go(
    folder, walker_path, examination, suite_path, capsys
):
    shutil.copytree(folder, "results/preflight/earlier")
    for name, path in ("named", folder), ("found", walker_path):
        add_policy(Path("bundle"), name, path)
        assert check_pass(Path("bundle/policies", name))[0] == "ok"
    refuse(examination, suite_path, Path("far/away/slow"))
    add_policy(Path("bundle"), "void", folder)
    assert "older than a no-go" in capsys.readouterr().err
    shutil.rmtree("state")  # as on the robot's computer
    shutil.rmtree("results")
    assert check_pass(Path("bundle/policies/void"))[0] == "warning"


def test_a_no_go_that_travelled_counts_on_another_computer(folder, examination, suite_path):
    refuse(examination, suite_path, folder.with_name("later"))
    shutil.rmtree("state")
    assert find_pass(*as_run(folder))[0] is None


@pytest.mark.parametrize(
    "more",
    [
        {"sim": {"payload": 8}},
        {"safety": {"max_speed": 1.0}},
        {"safety": {"max_acceleration": 9}},
        {"controller": "mpc"},
        {"safety": {"max_tilt": 0.2}},
        {"safety": {"max_correction": [1, 1, 1]}},
    ],
)
def test_a_no_go_that_asked_for_more_leaves_the_pass(folder, examination, suite_path, more):
    refuse(examination, suite_path, None, **more)
    assert find_pass(*as_run(folder))[0]


def test_a_fact_or_a_later_stop_does_not_excuse_a_no_go(folder, examination, suite_path):
    refuse(examination, suite_path, None, safety={"idle_remote": "sends", "max_tilt": 1.0})
    assert "older than a no-go" in find_pass(*as_run(folder))[1]


def test_a_no_go_on_a_scene_leaves_the_pass_unless_it_failed_on_the_flat_too(
    folder, examination, suite_path
):
    scene = {"sim": {"scene": "yard.xml"}}
    refused = refuse(examination, suite_path, None, [CheckKind.OWN_SCENE], **scene)
    assert read_pass(refused / "no-go.json").scene == "yard.xml"
    assert find_pass(*as_run(folder))[0]
    refuse(examination, suite_path, None, [CheckKind.OWN_SCENE, None], **scene)
    assert find_pass(*as_run(folder))[0] is None


@pytest.fixture
def released(folder):
    """A folder that release 0.2.0 wrote for the bundled policy, under a suite named `short`."""
    for name, stored in ("pass.json", "pass_2.json"), ("config.yaml", "config_2.yaml"):
        shutil.copyfile(Path(__file__).with_name("fixtures") / stored, folder / name)
    edit_pass(folder, policy=digest(load_policy(folder).to_bytes()))  # it varies with the CPU
    return folder


def test_a_pass_of_the_last_release_covers_its_run_until_a_no_go(released, examination, suite_path):
    assert find_pass(*as_run(released))[0].delay_margin == 0.032
    assert "was tested as 0.8" in find_pass(*as_run(released, safety={"max_tilt": 1.0}))[1]
    refuse(examination, suite_path, None, controller="adaptive", sim={"payload": 0})
    assert "older than a no-go" in find_pass(*as_run(released))[1]


def test_a_pass_of_the_last_release_notices_an_edited_suite(released):
    other_suite(released)
    assert "its suite has changed" in find_pass(*as_run(released))[1]


def test_a_no_go_outranks_a_pass_whatever_the_suites_file_is_called(released, examination):
    refuse(examination, released / "suite.yaml", None, controller="adaptive", sim={"payload": 0})
    assert "older than a no-go" in find_pass(*as_run(released))[1]


def test_a_pass_vouches_for_the_suite_that_ran_and_not_for_an_edit_meanwhile(folder, examination):
    other_suite(folder)
    save(examination, folder / "suite.yaml", Path("later"))
    assert "its suite has changed" in find_pass(*as_run(Path("later")))[1]


def test_a_deployment_that_cannot_time_the_computer_is_refused(folder):
    policy, config, _ = as_run(folder)
    run = Deployment(policy, "walker", config, Path("a.mcap"), network=Network(0, "absent0"))
    run.clearance = Clearance(folder)
    with pytest.raises(InputError, match="no way to time the computer"):
        run.execute()


def test_a_config_cannot_say_that_a_real_robot_hangs_and_the_option_is_logged(folder):
    policy, upright = load_policy(folder), RunConfig()
    hanging, network = upright.suspended(), SimpleNamespace(target=Target.REAL)
    declared = Clearance(folder, declared=hanging, skip=True)
    for clearance in Clearance(folder), declared, declared._replace(skip=False, step=Step.CATCH):
        run = Deployment(policy, "walker", hanging, Path("a.mcap"), network=network)
        run.clearance = clearance
        with pytest.raises(InputError, match=r"sim\.suspended: .*give --suspended"):
            run.clear()
    assert run.mission.header("robot").overrides == ["sim.suspended = True"]


def test_a_busy_computer_earns_no_pass_and_outranks_none(folder, examination, suite_path):
    late = replace(examination, real_time=Check("real time", False, "latency 90 ms"))
    result = save(late, suite_path, None)
    assert result["way_forward"] is None  # no training makes the computer faster
    assert result["verdict"] == "no-go" and not Path(result["folder"], "pass.json").exists()
    assert find_pass(*as_run(folder))[0]


def test_a_pass_from_an_easier_world_covers_no_ordinary_one(candidate, suite):
    easy = candidate.config.overridden({"sim": {"actuator": {"delay": 0}}}, "test")
    held = issue_pass(candidate.policy, easy, suite, "short", "mujoco", 0.02)
    assert list(held.gaps(candidate.policy, candidate.config, suite)) == [
        "sim.actuator.delay is 0.004, and was tested as 0.0"
    ]


def test_a_pass_is_bound_to_the_users_own_terms(suite, tmp_path, monkeypatch):
    terms = tmp_path / "terms.py"
    terms.write_text(
        "from surefoot.policy_export.terms import register_term\n"
        "register_term('preflight_spin', 'measured', 'xyz')(lambda senses, _: senses.gyro)\n"
    )
    monkeypatch.setenv("SUREFOOT_TERMS", str(terms))
    policy = Policy(linear_model(3), describe(observations=["preflight_spin"]))
    run = policy, RunConfig(), suite
    held = issue_pass(*run, "short", "mujoco", 0.02)
    assert list(held.gaps(*run)) == []
    terms.write_text(terms.read_text().replace("senses.gyro", "-senses.gyro"))
    assert list(held.gaps(*run)) == ["the custom observation terms have changed"]


def test_the_override_says_what_was_lacking(folder):
    (record,) = admitted(folder, sim={"payload": 5}, skip=True)
    assert record.startswith("--skip-preflight")
    assert "the payload is 5 kg" in record


def test_a_pass_of_the_first_format_opens():
    held = read_pass(Path(__file__).with_name("fixtures") / "pass_1.json")
    assert (held.max_speed, held.delay_margin, held.control["controller"]) == (0.5, 0.056, "gp-mpc")


@pytest.mark.realtime
def test_the_python_api_meets_the_gate_too(folder, computer, robot):
    refused = computer.run([sys.executable, "-c", FROM_PYTHON], cwd=folder.parent)
    assert "No pre-flight pass covers this run" in refused.stderr
    assert not Path("a.mcap").exists()


@pytest.mark.realtime
def test_a_limited_pass_admits_a_stricter_run_and_holds_full_stick_to_its_limits(
    limited_folder, tmp_path
):
    folder = Path(shutil.copytree(limited_folder, tmp_path / "carried"))
    edit_pass(folder, delay_margin=0.09)  # so that a busy computer passes too
    # The robot that times the computer has a battery at 90%.
    safety = TOO_BRISK["safety"] | {"battery_low": 96, "battery_empty": 95}
    asked = TOO_BRISK | {"safety": safety, "sim": {"battery": 100}}
    (tmp_path / "asked.yaml").write_text(yaml.safe_dump(asked))
    options = "--policy", folder, "--config", "asked.yaml", "--duration", 2.4, "--json"
    status, summary = finish(start_command("rehearse", "--skip-bringup", *options, cwd=tmp_path))
    assert (status, summary["stop_reason"]) == (0, None)
    trial, held = read_log(tmp_path / summary["log"]), read_pass(folder / "pass.json")
    assert trial.guard["wanted"][:, 2].max() == pytest.approx(held.high[2], abs=1e-4)
    assert trial.header.config["safety"]["max_yaw_acceleration"] == held.max_yaw_acceleration
    assert not any("preflight" in each for each in trial.header.overrides)


@pytest.mark.realtime
def test_a_refused_run_sends_the_robot_nothing(folder, computer, robot):
    edit_pass(folder, delay_margin=0.0002)  # no computer is this quick
    command = [*SUREFOOT, "run", "--robot", "eth0", "--policy", folder, "--log", folder / "a.mcap"]
    sent = computer.packets_sent("eth0")
    heavy, slow = computer.run([*command, "--payload", "4"]), computer.run(command)
    assert (heavy.returncode, slow.returncode) == (2, 1)
    assert "the payload is 4 kg" in heavy.stderr
    assert "too slow or too busy for the policy: latency" in slow.stderr
    assert computer.packets_sent("eth0") == sent
    assert not (folder / "a.mcap").exists()


@pytest.mark.realtime
def test_the_command_says_go_and_leaves_a_folder_that_runs(suite_path, tmp_path):
    suite = yaml.safe_load(suite_path.read_text())
    suite["margins"] = {"delay": {"levels": [0.032]}}  # so that a busy computer passes too
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    options = "--suite", "suite.yaml", "--controller", "policy", "--workers", 1, "--json"
    status, result = finish(start_command("preflight", *options, "-o", "ready", cwd=tmp_path))
    assert status == 0 and result["passed"], result["checks"]
    assert "real time" in [check["name"] for check in result["checks"]]
    walk = "--command", "0.4,0,0", "--duration", 1, "--lockstep", "--json"
    status, summary = finish(start_command("run", "--policy", "ready", *walk, cwd=tmp_path))
    assert status == 0 and not summary["supervisor_hz"]  # the tested config came with it
