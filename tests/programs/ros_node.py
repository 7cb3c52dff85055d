"""A stock rclpy node that evaluates each line of its input, and prints the result as JSON.

It runs in .venv-ros, with ROS's default settings, and imports nothing of Surefoot.
"""

import json
import math  # noqa: F401
import sys
import time
from collections import defaultdict
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray  # noqa: F401
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry  # noqa: F401
from rclpy.duration import Duration
from rclpy.qos import (
    DurabilityPolicy,
    HistoryPolicy,
    LivelinessPolicy,
    QoSProfile,
    ReliabilityPolicy,
    qos_profile_sensor_data,  # noqa: F401
)
from sensor_msgs.msg import Imu, JointState  # noqa: F401
from std_msgs.msg import Empty, Float32MultiArray, String  # noqa: F401

rclpy.init()
node = rclpy.create_node("peer", namespace="".join(sys.argv[1:]))
heard, publishers = defaultdict(list), {}
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # as RViz asks


def plain(value):
    if hasattr(value, "get_fields_and_field_types"):
        return {name: getattr(value, name) for name in value.get_fields_and_field_types()}
    return [item if isinstance(item, int) else float(item) for item in value]


def spin(seconds=60.0, until=lambda: False):
    deadline = time.monotonic() + seconds
    while not until() and (left := deadline - time.monotonic()) > 0:
        rclpy.spin_once(node, timeout_sec=min(left, 0.05))
    return bool(until())


def subscribe(kind, topic, qos=10):
    node.create_subscription(kind, topic, heard[topic].append, qos)
    return spin(until=lambda: heard[topic])


def status():
    return {pair.key: pair.value for pair in heard["diagnostics"][-1].status[0].values}


def publisher(kind, topic):
    if topic not in publishers:
        publishers[topic] = node.create_publisher(kind, topic, 10)
    return publishers[topic]


def send(topic, message, until):
    """Repeats it, since the first messages of a new publisher are lost."""
    for _ in range(200):
        publisher(type(message), topic).publish(message)
        if spin(0.1, until):
            return True
    return False


def finish():
    return send("surefoot/finish", Empty(), lambda: status()["in_control"] == "false")


def get_going(stamped=False):
    """Drive until the robot does."""
    for _ in range(40):
        drive(0.4, 0, 0.5, stamped=stamped)
        if heard["odom"][-1].twist.twist.linear.x > 0.2:
            return True
    return False


def drive(vx, wz, seconds, rate=20, stamped=False):
    """Returns the rate that it reached."""
    message = TwistStamped() if stamped else Twist()
    twist = message.twist if stamped else message
    twist.linear.x, twist.angular.z = float(vx), float(wz)
    out, sent = publisher(type(message), "cmd_vel"), 0
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < seconds:
        if sent <= elapsed * rate:
            out.publish(message)
            sent += 1
        else:
            spin(sent / rate - elapsed) if rate <= 100 else time.sleep(0.001)
    return sent / seconds


def publish_with_every_policy(topic):
    second = Duration(seconds=1)
    qos = QoSProfile(
        history=HistoryPolicy.KEEP_ALL,
        reliability=ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL,
        lifespan=second,
        deadline=second,
        liveliness=LivelinessPolicy.MANUAL_BY_TOPIC,
        liveliness_lease_duration=second,
    )
    publishers[topic] = node.create_publisher(Twist, topic, qos)


def types_of(topic):
    """`ros2 bag record` asks the same, and skips a topic that has several."""
    return dict(node.get_topic_names_and_types()).get(topic, [])


def announced(topic):
    """Each remote endpoint's type, and whether its hash is that of the installed definition."""
    found = {}
    ends = node.get_publishers_info_by_topic(topic) + node.get_subscriptions_info_by_topic(topic)
    for end in ends:
        definition = Path(sys.prefix, "share", f"{end.topic_type}.json")
        if end.node_name != "peer" and definition.exists():
            expected = json.loads(definition.read_text())["type_hashes"][0]["hash_string"]
            found[end.topic_type] = str(end.topic_type_hash) == expected
    return found


for line in sys.stdin:
    print(json.dumps(eval(line), default=plain), flush=True)
