"""The hand-packed messages, read back by the bindings' own deserialiser."""

from types import SimpleNamespace
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from cyclonedds.idl._type_normalize import get_extended_type_hints
from scipy.spatial.transform import Rotation

from surefoot.deploy.ros import messages
from surefoot.deploy.ros.settings import RosSettings
from surefoot.deploy.ros.telemetry import Encoder, Notes, diagnostics_message
from surefoot.deploy.ros.urdf import go2_urdf
from surefoot.estimation.odometry import Odometry
from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.go2.joints import JOINT_NAMES, LOWER, UPPER
from surefoot.go2.model import go2_mjcf
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials import channels


def placed(transform):
    shift, turn = transform.transform.translation, transform.transform.rotation
    return np.array([shift.x, shift.y, shift.z]), Rotation.from_quat(
        [turn.x, turn.y, turn.z, turn.w]
    )


def transforms(settings, q):
    turn = Rotation.from_euler("ZYX", [2.0, 0.3, -0.2])
    quaternion, unused = turn.as_quat(scalar_first=True), np.zeros(3)
    odometry = Odometry(np.array([1.0, 2.0, 0.3]), quaternion, *[unused] * 4)
    message = Encoder(settings).tf((7, 9), odometry, SimpleNamespace(q=q))
    return messages.TFMessage.deserialize(message).transforms


def posed(xml, q):
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    for name, angle in zip(JOINT_NAMES, q, strict=True):
        data.joint(name).qpos = angle
    data.qpos[: model.nq - 12][:3] = 0
    mujoco.mj_kinematics(model, data)
    return model, data


def loadable(urdf):
    """MuJoCo reads a URDF, but would otherwise drop what is drawn and merge what is fixed."""
    compiler = '<mujoco><compiler discardvisual="false" fusestatic="false"/></mujoco>'
    return urdf.replace("</robot>", f"{compiler}</robot>")


def test_the_urdf_is_the_simulators_robot():
    q = np.random.default_rng(0).uniform(LOWER, UPPER)
    ours, our_pose = posed(go2_mjcf(), q)
    urdf, pose = posed(
        loadable(go2_urdf(RosSettings(domain=0, frames={"base_link": "base"}).frame)), q
    )
    for body in map(ours.body, range(1, ours.nbody)):
        assert pose.body(body.name).xipos == pytest.approx(our_pose.body(body.name).xipos, abs=1e-6)
        assert urdf.body(body.name).mass == pytest.approx(body.mass)
        assert urdf.body(body.name).inertia == pytest.approx(body.inertia)
    assert pose.body("imu_link").xpos == pytest.approx(our_pose.site("imu").xpos)
    assert (
        pytest.approx(np.array([LOWER, UPPER]))
        == np.array([urdf.joint(name).range for name in JOINT_NAMES]).T
    )
    for geom in map(ours.geom, range(ours.ngeom)):
        centre, axis = our_pose.geom_xpos[geom.id], our_pose.geom_xmat[geom.id, 2::3]
        same = np.linalg.norm(pose.geom_xpos - centre, axis=1) < 1e-6
        same &= np.abs(pose.geom_xmat[:, 2::3] @ axis) > 0.9999
        same &= urdf.geom_contype == geom.contype
        if geom.type != mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            same &= np.isclose(urdf.geom_size, geom.size).all(axis=1)
        if not geom.contype:
            same &= np.isclose(urdf.geom_rgba, geom.rgba).all(axis=1)
        assert same.any(), geom


def test_tf_places_every_link_of_the_urdf_in_one_tree():
    settings = RosSettings(domain=0, frame_prefix="rex", frames={"odom": "legs", "FL_calf": "shin"})
    q, urdf = np.random.default_rng(1).uniform(LOWER, UPPER), go2_urdf(settings.frame)
    static = messages.TFMessage.deserialize(Encoder(settings).tf_static()).transforms
    frames = {"rex/legs": (np.zeros(3), Rotation.identity())}
    for each in (*transforms(settings, q), *static):
        (origin, rotation), (shift, turn) = frames[each.header.frame_id], placed(each)
        frames[each.child_frame_id] = origin + rotation.apply(shift), rotation * turn
    links = [link.get("name") for link in ElementTree.fromstring(urdf).findall("link")]
    assert len(links) == 14 and "rex/shin" in links
    (origin, rotation), pose = frames["rex/base_link"], posed(loadable(urdf), q)[1]
    for link in links:
        position, turn = frames[link]
        assert position == pytest.approx(origin + rotation.apply(pose.body(link).xpos))
        assert (rotation.inv() * turn).as_matrix().ravel() == pytest.approx(pose.body(link).xmat)


def test_the_footprint_lies_level_on_the_ground_under_the_base():
    base, foot = transforms(RosSettings(domain=0, model=False), np.zeros(12))
    frames = [(each.header.frame_id, each.child_frame_id) for each in (base, foot)]
    assert frames == [("odom", "base_link"), ("base_link", "base_footprint")]
    assert (foot.header.stamp.sec, foot.header.stamp.nanosec) == (7, 9)
    (position, rotation), (offset, levelling) = placed(base), placed(foot)
    assert position + rotation.apply(offset) == pytest.approx([1, 2, 0])
    assert (rotation * levelling).as_euler("ZYX") == pytest.approx([2, 0, 0])


def test_no_type_has_a_field_that_can_crash_the_robots_dds():
    def spelt(kind):
        if hasattr(kind, "__idl__"):
            return " ".join(map(spelt, get_extended_type_hints(kind).values()))
        return spelt(kind.subtype) if hasattr(kind, "subtype") else str(kind)

    every = " ".join(map(spelt, messages.TYPE_HASHES))
    assert "byte" in every and "int8" not in every


def test_the_diagnostics_give_the_slowest_speeds(walker):
    with Walk(Scenario(walker, RunConfig(controller="policy"))) as walk:
        walk.wait(0.1)
        state = walk.run.bus[channels.LOWSTATE].value
        notes = Notes("walker", "", {"forward": 0.08, "turn_left": None})
        message = diagnostics_message((7, 9), walk.tick, state, notes)
    (status,) = messages.DiagnosticArray.deserialize(message).status
    values = {pair.key: pair.value for pair in status.values}
    assert (values["slowest_forward"], values["slowest_turn_left"]) == ("0.08", "")
