"""The standard ROS 2 messages that the bridge uses, as DDS types.

Every 8-bit field is a `byte`: a `uint8` can crash a peer on Cyclone DDS 0.10.2, such as the robot.
"""

from typing import Any

from cyclonedds.idl import annotations, make_idl_struct
from cyclonedds.idl.types import array, float32, float64, int32, sequence, uint32

from surefoot.deploy.link.types import byte


def _message(path: str, /, **fields: Any) -> Any:
    package, name = path.split("/")
    idl_type = make_idl_struct(f"{name}_", f"{package}.msg.dds_.{name}_", fields)
    return annotations.final(annotations.autoid("sequential")(idl_type))


_XYZ = dict.fromkeys("xyz", float64)

Time = _message("builtin_interfaces/Time", sec=int32, nanosec=uint32)
Header = _message("std_msgs/Header", stamp=Time, frame_id=str)
Empty = _message("std_msgs/Empty", structure_needs_at_least_one_member=byte)
String = _message("std_msgs/String", data=str)
_Dimension = _message("std_msgs/MultiArrayDimension", label=str, size=uint32, stride=uint32)
_Layout = _message("std_msgs/MultiArrayLayout", dim=sequence[_Dimension], data_offset=uint32)
Float32MultiArray = _message("std_msgs/Float32MultiArray", layout=_Layout, data=sequence[float32])

Vector3 = _message("geometry_msgs/Vector3", **_XYZ)
_Point = _message("geometry_msgs/Point", **_XYZ)
_Quaternion = _message("geometry_msgs/Quaternion", **_XYZ, w=float64)
_Pose = _message("geometry_msgs/Pose", position=_Point, orientation=_Quaternion)
Twist = _message("geometry_msgs/Twist", linear=Vector3, angular=Vector3)
TwistStamped = _message("geometry_msgs/TwistStamped", header=Header, twist=Twist)
_Transform = _message("geometry_msgs/Transform", translation=Vector3, rotation=_Quaternion)
TransformStamped = _message(
    "geometry_msgs/TransformStamped", header=Header, child_frame_id=str, transform=_Transform
)
TFMessage = _message("tf2_msgs/TFMessage", transforms=sequence[TransformStamped])

Odometry = _message(
    "nav_msgs/Odometry",
    header=Header,
    child_frame_id=str,
    pose=_message("geometry_msgs/PoseWithCovariance", pose=_Pose, covariance=array[float64, 36]),
    twist=_message("geometry_msgs/TwistWithCovariance", twist=Twist, covariance=array[float64, 36]),
)
Imu = _message(
    "sensor_msgs/Imu",
    header=Header,
    orientation=_Quaternion,
    orientation_covariance=array[float64, 9],
    angular_velocity=Vector3,
    angular_velocity_covariance=array[float64, 9],
    linear_acceleration=Vector3,
    linear_acceleration_covariance=array[float64, 9],
)
JointState = _message(
    "sensor_msgs/JointState",
    header=Header,
    name=sequence[str],
    **dict.fromkeys(("position", "velocity", "effort"), sequence[float64]),
)
_Status = _message(
    "diagnostic_msgs/DiagnosticStatus",
    level=byte,
    name=str,
    message=str,
    hardware_id=str,
    values=sequence[_message("diagnostic_msgs/KeyValue", key=str, value=str)],
)
DiagnosticArray = _message(
    "diagnostic_msgs/DiagnosticArray", header=Header, status=sequence[_Status]
)

# REP 2011's hash of each definition. From Iron on, nodes warn of an endpoint that has none.
TYPE_HASHES = {
    Empty: "20b625256f32d5dbc0d04fee44f43c41e51c70d3502f84b4a08e7a9c26a96312",
    String: "df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18",
    Float32MultiArray: "0599f6f85b4bfca379873a0b4375a0aca022156bd2d7021275d116ed1fa8bfe0",
    Twist: "9c45bf16fe0983d80e3cfe750d6835843d265a9a6c46bd2e609fcddde6fb8d2a",
    TwistStamped: "5f0fcd4f81d5d06ad9b4c4c63e3ea51b82d6ae4d0558f1d475229b1121db6f64",
    TFMessage: "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
    Odometry: "3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0",
    Imu: "7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b",
    JointState: "a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e",
    DiagnosticArray: "5a8a36efb05fb25070fa0fb3810290c0e6cd4862b54a8fb975a1ee8dc55a333e",
}
