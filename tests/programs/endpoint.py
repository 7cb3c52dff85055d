"""A link in a process of its own: `endpoint DOMAIN|INTERFACE`, then one Python line at a time.

Each line's value is printed.
"""

import sys
import time

from cyclonedds.domain import DomainParticipant
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link
from surefoot.go2.command import encode_command, position_command
from tests.programs.where import network_named

link = Link(network_named(sys.argv[1]))
writer, reader = link.writer(LOWCMD_TOPIC), link.reader(LOWCMD_TOPIC)
COMMAND = encode_command(position_command(0.0, 0.0, 3.0))


def reliable_reader():
    """The robot's own may be one."""
    return DataReader(
        link._participant, link._topics[LOWCMD_TOPIC], Qos(Policy.Reliability.Reliable(0))
    )


def stock_sdk_reader():
    """What a plain `import unitree_sdk2py` announces on this version of cyclonedds."""
    from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowState_

    participant = DomainParticipant(link.network.domain)
    return DataReader(participant, Topic(participant, LOWSTATE_TOPIC, LowState_))


def offer_state():
    return link.writer(LOWSTATE_TOPIC)


def longest_write(count):
    longest = 0.0
    for _ in range(count):
        began = time.monotonic()
        writer.write(COMMAND)
        longest = max(longest, time.monotonic() - began)
    return longest


for line in sys.stdin:
    print(eval(line), flush=True)
