"""Either end of `cmd_vel` on a ROS 2 domain: `cmd_vel_ends send|take DOMAIN`.

Each type is sent until it is answered. The taker prints them, and ends once it has unsubscribed.
"""

import sys
import time

from surefoot.deploy.ros.messages import Empty, Header, Time, Twist, TwistStamped, Vector3
from surefoot.deploy.ros.node import Node
from surefoot.deploy.ros.settings import RosSettings

AHEAD = Twist(Vector3(0.4, 0.0, 0.0), Vector3(0.0, 0.0, 0.0))


def send(settings):
    for message in AHEAD, TwistStamped(Header(Time(0, 0), ""), AHEAD):
        with Node(settings) as node:
            publisher = node.publisher("cmd_vel", type(message))
            node.subscription(f"took_{type(message).__name__}", Empty)
            while not node.wait(0.02):
                publisher.publish(message.serialize())


def take(settings):
    with Node(settings) as node:
        kinds, speeds = (Twist, TwistStamped), {}
        answers = {kind: node.publisher(f"took_{kind.__name__}", Empty) for kind in kinds}
        velocities = node.subscription_to_any("cmd_vel", kinds, depth=1)
        while (taken := velocities.take()) or len(speeds) < len(kinds):
            for message in (message for message, count in taken if count):
                speeds[type(message).__name__] = getattr(message, "twist", message).linear.x
                answers[type(message)].publish(Empty(0).serialize())
            time.sleep(0.01)
        print(speeds)


{"send": send, "take": take}[sys.argv[1]](RosSettings(domain=int(sys.argv[2])))
