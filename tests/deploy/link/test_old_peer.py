"""Against Unitree's SDK on Cyclone DDS 0.10.2, the robot's version."""

import json
import signal
import subprocess

import numpy as np
import pytest

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link
from surefoot.deploy.link.handover import release_stock_controller, restore_stock_controller
from surefoot.deploy.link.listening import wait_for_state
from surefoot.go2.command import encode_command, position_command
from tests.networks import SUREFOOT, ask, eventually, program

pytestmark = pytest.mark.realtime


def test_the_unmodified_sdk_stands_the_virtual_go2_up(start, network, old_sdk):
    start([*SUREFOOT, "sim", "--domain", str(network.domain)])
    with Link(network) as link:
        wait_for_state(link, link.reader(LOWSTATE_TOPIC), 60)
    command = [*old_sdk, "stand", str(network.domain), "lo"]
    client = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    report = json.loads(client.stdout)
    assert report["error"] < 0.2  # rad; the knees start 1.35 away
    assert min(report["foot_force"]) > 10
    assert report["crc_agrees"]


def test_an_old_peer_is_handed_over_obeys_commands_and_survives(start, network, old_sdk):
    peer = start([*old_sdk, "robot", str(network.domain), "lo"])
    with Link(network) as link:
        states, commands = link.reader(LOWSTATE_TOPIC), link.writer(LOWCMD_TOPIC)
        wait_for_state(link, states, 30)
        assert release_stock_controller(network) == "ai"
        assert (states.matched, commands.matched) == (1, 1)
        for q in np.random.default_rng(0).uniform(-1, 1, (5, 12)).astype(np.float32):
            commands.write(encode_command(position_command(q, 20.0, 1.0)))
            eventually(lambda: np.array_equal(wait_for_state(link, states).q, q))  # noqa: B023
        restore_stock_controller(network, "ai")
        states.take()
        wait_for_state(link, states)
    assert peer.poll() is None


def test_the_hash_check_is_what_keeps_an_old_peer_alive(start, network, old_sdk):
    peer = start(
        ["sh", "-c", 'ulimit -c 0; exec "$@"', "-", *old_sdk, "robot", str(network.domain), "lo"]
    )
    careless = start(program("endpoint", network.domain))
    ask(careless, "(kept := stock_sdk_reader())")
    assert peer.wait(30) == -signal.SIGSEGV
