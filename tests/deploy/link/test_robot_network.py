"""`Network.robot` on domain 0, between hosts that are network namespaces of the test's own."""

import os
import subprocess

import pytest

from tests.networks import SUREFOOT, Host, ask, eventually, program

pytestmark = pytest.mark.realtime

ON_ETH0 = """<CycloneDDS><Domain><General><Interfaces><NetworkInterface name="eth0"/></Interfaces>
</General><Discovery><Peers><Peer address="192.168.123.161"/></Peers></Discovery></Domain>
</CycloneDDS>"""


@pytest.fixture
def endpoint(start):
    def endpoint(host, where, **options):
        process = start([*host.enter, *program("endpoint", where)], **options)
        assert ask(process, "'joined'") == "joined"
        return process

    return endpoint


@pytest.fixture
def wifi(start, computer):
    """Another network, on wlan0, that holds the computer's default route."""
    host = Host(start, computer)
    computer.cable("wlan0", "10.0.0.2", host, "10.0.0.1")
    computer.ip("route add default via 10.0.0.1")
    return host


def test_loopback_sends_nothing_out_whatever_the_environment_says(computer, robot, endpoint):
    environment = {**os.environ, "CYCLONEDDS_URI": ON_ETH0}
    first, second = (endpoint(computer, 7, env=environment) for _ in range(2))
    eventually(
        lambda: ask(first, "writer.write(COMMAND)") and ask(second, "reader.take()") != "None"
    )
    assert computer.packets_sent("eth0") == 0


def test_an_old_robot_is_heard_on_the_named_interface_and_wifi_is_left_alone(
    start, computer, wifi, robot, endpoint, old_sdk
):
    peer = start([*robot.enter, *old_sdk, "robot", "0", "eth0"])
    assert ask(endpoint(computer, "eth0"), "hear_state(30)") == "heard"
    assert computer.packets_sent("wlan0") == 0
    assert peer.poll() is None


def test_a_wrong_interface_no_peer_and_no_data_are_told_apart(computer, robot, wifi, endpoint):
    wrong = ask(endpoint(computer, "wlan0"), "hear_state(0.1)")
    assert wrong.startswith("Wrong interface")
    assert "Use --robot eth0" in wrong
    listener = endpoint(computer, "eth0")
    assert ask(listener, "hear_state(0.1)").startswith("No peer: nothing answers on eth0")
    peer = endpoint(robot, "eth0")
    eventually(lambda: ask(listener, "hear_state(0.1)").startswith("No data: DDS programs answer"))
    ask(peer, "(kept := offer_state())")
    eventually(
        lambda: ask(listener, "hear_state(0.1)").startswith("No data: rt/lowstate is offered")
    )


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("eth1", "link show", "'eth1' is not an interface that a robot can be on"),
        ("eth0", "link set eth0 down", "'eth0' is not connected"),
        ("eth0", "address flush eth0", "'eth0' has no IPv4 address"),
    ],
)
def test_an_unusable_interface_is_refused_with_a_list(computer, robot, wifi, name, change, message):
    computer.ip(change)
    result = computer.run([*SUREFOOT, "doctor", "--robot", name])
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "wlan0 (10.0.0.2)" in result.stderr


def test_a_lost_robot_neither_blocks_a_write_nor_prints_and_is_found_again(
    computer, robot, endpoint
):
    ours, theirs = endpoint(computer, "eth0", stderr=subprocess.PIPE), endpoint(robot, "eth0")
    eventually(lambda: ask(ours, "writer.matched") == "1")
    robot.ip("address flush eth0")  # switched off behind a switch: nothing answers ARP
    # As much as the kernel would hold for two vanished hosts, less a margin.
    computer.run(
        ["sh", "-c", "echo 400000 > /proc/sys/net/ipv4/neigh/eth0/unres_qlen_bytes"], check=True
    )
    # A full socket would block in every round; a lock held by one of DDS's threads only rarely.
    sleeps = []
    for _ in range(5):
        computer.ip("neighbour flush all")
        sleeps.append(ask(ours, "sleeps_in_writes(1000)"))
    assert "0" in sleeps
    computer.ip("link set eth0 down")
    ask(ours, "sleeps_in_writes(10)")
    computer.ip("link set eth0 up")
    robot.ip("address add 192.168.123.161/24 dev eth0")
    ask(theirs, "reader.take()")
    eventually(
        lambda: ask(ours, "writer.write(COMMAND)") and ask(theirs, "reader.take()") != "None"
    )
    assert ours.communicate()[1] == ""
