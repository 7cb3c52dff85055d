"""Where DDS traffic may go: loopback, or one named interface with the robot behind it."""

import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from importlib.metadata import version
from pathlib import Path

import platformdirs

from surefoot.deploy.link.interfaces import ROBOT_SUBNET, interfaces
from surefoot.deploy.target import Target
from surefoot.errors import InputError, SurefootError

ROBOT_DOMAIN = 0
MAX_DOMAIN = 232  # the last whose UDP ports exist
# Above the small numbers that people type, and with ports below Linux's ephemeral range.
_AUTOMATIC_DOMAINS = range(50, 101)
_MAX_PARTICIPANTS = 20  # processes on one loopback domain
_PORTS_PER_DOMAIN = 250

# Announcing every second finds the robot again soon after a cable is plugged back in.
# Packets to a host that has vanished wait in the kernel, charged to the send buffer. Were that
# to fill, a write would block for the three seconds that address resolution takes to give up.
_ROBOT_CONFIG = """<CycloneDDS><Domain id="any">
<General><Interfaces><NetworkInterface name="{interface}"/></Interfaces></General>
<Discovery><SPDPInterval>1 s</SPDPInterval></Discovery>
<Internal><SocketSendBufferSize min="default" max="4 MiB"/></Internal>
</Domain></CycloneDDS>"""


def has_cyclone_0_10() -> bool:
    """The robot's bundle has that series, and other installs have 11."""
    return version("cyclonedds").startswith("0.10.")


def loopback_config(participants: int, persistent: bool = False) -> str:
    """Without multicast, peers find each other by trying the well-known port of each index.

    Cyclone 11 gives that up after 30 s. If `persistent`, it tries every second, for ever.
    """
    interval = "<SPDPInterval>1 s</SPDPInterval>" * persistent
    prune = ' PruneDelay="inf"' * (persistent and not has_cyclone_0_10())
    return f"""<CycloneDDS><Domain id="any">
<General>
  <Interfaces><NetworkInterface address="127.0.0.1" multicast="false"/></Interfaces>
  <AllowMulticast>false</AllowMulticast>
</General>
<Discovery>
  <ParticipantIndex>auto</ParticipantIndex>
  <MaxAutoParticipantIndex>{participants - 1}</MaxAutoParticipantIndex>{interval}
  <Peers><Peer address="127.0.0.1"{prune}/></Peers>
</Discovery>
</Domain></CycloneDDS>"""


@dataclass(frozen=True)
class Network:
    """A DDS domain and where it may reach. Make one with `loopback` or `robot`."""

    domain: int
    interface: str | None = None  # None is loopback
    # Given this scratch folder, the virtual robot on a loopback domain is treated as a real one.
    rehearsal: Path | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.rehearsal and (self.interface is not None or self.domain == ROBOT_DOMAIN):
            raise InputError("A rehearsal stays on loopback, and off the real robot's domain.")

    @classmethod
    def loopback(cls, domain: int) -> "Network":
        if not ROBOT_DOMAIN < domain <= MAX_DOMAIN:
            raise InputError(
                f"DDS domain {domain} cannot hold a virtual robot: choose 1 to {MAX_DOMAIN}. "
                f"Domain {ROBOT_DOMAIN} is the real robot's, reached with --robot INTERFACE."
            )
        return cls(domain)

    @classmethod
    def robot(cls, interface: str) -> "Network":
        known = interfaces()
        chosen = known.get(interface)
        if chosen is None:
            problem = "is not an interface that a robot can be on. Name the one cabled to it"
        elif not chosen.connected:
            problem = "is not connected. Plug in the cable and switch the robot on"
        elif chosen.address is None:
            problem = f"has no IPv4 address. Give it one in {ROBOT_SUBNET}, such as .99"
        else:
            return cls(ROBOT_DOMAIN, interface)
        listed = ", ".join(map(str, known.values())) or "none but loopback"
        raise InputError(f"--robot: {interface!r} {problem}. Interfaces here: {listed}.")

    @classmethod
    def of_key(cls, key: str) -> "Network":
        """The inverse of `key`. Its interface may be gone."""
        domain, _, interface = key.partition("@")
        return cls(int(domain), interface or None)

    @property
    def key(self) -> str:
        """A name for files and sockets."""
        return f"{self.domain}@{self.interface or ''}"

    @property
    def target(self) -> Target:
        """What a run that joins this network drives."""
        return Target.ATTACHED if self.interface is None and not self.rehearsal else Target.REAL

    @property
    def records(self) -> Path:
        """Where profiles and catchers' proofs are kept. No real robot reads a rehearsal's."""
        return self.rehearsal or platformdirs.user_state_path("surefoot")

    @property
    def config(self) -> str:
        """Cyclone DDS's whole configuration. Given this, it does not read CYCLONEDDS_URI."""
        if self.interface is None:
            return loopback_config(_MAX_PARTICIPANTS)
        return _ROBOT_CONFIG.format(interface=escape(self.interface))

    def __str__(self) -> str:
        return self.interface or f"loopback domain {self.domain}"


@contextmanager
def free_domain() -> Iterator[int]:
    """Reserve a loopback domain that no process is using."""
    for domain in random.SystemRandom().sample(_AUTOMATIC_DOMAINS, len(_AUTOMATIC_DOMAINS)):
        first_port = 7400 + _PORTS_PER_DOMAIN * domain  # the RTPS port mapping
        try:
            # Holding a port that DDS leaves alone is a lock that ends with this process.
            reservation = _bind(first_port + _PORTS_PER_DOMAIN - 1)
        except OSError:
            continue
        with reservation:
            try:
                for index in range(_MAX_PARTICIPANTS):
                    _bind(first_port + 10 + 2 * index).close()
            except OSError:
                continue
            yield domain
            return
    raise SurefootError("Every loopback DDS domain is in use. End some simulated runs.")


def _bind(port: int) -> socket.socket:
    held = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        held.bind(("127.0.0.1", port))
    except OSError:
        held.close()
        raise
    return held
