"""A real robot's run and its hand-over, on a rehearsal's robot. tests/manual has the rest."""

import signal
from contextlib import closing

import pytest

from surefoot.deploy.gate.admission import Clearance
from surefoot.deploy.link.network import Network
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import InputError, SurefootError
from surefoot.report.story import setting
from surefoot.safety.modes import Mode
from surefoot.sim2real.rehearsal import RehearsalRobot, SimulatedOperator, rehearsal_network
from surefoot.sim2real.replaying import replay_log
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.running import Run
from surefoot.sim2real.stock_controller import StockFault
from surefoot.trials.reader import read_log
from tests.cli import command_line


def test_a_rehearsal_has_a_real_robots_rules_and_no_way_to_one(tmp_path):
    with rehearsal_network() as network:
        assert network.target == Target.REAL
        assert network.config == Network.loopback(network.domain).config
        assert network.records.is_dir() and network.records != Network(0, "eth0").records
    assert not network.records.exists()
    for real in (0, None), (0, "eth0"), (7, "eth0"):
        with pytest.raises(InputError, match="stays on loopback"):
            Network(*real, rehearsal=tmp_path)
    with pytest.raises(InputError, match="stays on loopback"):
        RehearsalRobot(Network(0, "absent0"), RunConfig().sim)


def test_a_rehearsal_without_a_pass_is_refused_before_it_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Run `surefoot preflight --policy default"):
        command_line.invoke("rehearse")


@pytest.fixture
def rehearsed(walker, tmp_path):
    """A run that has not begun, and its robot."""
    config, script = RunConfig(controller="policy"), Script.constant((0, 0, 0), 10)
    with rehearsal_network() as network, closing(RehearsalRobot(network, config.sim)) as robot:
        run = Run(walker, "walker", config, tmp_path / "run.mcap", script, network=network)
        run.clearance, run.quiet = Clearance(skip=True), True
        yield run, robot


@pytest.mark.realtime
def test_a_stock_controller_that_returns_stops_the_run(rehearsed):
    run, robot = rehearsed
    operator = SimulatedOperator(robot, run.config)
    operator.ready_for(run.mission)

    def look(now, tick, latch):
        operator.look(now, tick, latch)
        if tick and tick.mode == Mode.STANDING and not injected:
            injected.append(robot.stock.inject(StockFault.RETURNS))

    run.onlooker, injected = look, []
    outcome = run.execute()
    assert outcome.summary["stop_reason"] == "second_writer" and not outcome.passed
    assert "a simulated Go2, in a rehearsal" in setting(read_log(run.log).header)
    assert max(replay_log(run.log).largest.values()) == 0


@pytest.mark.realtime
def test_a_run_is_refused_if_the_stock_controller_only_says_it_is_released(rehearsed):
    run, robot = rehearsed
    robot.stock.inject(StockFault.KEEPS_WRITING)
    with pytest.raises(SurefootError, match="Another program is writing rt/lowcmd"):
        run.execute()


@pytest.mark.realtime
def test_ctrl_c_during_the_hand_over_says_that_the_stock_controller_runs_on(tmp_path):
    options = "--skip-bringup", "--skip-preflight", "--controller", "policy", "--log", "run.mcap"
    with command_line.start("rehearse", *options, cwd=tmp_path) as process:
        assert any("Taking over" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "is still running" in process.stderr.read()
    assert process.returncode == 1 and not (tmp_path / "run.mcap").exists()
