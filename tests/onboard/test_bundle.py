"""The real bundle on the emulated computer. This says nothing of an Orin's timing."""

import json
import shutil
import subprocess

import pytest

from surefoot.cli.pack import LEFT_OUT
from surefoot.sim2real.replaying import replay_log
from tests.networks import ROOT, SUREFOOT, program

CURRENT = "surefoot-bundles/current"
RUN = f"surefoot run --policy {CURRENT}/policies/walk --command 0.4,0,0 --duration 1 --json"
GAPS = """
from pathlib import Path
from surefoot.deploy.gate.folder import find_pass
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.run_config import RunConfig

held, why_not = find_pass(load_policy(Path("trained")), RunConfig(), Path("trained"))
print(held.verdict if held else why_not)
"""
IMPORT_ALL = """
import importlib, pkgutil, surefoot

for module in pkgutil.walk_packages(surefoot.__path__, "surefoot.", onerror=lambda name: None):
    try:
        module.name.endswith("__main__") or importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        print(error.name)
"""
OPTIONAL = "isaaclab", "onnxscript", "pxr", "rattler", "rsl_rl", "torch", "warp"


def compiled(jetson):
    return sorted((jetson.home / ".cache/surefoot").glob("*/*"))


@pytest.fixture(scope="module")
def ahead(jetson, installed):
    """What `doctor` compiled."""
    return compiled(jetson)


def test_it_is_the_jetsons_system_with_no_root_and_no_network(jetson):
    facts = jetson.run("uname -m; getconf GNU_LIBC_VERSION; id -u; cat /proc/net/route")[0]
    assert facts.splitlines()[:3] == ["aarch64", "glibc 2.31", "1000"]
    assert len(facts.splitlines()) == 4  # the table's heading alone


def test_one_command_unpacks_it_and_doctor_passes(installed, ahead):
    checks = {line[9:21].strip(): line for line in installed.splitlines()}
    for name in "libraries", "DDS", "Unitree SDK", "solver", "records", "walk", "pass":
        assert checks[name].startswith("ok"), installed
    assert "cyclonedds 0.10.5" in checks["DDS"]
    assert "/etc/security/limits.d" in checks["priority"] or checks["priority"].startswith("ok")
    assert {path.parent.name for path in ahead} == {"kernels", "maps", "solvers"}


def test_it_takes_at_most_650_mb(jetson, installed):
    used = int(jetson.run("du -scB1 surefoot-bundles .cache")[0].split()[-2])
    print(f"{used / 1e6:.0f} MB")
    assert used <= 650e6


def test_the_workstations_pass_covers_the_trainers_folder_there(jetson, installed, trainer_folder):
    shutil.copytree(trainer_folder, jetson.home / "trained", copy_function=shutil.copyfile)
    shutil.copytree(jetson.home / CURRENT / "policies", jetson.home / "results/preflight")
    (jetson.home / "gaps.py").write_text(GAPS)
    assert jetson.run(f"{CURRENT}/bin/python gaps.py")[0] == "go\n"


def test_a_lockstep_walk_compiles_nothing_and_replays_here(jetson, ahead):
    summary = json.loads(jetson.run(f"{RUN} --lockstep --log lockstep.mcap")[0])
    assert (summary["ending"], summary["walk_seconds"]) == ("finished", pytest.approx(1, abs=0.5))
    assert compiled(jetson) == ahead
    replay = replay_log(jetson.home / "lockstep.mcap", None, None, None)
    print(f"largest difference {max(replay.largest.values()):.1e}")
    assert replay.complete and not replay.first


def test_it_takes_over_from_the_stock_controller_and_walks_over_dds(jetson, ahead, start):
    robot = start(jetson.beside(*SUREFOOT, "sim", "--stock"), stderr=subprocess.STDOUT)
    try:
        assert any("is up" in line for line in robot.stdout)
        printed, said = jetson.run(f"{RUN} --attach 1 --ros 3 --log attached.mcap")
    finally:
        robot.terminate()
    summary = json.loads(printed)
    assert "The stock controller is off." in said
    assert (summary["ending"], summary["walk_seconds"]) == ("finished", pytest.approx(1, abs=0.5))
    assert compiled(jetson) == ahead


def test_its_older_cyclone_takes_both_types_of_cmd_vel(jetson, installed, start):
    shutil.copy(ROOT / "tests/programs/cmd_vel_ends.py", jetson.home)
    start(jetson.beside(*program("cmd_vel_ends", "send", 4)))
    taken = jetson.run(f"timeout 600 {CURRENT}/bin/python cmd_vel_ends.py take 4")[0]
    assert taken == "{'Twist_': 0.4, 'TwistStamped_': 0.4}\n"


def test_every_module_loads_unless_it_needs_what_is_left_out(jetson, installed):
    """So trimming, the older Cyclone or an undeclared dependency breaks no module unnoticed."""
    (jetson.home / "import_all.py").write_text(IMPORT_ALL)
    missing = set(jetson.run(f"{CURRENT}/bin/python import_all.py")[0].split())
    assert set(LEFT_OUT) - missing == {"rosbags"}  # it loads only when a bag is opened
    assert [name for name in missing if not name.startswith(LEFT_OUT + OPTIONAL)] == []


def test_a_command_that_draws_is_sent_to_the_workstation(jetson, installed):
    assert "Run it on the workstation" in jetson.run("surefoot report any.mcap", status=1)[1]
