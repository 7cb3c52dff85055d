"""The hand-over through the SDK's clients and servers, in real processes on loopback."""

import sys
from contextlib import closing

import pytest

from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.handover import (
    release_stock_controller,
    require_silent_bus,
    restore_stock_controller,
)
from surefoot.errors import SurefootError
from surefoot.sim2real.rehearsal import RehearsalRobot
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.stock_controller import StockFault
from tests.cli.command_line import alive
from tests.networks import eventually

pytestmark = pytest.mark.realtime


@pytest.fixture
def go2(network):
    with closing(RehearsalRobot(network, SimConfig())) as robot:
        yield robot


def height(go2):
    return go2.truth().position[2]


@pytest.fixture
def link(network):
    with Link(network) as link:
        yield link


def test_a_standing_robot_is_laid_down_released_and_restored(network, go2, link, capfd):
    with pytest.raises(SurefootError, match="Another program is writing rt/lowcmd"):
        restore_stock_controller(network, "mcf")
    assert release_stock_controller(network) == "mcf"
    assert height(go2) < 0.15
    require_silent_bus(link)
    restore_stock_controller(network, "mcf")
    eventually(lambda: height(go2) > 0.28)
    assert capfd.readouterr() == ("", "")


def test_a_check_that_times_out_is_not_a_release(network, go2):
    go2.stock.inject(StockFault.MUTE)
    with pytest.raises(SurefootError, match="code 3104, timed out"):
        release_stock_controller(network)
    assert height(go2) > 0.28


def test_an_empty_network_is_not_a_silent_bus(link):
    with pytest.raises(SurefootError, match="No peer"):
        require_silent_bus(link)


def test_a_helper_ends_when_its_parent_is_killed(start, network, link):
    code = (
        "from surefoot.sim2real.stock_controller import *\n"
        f"stock = StockController({network!r}); print(stock._child.process.pid, flush=True)\n"
        "input()"
    )
    parent = start([sys.executable, "-c", code])
    helper = int(parent.stdout.readline())
    eventually(lambda: link.peers)
    parent.kill()
    eventually(lambda: not alive(helper))
