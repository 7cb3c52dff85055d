"""A link in a process of its own: `endpoint DOMAIN|INTERFACE`, then one Python line at a time.

Each line's value is printed.
"""

import resource
import sys

from cyclonedds.domain import DomainParticipant
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link
from surefoot.deploy.link.listening import wait_for_state
from surefoot.errors import SurefootError
from surefoot.go2.command import encode_command, position_command
from tests.programs.where import network_named

link = Link(network_named(sys.argv[1]))
writer, reader = link.writer(LOWCMD_TOPIC), link.reader(LOWCMD_TOPIC)
states = link.reader(LOWSTATE_TOPIC)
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


def hear_state(timeout_s):
    try:
        return wait_for_state(link, states, timeout_s) and "heard"
    except SurefootError as error:
        return error


def sleeps_in_writes(count):
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    for _ in range(count):
        writer.write(COMMAND)
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before


for line in sys.stdin:
    print(eval(line), flush=True)
