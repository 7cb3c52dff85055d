"""Networks and processes for tests that use DDS. Import the fixtures into a conftest."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from surefoot.deploy.link.network import Network, free_domain

ROOT = Path(__file__).resolve().parents[1]
SUREFOOT = [sys.executable, "-m", "surefoot"]


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def eventually(condition, timeout_s=20.0):
    """The first truthy value of `condition`. The limit is far above any normal wait."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def program(name, *arguments):
    """The command for one of tests/programs."""
    return [sys.executable, "-m", f"tests.programs.{name}", *map(str, arguments)]


def tell(process, line):
    print(line, file=process.stdin, flush=True)


def ask(process, line):
    tell(process, line)
    return process.stdout.readline().strip()


@pytest.fixture
def network():
    with free_domain() as domain:
        yield Network.loopback(domain)


@pytest.fixture
def start():
    """Starts processes with text pipes, and ends them after the test."""
    with ExitStack() as stack:

        def start(command, **options):
            options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT} | options
            process = stack.enter_context(subprocess.Popen(command, text=True, **options))
            stack.callback(process.kill)
            return process

        yield start


class Host:
    """A network namespace: a computer whose only cables are those that a test plugs in."""

    def __init__(self, start, beside=None):
        # Without root, hosts must share a user namespace for a cable to join them.
        as_user = os.geteuid() != 0
        unshare = ["unshare", "--net", *["--map-root-user"] * (as_user and not beside)]
        holder = start([*(beside.enter if beside else []), *unshare, "sh", "-c", "echo in; read _"])
        if not holder.stdout.readline():
            unavailable("network namespaces are not permitted here")
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net"]
        self.enter += ["--user", "--preserve-credentials"] * as_user
        self.enter += ["env", "SUREFOOT_TEST_HOST=1"]
        self.ip("link set lo up")

    def run(self, command, **options):
        options = {"cwd": ROOT, "timeout": 120, "stdin": subprocess.DEVNULL} | options
        return subprocess.run([*self.enter, *command], capture_output=True, text=True, **options)

    def ip(self, arguments):
        return self.run(["ip", *arguments.split()], check=True).stdout

    def packets_sent(self, interface):
        return json.loads(self.ip(f"-s -j link show {interface}"))[0]["stats64"]["tx"]["packets"]

    def cable(self, name, address, other, other_address):
        """Join interface `name` here to eth0 of `other`."""
        self.ip(f"link add {name} type veth peer name eth0 netns {other.pid}")
        ends = ((self, name, address), (other, "eth0", other_address))
        for host, interface, own in ends:
            host.ip(f"link set {interface} addrgenmode none")  # no IPv6 chatter
            host.ip(f"address add {own}/24 dev {interface}")
            host.ip(f"link set {interface} up")
        for host, interface, _ in ends:
            eventually(lambda: "state UP" in host.ip(f"link show {interface}"))  # noqa: B023


@pytest.fixture
def old_sdk():
    """The command for tests/programs/old_sdk.py, on the robot's version of Cyclone DDS."""
    if not (ROOT / ".venv-peer/ready").exists():
        unavailable("there is no Cyclone DDS 0.10.2 peer: run `make peer`")
    return [ROOT / ".venv-peer/bin/python", "-I", ROOT / "tests/programs/old_sdk.py"]


@pytest.fixture
def computer(start):
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        unavailable("network namespaces need iproute2 and util-linux")
    return Host(start)


@pytest.fixture
def robot(start, computer):
    """A host at the Go2's address, cabled to eth0 of `computer`."""
    host = Host(start, computer)
    computer.cable("eth0", "192.168.123.99", host, "192.168.123.161")
    return host
