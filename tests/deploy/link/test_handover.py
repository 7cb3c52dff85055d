"""The hand-over through the SDK's clients and servers, in real processes on loopback."""

import sys

import pytest

from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.handover import (
    release_stock_controller,
    require_silent_bus,
    restore_stock_controller,
)
from surefoot.errors import SurefootError
from tests.cli.command_line import alive
from tests.networks import ask, eventually, program

pytestmark = pytest.mark.realtime


@pytest.fixture
def go2(start, network):
    process = start(program("go2", network.domain, "--stock"))
    eventually(lambda: float(ask(process, "height()")) > 0.28)
    return process


@pytest.fixture
def link(network):
    with Link(network) as link:
        yield link


def test_a_standing_robot_is_laid_down_released_and_restored(network, go2, link, capfd):
    with pytest.raises(SurefootError, match="Another program is writing rt/lowcmd"):
        restore_stock_controller(network, "mcf")
    assert release_stock_controller(network) == "mcf"
    assert float(ask(go2, "height()")) < 0.15
    require_silent_bus(link)
    restore_stock_controller(network, "mcf")
    eventually(lambda: float(ask(go2, "height()")) > 0.28)
    assert capfd.readouterr() == ("", "")


def test_a_check_that_times_out_is_not_a_release(network, go2):
    ask(go2, "stock.inject('mute')")
    with pytest.raises(SurefootError, match="code 3104, timed out"):
        release_stock_controller(network)
    assert float(ask(go2, "height()")) > 0.28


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
