"""The options that name a run's topics and frames."""

import pytest

from surefoot.deploy.ros.settings import RosSettings
from surefoot.errors import InputError
from tests.cli import command_line


def test_a_namespace_moves_tf_unless_the_frames_have_a_prefix():
    alone = RosSettings(domain=0, namespace="/lab/rex/")
    assert [alone.topic(name) for name in ("odom", "tf")] == ["lab/rex/odom", "lab/rex/tf"]
    assert alone.frame("odom") == "odom"
    shared = RosSettings(domain=0, namespace="rex", frame_prefix="rex/", frames={"odom": "legs"})
    assert [shared.topic(name) for name in ("odom", "tf")] == ["rex/odom", "tf"]
    assert [shared.frame(name) for name in ("odom", "FL_hip")] == ["rex/legs", "rex/FL_hip"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--ros-namespace rex", "--ros-namespace needs --ros DOMAIN"),
        ("--ros-no-model", "--ros-no-model needs --ros DOMAIN"),
        ("--ros 0 --ros-namespace go-2", "'go-2' is no ROS name"),
        ("--ros 0 --ros-frame-prefix 2go", "'2go' is no ROS name"),
        ("--ros 0 --ros-frame base", "should be OLD=NEW"),
        ("--ros 0 --ros-frame base_link=", "'' is no ROS name"),
        ("--ros 0 --ros-frame baselink=base", "Did you mean 'base_link'"),
        ("--ros 0 --ros-frame base_link=odom", "two frames would be called 'odom'"),
        ("--ros 0 --ros-frame odom=a --ros-frame odom=b", "odom is given two names"),
    ],
)
def test_a_bad_name_is_refused_before_the_run(options, complaint, tmp_path):
    with pytest.raises(InputError, match=complaint):
        command_line.invoke("run", "--lockstep", "--log", tmp_path / "run.mcap", *options.split())


def held_to(name):
    return f'<Interfaces>\n  <NetworkInterface priority="default" name="{name}" /></Interfaces>'


@pytest.mark.parametrize(
    ("variable", "value", "interface", "advice"),
    [
        ("CYCLONEDDS_URI", held_to("enp3s0"), None, "Add --ros-interface enp3s0."),
        ("CYCLONEDDS_URI", "<NetworkInterfaceAddress>eth0</", None, "Add --ros-interface eth0."),
        ("CYCLONEDDS_URI", held_to("eth0"), "eth0", None),
        ("CYCLONEDDS_URI", held_to("lo"), None, None),
        ("ROS_DOMAIN_ID", "7", None, "will not see --ros 0."),
        ("ROS_DOMAIN_ID", "0", None, None),
    ],
)
def test_a_shell_whose_nodes_would_not_find_the_run_is_told_so(
    variable, value, interface, advice, monkeypatch
):
    for each in "CYCLONEDDS_URI", "ROS_DOMAIN_ID":
        monkeypatch.delenv(each, raising=False)
    monkeypatch.setenv(variable, value)
    said = RosSettings(domain=0, interface=interface).unseen_by_this_shell()
    assert said.endswith(advice) if advice else said is None
