"""`run --ros` against stock rclpy nodes. Each test has a network namespace to itself."""

import json
import os
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.sim2real.replaying import replay_log
from surefoot.trials import channels
from surefoot.trials.reader import read_log
from surefoot.trials.tables import latest
from tests.networks import ROOT, SUREFOOT, ask, tell, unavailable

pytestmark = pytest.mark.realtime


class Peer:
    def __init__(self, start, host, *namespace):
        if not (ROOT / ".venv-ros/ready").exists():
            unavailable("there is no rclpy: run `make test-ros`")
        node = [ROOT / ".venv-ros/bin/python", "-I", ROOT / "tests/programs/ros_node.py"]
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("ROS_", "RMW_"))}
        self.process = start([*host.enter, *node, *namespace], env=environment)

    def __call__(self, expression):
        return json.loads(ask(self.process, expression))

    def await_control(self):
        assert self("subscribe(DiagnosticArray, 'diagnostics')")
        assert self("spin(until=lambda: status()['in_control'] == 'true')")
        assert self("subscribe(Odometry, 'odom')")
        return self

    def now(self):
        return self("time.time()")


@pytest.fixture
def run(start, computer, tmp_path):
    def run(*options):
        options = "--ros", "0", "--log", tmp_path / "run.mcap", "--json", *options
        return start([*computer.enter, *SUREFOOT, "run", *options], stdin=subprocess.DEVNULL)

    return run


def ended(process):
    summary = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, summary["stop_reason"], summary["fell"]) == (0, None, False)
    return summary, read_log(summary["log"])


def seconds(message):
    stamp = message["header"]["stamp"]
    return stamp["sec"] + stamp["nanosec"] / 1e9


def vector(fields):
    return np.array([fields[axis] for axis in "wxyz" if axis in fields])


def during(table, trial, first, last):
    """The rows between two Unix times."""
    time = table["time"] + trial.header.started
    return table[(time >= first) & (time <= last)]


def assert_calm(trial, first, last):
    guard, truth = during(trial.guard, trial, first, last), during(trial.truth, trial, first, last)
    assert len(guard) and not guard["wanted"].any()
    assert set(guard["mode"]) == {Mode.WALKING}
    assert np.abs(truth["velocity"].mean(axis=0)).max() < 0.1


def test_a_stock_node_drives_and_reads_odometry_that_agrees_with_truth(start, computer, robot, run):
    process, peer = run(), Peer(start, computer).await_control()
    assert peer("subscribe(Imu, 'imu', qos_profile_sensor_data)")
    assert peer("subscribe(JointState, 'joint_states')")
    assert peer("get_going()")
    peer("drive(0.5, 0.3, 5)")
    peer("spin(1.5)")
    odometry, imu, joints = (peer(f"heard[{t!r}]") for t in ("odom", "imu", "joint_states"))
    for topic in ("odom", "imu", "joint_states", "diagnostics", "cmd_vel", "surefoot/stop"):
        types = peer(f"announced('/{topic}')")
        assert len(types) == 1 and all(types.values()), topic
    assert peer("send('surefoot/pause', Empty(), lambda: status()['paused'] == 'true')")
    assert peer("send('surefoot/resume', Empty(), lambda: status()['in_control'] == 'true')")
    assert peer("send('surefoot/stop', Empty(), lambda: status()['mode'] != 'walking')")
    assert peer("send('surefoot/resume', Empty(), lambda: status()['in_control'] == 'true')")
    assert peer("finish()")
    summary, trial = ended(process)

    times = np.array([seconds(message) for message in odometry]) - trial.header.started
    truth = trial.truth[latest(trial.truth["time"], times)]
    poses = [message["pose"]["pose"] for message in odometry]
    moved = np.array([vector(pose["position"]) for pose in poses]) - vector(poses[0]["position"])
    assert np.hypot(*moved[-1, :2]) > 1.5
    assert np.abs(moved - (truth["position"] - truth["position"][0])).max() < 0.1
    angles = roll_pitch_yaw(np.array([vector(pose["orientation"]) for pose in poses]))
    assert angles[-1, 2] > 0.8
    assert np.abs(angles - roll_pitch_yaw(truth["quaternion"])).mean() < 0.02
    twists = [message["twist"]["twist"] for message in odometry]
    assert np.abs([vector(t["linear"]) for t in twists] - truth["velocity"]).mean() < 0.05
    assert np.median(np.diff(times)) == pytest.approx(0.02, rel=0.2)
    last = odometry[-1]
    assert (last["header"]["frame_id"], last["child_frame_id"]) == ("odom", "base_link")
    assert (np.diag(np.reshape(last["pose"]["covariance"], (6, 6))) > 0).all()
    assert vector(imu[-1]["linear_acceleration"])[2] == pytest.approx(9.81, abs=3)
    assert joints[-1]["name"] == list(JOINT_NAMES)
    at = latest(trial.lowstate["time"], seconds(joints[-1]) - trial.header.started)
    assert joints[-1]["position"] == pytest.approx(
        trial.lowstate["motor_state"]["q"][at, :12], abs=0.2
    )
    assert max(replay_log(Path(summary["log"])).largest.values()) == 0


def test_cmd_vel_has_only_the_type_that_is_published_and_each_drives(start, computer, run):
    process, peer = run(), Peer(start, computer).await_control()
    recorder = Peer(start, computer).await_control()
    assert recorder("types_of('/cmd_vel')") == []
    for kind in "TwistStamped", "Twist", "TwistStamped":
        assert peer(f"get_going(stamped={kind == 'TwistStamped'})")
        assert recorder("types_of('/cmd_vel')") == [f"geometry_msgs/msg/{kind}"]
        peer("node.destroy_publisher(publishers.pop('cmd_vel'))")
        assert recorder("spin(until=lambda: not types_of('/cmd_vel'))")
        assert peer("spin(until=lambda: abs(heard['odom'][-1].twist.twist.linear.x) < 0.05)")
    peer("publish_with_every_policy('cmd_vel')")
    assert peer("get_going()")
    assert recorder("types_of('/cmd_vel')") == ["geometry_msgs/msg/Twist"]
    assert peer("finish()")
    assert not ended(process)[0]["faults"]


def test_a_named_robot_gives_a_late_viewer_its_model(start, computer, run):
    process = run("--ros-namespace", "/lab/rex", "--ros-frame", "base_link=base")
    peer = Peer(start, computer, "/lab/rex").await_control()
    assert peer("get_going()") and peer("subscribe(String, 'robot_description', LATCHED)")
    urdf = ElementTree.fromstring(peer("heard['robot_description'][0].data"))
    assert urdf.find("link").get("name") == peer("heard['odom'][-1].child_frame_id") == "base"
    topics = {name for name, _ in peer("node.get_topic_names_and_types()")}
    assert {name for name in topics if "/lab/rex/" not in name} <= {"/rosout", "/parameter_events"}
    assert {"/lab/rex/tf", "/lab/rex/tf_static"} < topics
    assert peer("finish()")
    summary, _ = ended(process)
    assert max(replay_log(Path(summary["log"])).largest.values()) == 0


def test_nonsense_a_flood_and_a_killed_node_each_end_in_a_calm_stand(start, computer, run):
    process, peer, spans = run(), Peer(start, computer).await_control(), {}
    other = Peer(start, computer).await_control()
    for fault, abuse in (
        (Fault.PROGRAM_INVALID, "math.nan, 0, 2"),
        (Fault.PROGRAM_INVALID, "1e9, 0, 2"),
        (Fault.PROGRAM_FLOOD, "0.5, 0, 2, 10_000"),
    ):
        assert other("get_going(stamped=True)") and peer("get_going()")
        began = peer.now()
        peer(f"drive({abuse})")
        spans[abuse] = fault, began, peer.now()
    assert peer("get_going()")
    killed = other.now()
    tell(peer.process, "drive(0.4, 0, 60)")
    peer.process.kill()
    other("spin(2.5)")
    assert other("finish()")
    summary, trial = ended(process)

    for fault, began, end in spans.values():
        assert during(trial.guard, trial, began - 0.3, began)["wanted"][:, 0].max() == 0.4
        assert (during(trial.guard, trial, began + 0.5, end)["faults"] >> fault & 1).all()
        assert_calm(trial, end - 0.6, end)
    assert_calm(trial, killed + 1.7, killed + 2.5)
    assert summary["policy_hz"] > 45 and summary["lowcmd_hz"] > 400 and not summary["log_dropped"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_the_bridge_dying_only_zeroes_the_command(start, computer, run, how):
    process, peer = run("--duration", "14"), Peer(start, computer).await_control()
    assert peer("get_going()")
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    [bridge] = (pid for pid in children if "bridge" in Path(f"/proc/{pid}/cmdline").read_text())
    os.kill(int(bridge), how)
    killed = peer.now()
    summary, trial = ended(process)
    assert trial.tables[channels.ROS]["wanted"][-1, 0] == 0.4
    assert_calm(trial, killed + 1.7, killed + 2.5)
    assert summary["faults"] == ["driver_lost"] and summary["walk_seconds"] > 13.9


def test_nothing_leaves_the_computer_or_gets_in_by_default(start, computer, robot, run):
    before, process = computer.packets_sent("eth0"), run("--duration", "4")
    stranger = Peer(start, robot)
    assert not stranger("spin(8, lambda: node.count_subscribers('surefoot/stop'))")
    listening = computer.run(["ss", "-Hlun"]).stdout.split("\n")
    ended(process)
    assert computer.packets_sent("eth0") == before
    addresses = [line.split()[3] for line in listening if ":74" in line]
    assert addresses and all("%lo:" in each or each.startswith("127.") for each in addresses)


def test_on_the_robots_network_its_dds_survives_and_another_host_drives(
    start, computer, robot, run, old_sdk
):
    old = start([*robot.enter, *old_sdk[:2], ROOT / "tests/programs/old_ros.py", "eth0"])
    process = run("--ros-interface", "eth0")
    peer = Peer(start, robot).await_control()
    assert any(float(line) > 0.7 for line in old.stdout if line[0] in "-0123456789")
    assert peer("finish()")
    ended(process)
    assert old.poll() is None


@pytest.mark.parametrize(("pinned", "options"), [("eth0", ["--ros-interface", "eth0"]), ("lo", [])])
def test_a_node_under_unitrees_set_up_drives_from_the_same_computer(
    start, computer, robot, run, old_sdk, monkeypatch, pinned, options
):
    """Its setup.sh holds Cyclone DDS 0.10 to the robot's port, and setup_local.sh to loopback."""
    interface = f'<NetworkInterface name="{pinned}" priority="default" multicast="default"/>'
    general = f"<General><Interfaces>{interface}</Interfaces></General>"
    monkeypatch.setenv("CYCLONEDDS_URI", f"<CycloneDDS><Domain>{general}</Domain></CycloneDDS>")
    process = run("--duration", "10", *options)
    node = start([*computer.enter, *old_sdk[:2], ROOT / "tests/programs/old_ros.py"])
    assert any(float(line) > 0.7 for line in node.stdout if line[0] in "-0123456789")
    ended(process)
