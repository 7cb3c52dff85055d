import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cyclonedds.__library__ import library_path
from unitree_sdk2py.idl.default import unitree_go_msg_dds__LowState_ as sdk_state

from surefoot.deploy.doctor import host
from surefoot.deploy.doctor.host import Health
from surefoot.deploy.doctor.link import judge_scheduler, judge_states
from surefoot.deploy.link.endpoints import LOWSTATE_TOPIC, Link
from surefoot.deploy.link.listening import wait_for_state
from surefoot.deploy.link.network import Network
from surefoot.errors import SurefootError
from surefoot.sim2real import health
from tests.networks import SUREFOOT, ask, program

STEADY = 0.002 * np.arange(1001)
TICKS = list(range(0, 2000, 2))


def doctor(*options, **environment):
    command = [*SUREFOOT, "doctor", *options]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def by_name(result):
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


@pytest.mark.realtime
def test_a_healthy_robot_passes_and_is_never_commanded(start, computer, robot):
    go2 = start([*robot.enter, *program("go2", "eth0")])
    watcher = start([*robot.enter, *program("endpoint", "eth0")])
    ask(go2, "height()")
    assert ask(watcher, "hear_state(30)") == "heard"
    result = computer.run([*SUREFOOT, "doctor", "--robot", "eth0", "--json"])
    checks = by_name(result)
    assert result.returncode == 0, checks
    assert "remote on; nothing writes rt/lowcmd" in checks["robot"]["detail"]
    assert "Hz, longest gap" in checks["state"]["detail"]
    assert checks["walk"]["detail"].startswith("compiled default")
    assert "(p99)" in checks["jitter"]["detail"]
    assert library_path.name in checks["DDS"]["detail"]
    assert ask(watcher, "reader._reader.get_subscription_matched_status().total_count") == "0"


def test_a_second_dds_library_is_named_and_no_network_is_joined(tmp_path, network):
    other = shutil.copy(library_path, tmp_path / "libddsc.so.0")
    result = doctor("--json", "--attach", str(network.domain), LD_PRELOAD=str(other))
    checks = by_name(result)
    assert result.returncode == 1
    assert f"Try without: LD_PRELOAD={other}" in checks["DDS"]["detail"]
    assert "robot" not in checks


def test_a_library_that_does_not_load_is_a_finding_and_the_rest_is_still_checked(tmp_path):
    (tmp_path / "cyclonedds.py").write_text("raise ImportError('undefined symbol: ddsi_x')")
    result = doctor(PYTHONPATH=str(tmp_path))
    assert (result.returncode, result.stderr) == (1, "")
    assert "failed   DDS          ImportError: undefined symbol: ddsi_x. Another" in result.stdout
    assert "ok       solver" in result.stdout


def test_a_state_folder_that_cannot_be_written_is_a_finding(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    assert "set XDG_STATE_HOME" in host._records()[1]


def test_refused_priority_comes_with_the_remedy_for_each_cause():
    limits, groups = "/etc/security/limits.d", "kernel.sched_rt_runtime_us=-1"
    for allowed, rationed, remedies in (
        (False, False, [limits]),
        (False, True, [limits, groups]),
        (True, False, [groups]),
    ):
        advice = host.priority_remedy(allowed, rationed)
        assert [each for each in (limits, groups) if each in advice] == remedies


def test_no_virtual_walk_competes_with_a_real_run(monkeypatch):
    monkeypatch.setattr(health, "claimed_networks", lambda: {Network(0, "eth0")})
    status, detail = health.try_walk(Path("default"))
    assert status == Health.WARNING and detail.startswith("not tried")


@pytest.mark.parametrize("options", [("--attach", "0"), ("--attach", "7", "--robot", "none")])
def test_bad_options_are_refused_before_any_check(options):
    result = doctor(*options)
    assert (result.returncode, result.stdout) == (2, "")


def test_a_state_in_another_encoding_is_explained(network):
    with Link(network) as link, Link(network) as other:
        states, writer = link.reader(LOWSTATE_TOPIC), other.writer(LOWSTATE_TOPIC)
        writer.write(sdk_state().serialize(use_version_2=True))
        with pytest.raises(SurefootError, match=r"Wrong data.* 1188 bytes"):
            wait_for_state(link, states)


@pytest.mark.parametrize(
    ("arrivals", "ticks", "status", "detail"),
    [
        (STEADY, TICKS, Health.OK, "500 Hz, longest gap 2.0 ms"),
        (STEADY, [(tick - 500) % 2**32 for tick in TICKS], Health.OK, "500 Hz"),
        (2.5 * STEADY, TICKS, Health.WARNING, "200 Hz"),
        (STEADY + 0.03 * (STEADY > 1), TICKS, Health.WARNING, "longest gap 32.0 ms"),
        (STEADY, [7] * 1000, Health.FAILED, "frozen"),
    ],
)
def test_states_are_judged_on_rate_gaps_and_the_robots_clock(arrivals, ticks, status, detail):
    finding = judge_states(arrivals, ticks)
    assert finding.status == status
    assert detail in finding.detail


@pytest.mark.parametrize(
    ("late_ticks", "by", "status"),
    [(1, 0.005, Health.OK), (50, 0.005, Health.WARNING), (1, 0.03, Health.WARNING)],
)
def test_jitter_is_judged_on_its_tail(late_ticks, by, status):
    lateness = np.where(np.arange(1000) < late_ticks, by, 1e-4)
    assert judge_scheduler(lateness, 0).status == status
