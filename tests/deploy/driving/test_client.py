"""`surefoot.client` against lockstep runs, which are the same every time."""

import json
import math
import re
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from surefoot.client import BlockedError, Fault, Mode, RunEndedError, connect
from surefoot.deploy.mission import Drivers
from surefoot.deploy.programs.listener import Listener
from surefoot.deploy.script import Script
from surefoot.errors import InputError, SurefootError
from surefoot.sim2real.replaying import replay_log
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.running import Run
from surefoot.trials.reader import read_log
from tests.cli.command_line import finish, start
from tests.networks import ROOT

AT_REST = Mode.STANDING, Mode.BALANCING


@pytest.fixture(autouse=True)
def address(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        monkeypatch.setenv("SUREFOOT_SOCKET", path := f"{folder}/socket")
        yield Path(path)


@pytest.fixture
def run(walker, tmp_path):
    """Runs `program(robot)` against a lockstep run. Returns the run's outcome."""

    def run(program, script=None, others=(), **config):
        def client():
            with connect() as robot:
                program(robot)

        log = tmp_path / f"{len(list(tmp_path.iterdir()))}.mcap"
        trial = Run(
            walker,
            "walker",
            RunConfig(**config),
            log,
            script,
            lockstep=True,
            others=dict(others),
            drivers=Drivers(listen=True),
        )
        with ThreadPoolExecutor() as threads:
            finished = threads.submit(client)
            outcome = trial.execute()
            finished.result()
        return outcome

    return run


def documented_square():
    return re.search(r"```python\n(.*?)```", (ROOT / "docs/drive-from-code.md").read_text(), re.S)[
        1
    ]


def test_the_documented_square_closes(run):
    source = documented_square()
    assert len(source.splitlines()) <= 10
    outcome = run(lambda robot: exec(source.replace("connect()", "robot"), {"robot": robot}))
    assert outcome.passed
    trial = read_log(outcome.summary["log"])
    path = trial.truth["position"][:, :2] - trial.truth["position"][0, :2]
    assert np.ptp(path, axis=0) == pytest.approx([1, 1], abs=0.5)
    assert np.hypot(*path[-1]) < 0.5


def test_a_program_that_only_polls_gets_there_the_same_way_each_time(run):
    ends = []

    def program(robot):
        robot.wait_for_control()
        while (state := robot.drive(0.4)).pose.x < 0.15:
            pass
        ends.append(state)

    run(program), run(program)
    assert ends[0] == ends[1] and ends[0].velocity.vx > 0.1 and ends[0].in_control


def test_a_program_is_told_the_slowest_speeds_and_the_robot_keeps_to_them(run):
    def program(robot):
        slowest = robot.slowest_speeds()
        assert len(slowest) == 6 and 0 < slowest["backward"] <= 0.1
        moved = robot.move(-slowest["backward"], seconds=3).pose.x
        assert moved == pytest.approx(-3 * slowest["backward"], abs=0.04)

    run(program)


def test_a_command_is_capped_and_expires_and_nonsense_counts_as_zero(run):
    def program(robot):
        assert robot.move(4.9, seconds=2).command.vx == pytest.approx(robot.fastest.vx, abs=0.01)
        robot.sleep(2)
        robot.drive(0.1)
        assert robot.sleep(0.4).command.vx == 0.1
        assert robot.sleep(0.09).command.vx < 0.1
        for nonsense in (math.nan, 1e9):
            robot.move(0.3, seconds=0.5)
            with pytest.raises(InputError, match="counts as zero"):
                robot.drive(0.3, nonsense)
            robot.drive(0.3)
            state = robot.sleep(0.4)
            assert state.command == (0, 0, 0) and state.faults == (Fault.PROGRAM_INVALID,)
            robot.sleep(0.2)

    assert run(program).passed


def test_a_stop_holds_against_another_program_until_one_resumes(run):
    def program(robot):
        robot.move(0.3, seconds=1)
        with ThreadPoolExecutor() as threads, connect() as other:
            moving = threads.submit(robot.move, 0.3, seconds=100)
            moving.add_done_callback(lambda _: robot.close())
            other.sleep(1)
            assert other.stop().mode in AT_REST
            with pytest.raises(SurefootError, match="walk was ended"):
                moving.result()
            other.drive(0.3)
            assert other.sleep(7).mode in AT_REST
            assert other.move(0.3, seconds=1).command.vx > 0.29

    assert run(program).passed


def test_a_thread_cannot_undo_the_stop_of_another_on_the_same_connection(run):
    def program(robot):
        robot.move(0.3, seconds=0.2)
        with ThreadPoolExecutor() as threads:
            threads.submit(robot.stop).result()
        with pytest.raises(SurefootError, match="`resume` goes on"):
            robot.move(0.3, seconds=1)
        assert robot.sleep(1).stopped

    assert run(program).passed


def test_a_program_that_leaves_takes_its_command_with_it(run):
    def program(robot):
        robot.wait_for_control()
        with connect() as watcher:
            assert robot.move(0.1, seconds=0.3).in_control  # though the watcher is silent
            robot.drive(0.1)
            robot.close()
            assert watcher.sleep(0.2).command.vx == 0

    assert run(program).passed


def test_beside_a_script_a_program_can_stop_the_robot_and_not_steer(run):
    def program(robot):
        assert robot.sleep(5).command.vx == 0.3
        with pytest.raises(InputError, match="cannot steer"):
            robot.drive(0.1)
        assert robot.stop().mode in AT_REST

    outcome = run(program, Script.constant((0.3, 0, 0), 60))
    assert outcome.passed and outcome.summary["walk_seconds"] < 3


def test_a_program_chooses_the_policy_once_it_drives(run, walker):
    def program(robot):
        assert robot.policies == ("walker", "twin")
        with pytest.raises(InputError, match="until programs drive"):
            robot.use_policy("twin")
        assert robot.wait_for_control().policy == "walker"
        with pytest.raises(InputError, match="walker, twin"):
            robot.use_policy("triplet")
        robot.use_policy("twin")
        assert robot.sleep(2).policy == "twin"

    assert run(program, others={"twin": walker}).passed


def test_the_emergency_stop_damps_and_ends_the_run(run):
    def program(robot):
        robot.move(0.3, seconds=0.5)
        assert robot.emergency_stop().mode == Mode.DAMPED
        with pytest.raises(RunEndedError):
            robot.sleep(60)

    assert run(program).summary["stop_reason"] == "operator_stop"


def test_a_safety_stop_is_raised_in_the_program_and_cannot_be_resumed(run):
    def program(robot):
        for _ in range(2):
            with pytest.raises(SurefootError, match="too hot"):
                robot.move(0.3, seconds=30)

    outcome = run(program, faults=[{"name": "motor-hot", "at": 0.5}])
    assert outcome.summary["stop_reason"] == "motor_hot"


def test_what_is_not_a_call_is_hung_up_on(run, address):
    def program(robot):
        assert address.stat().st_mode & 0o777 == 0o600
        call = json.dumps({"id": 1, "call": "state"}).encode() + b"\n"
        for junk in (b"\xff\n", b'{"id": 1, "call": "stand"}\n', call * 100, b"x" * 600_000):
            with socket.socket(socket.AF_UNIX) as raw:
                raw.connect(str(address))
                try:
                    raw.sendall(junk)
                    assert raw.recv(1) == b""
                except ConnectionError:
                    pass
        assert robot.wait_for_control().in_control

    assert run(program).passed
    assert not address.exists()


def test_a_dead_runs_socket_is_replaced_and_a_live_one_or_a_file_is_not(address):
    def listen_once():
        with Listener(None):
            pass

    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(address))
        other.listen()
        with pytest.raises(InputError, match="another run listens"):
            listen_once()
    listen_once()
    address.write_text("notes")
    with pytest.raises(InputError, match="no socket can be made"):
        listen_once()
    assert address.read_text() == "notes"


def test_connecting_to_nothing_says_what_to_start():
    with pytest.raises(SurefootError, match="surefoot run --listen"):
        connect(timeout=0)


def test_the_client_imports_only_the_standard_library():
    check = "import surefoot.client"
    subprocess.run([sys.executable, "-S", "-c", check], check=True, cwd=ROOT)


@pytest.mark.realtime
def test_in_real_time_a_busy_program_drives_and_the_log_replays(tmp_path):
    process = start("run", "--listen", "--json", "--log", tmp_path / "run.mcap", cwd=tmp_path)
    try:
        with connect(timeout=60) as robot:
            until = robot.wait_for_control(60).time + 2.5
            while (state := robot.drive(0.4)).time < until:
                pass
            assert state.pose.x > 0.3 and state.command.vx == 0.4
            robot.finish()
        status, summary = finish(process)
    finally:
        process.kill()
    assert (status, summary["log_dropped"]) == (0, 0)
    replayed = replay_log(tmp_path / "run.mcap")
    assert replayed.complete and max(replayed.largest.values()) == 0


@pytest.mark.realtime
def test_a_patrol_goes_on_through_a_shove_a_pause_and_an_obstacle_in_real_time(shared, tmp_path):
    (tmp_path / "yard.xml").write_text(
        '<mujoco><worldbody><geom type="plane" size="0 0 1"/>'
        '<geom type="box" pos="1.5 0 0.4" size="0.1 9 0.4"/></worldbody></mujoco>'
    )
    (tmp_path / "patrol.yaml").write_text(
        "sim: {scene: yard.xml, variation: field, seed: 1,\n"
        "  pushes: [{time: 4.2, force: [0, 280, 0]}]}"
    )
    policy, log = shared / "policies/history_two_outputs", tmp_path / "run.mcap"
    options = "--policy", policy, "--config", "patrol.yaml", "--log", log
    process = start("run", "--listen", "--json", *options, cwd=tmp_path)
    try:
        with connect(timeout=60) as robot, connect() as watcher, ThreadPoolExecutor() as threads:
            with pytest.raises(BlockedError):
                robot.move(0.5, seconds=30)
            at_wall = robot.state().pose
            back = threads.submit(robot.move, -0.4, seconds=2)
            watcher.sleep(0.8)
            paused = watcher.pause().pose
            assert math.dist(watcher.sleep(1).pose[:2], paused[:2]) < 0.05 and not back.done()
            watcher.resume()
            assert math.dist(back.result().pose[:2], at_wall[:2]) > 0.3
            robot.finish()
        status, summary = finish(process)
    finally:
        process.kill()
    assert (status, summary["ending"], summary["blocks"]) == (0, "finished", 1)
    assert summary["catches"] >= 1
    replayed = replay_log(log)
    assert replayed.complete and max(replayed.largest.values()) == 0
