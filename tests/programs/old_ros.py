"""Cyclone DDS 0.10.2 on the bridge's topics, with the types of Unitree's SDK: `old_ros [IFACE]`.

It runs in .venv-peer. It drives ahead, and prints each odometry message's x.
With no interface it takes its configuration from CYCLONEDDS_URI, as `rmw_cyclonedds` does.
"""

import os
import sys
import time
from dataclasses import dataclass

from cyclonedds.idl import IdlStruct, types
from unitree_sdk2py.core import channel
from unitree_sdk2py.core.channel import (
    ChannelFactoryInitialize,
    ChannelPublisher,
    ChannelSubscriber,
)
from unitree_sdk2py.idl.geometry_msgs.msg.dds_ import Twist_, Vector3_
from unitree_sdk2py.idl.nav_msgs.msg.dds_ import Odometry_

channel.ChannelConfigAutoDetermine = os.environ.get("CYCLONEDDS_URI")
ChannelFactoryInitialize(0, *sys.argv[1:])
kept = []
# A peer fetches and validates our type where its own differs, and that is where it can crash.
for topic, name in {
    "tf": "tf2_msgs.msg.dds_.TFMessage_",
    "tf_static": "tf2_msgs.msg.dds_.TFMessage_",
    "imu": "sensor_msgs.msg.dds_.Imu_",
    "joint_states": "sensor_msgs.msg.dds_.JointState_",
    "diagnostics": "diagnostic_msgs.msg.dds_.DiagnosticArray_",
    "robot_description": "std_msgs.msg.dds_.String_",
    "surefoot/stop": "std_msgs.msg.dds_.Empty_",
    "surefoot/policy": "std_msgs.msg.dds_.String_",
}.items():

    @dataclass
    class Unlike(IdlStruct, typename=name):
        other: types.uint16

    kept += [ChannelSubscriber(f"rt/{topic}", Unlike), ChannelPublisher(f"rt/{topic}", Unlike)]
odometry, velocity = ChannelSubscriber("rt/odom", Odometry_), ChannelPublisher("rt/cmd_vel", Twist_)
for endpoint in (*kept, odometry, velocity):
    endpoint.Init()
for _ in range(1000):
    velocity.Write(Twist_(Vector3_(0.4, 0.0, 0.0), Vector3_(0.0, 0.0, 0.0)))
    print(odometry.Read(60).pose.pose.position.x, flush=True)
    time.sleep(0.05)
