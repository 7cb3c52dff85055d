"""A stand-in for a navigation node, on loopback: it sends cmd_vel and hears every sensor."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from surefoot.deploy.link.network import free_domain
from surefoot.deploy.ros import messages
from surefoot.deploy.ros.node import Node
from surefoot.deploy.ros.settings import RosSettings

PERIOD = 0.05  # s
TOPICS = {
    "odom": messages.Odometry,
    "tf": messages.TFMessage,
    "imu": messages.Imu,
    "joint_states": messages.JointState,
    "diagnostics": messages.DiagnosticArray,
}


@contextmanager
def ros_peer(velocity) -> Iterator[tuple[int, Counter]]:
    """Yields its domain, and the messages heard so far. `velocity()` gives vx, vy and wz."""
    heard, done = Counter(), threading.Event()

    def spin(node: Node) -> None:
        commands = node.publisher("cmd_vel", messages.Twist)
        topics = {name: node.subscription(name, kind, depth=100) for name, kind in TOPICS.items()}
        tick = 0
        while not done.wait(PERIOD):
            vx, vy, wz = velocity()
            linear, angular = messages.Vector3(vx, vy, 0.0), messages.Vector3(0.0, 0.0, wz)
            commands.publish(messages.Twist(linear, angular).serialize())
            if (tick := tick + 1) % 20 == 0:
                heard.update({name: topic.take()[1] for name, topic in topics.items()})

    with free_domain() as domain, Node(RosSettings(domain=domain)) as node:
        (thread := threading.Thread(target=spin, args=(node,))).start()
        try:
            yield domain, heard
        finally:
            done.set()
            thread.join()
