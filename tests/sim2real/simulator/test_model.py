import mujoco
import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.go2.body import IMU_POSITION, MASS
from surefoot.go2.joints import JOINT_NAMES, LEGS, LOWER, MAX_SPEED, MAX_TORQUE, UPPER
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.model import go2_mjcf
from surefoot.sim2real.physics.robot_spec import robot_spec
from surefoot.sim2real.robot.actuator import limit_torque
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2


@pytest.fixture(scope="module")
def ours():
    return mujoco.MjModel.from_xml_string(go2_mjcf())


@pytest.fixture(scope="module")
def reference(shared):
    return mujoco.MjModel.from_xml_path(str(shared / "reference/unitree_go2.xml"))


def inertia(body):
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, body.iquat)
    return axes.reshape(3, 3) @ np.diag(body.inertia) @ axes.reshape(3, 3).T


def posed(model, q):
    data = mujoco.MjData(model)
    data.qpos[:3] = 0
    for name, angle in zip(JOINT_NAMES, q, strict=True):
        data.joint(name).qpos = angle
    mujoco.mj_kinematics(model, data)
    return data


@pytest.mark.parametrize("joint", [0, *JOINT_NAMES])
def test_links_match_unitrees_model(ours, reference, joint):
    mine, theirs = (model.body(model.joint(joint).bodyid[0]) for model in (ours, reference))
    assert mine.mass == pytest.approx(theirs.mass, rel=1e-5)
    assert mine.ipos == pytest.approx(theirs.ipos, abs=1e-5)
    assert inertia(mine) == pytest.approx(inertia(theirs), abs=0.002 * theirs.inertia.max())
    assert ours.joint(joint).range == pytest.approx(reference.joint(joint).range)


def test_feet_and_imu_match_unitrees_model_and_our_kinematics(ours, reference):
    assert ours.body_mass.sum() == pytest.approx(MASS, abs=1e-3)
    assert reference.site("imu").pos == pytest.approx(IMU_POSITION)
    for q in np.random.default_rng(0).uniform(LOWER, UPPER, (20, 12)):
        mine, theirs = posed(ours, q), posed(reference, q)
        feet = np.array([mine.geom(f"{leg}_foot").xpos for leg in LEGS])
        assert feet == pytest.approx(np.array([theirs.body(f"{leg}_foot").xpos for leg in LEGS]))
        assert feet == pytest.approx(foot_positions(q))


def test_speed_limits_driving_torque_and_not_braking():
    plenty = np.full(12, 1000.0)
    assert limit_torque(plenty, 0.4 * MAX_SPEED) == pytest.approx(MAX_TORQUE)
    assert limit_torque(plenty, 0.725 * MAX_SPEED) == pytest.approx(MAX_TORQUE / 2)
    assert limit_torque(-plenty, -1.1 * MAX_SPEED).tolist() == [0] * 12
    assert limit_torque(-plenty, 1.1 * MAX_SPEED) == pytest.approx(-MAX_TORQUE)


def test_a_batch_of_motors_acts_as_its_rows():
    batch = np.random.default_rng(0).uniform(-40, 40, (2, 3, 12))
    rows = [limit_torque(*row) for row in batch.swapaxes(0, 1).copy()]
    assert limit_torque(*batch) == pytest.approx(np.array(rows))


def test_a_models_joints_are_kept_unless_the_config_sets_them(shared):
    path = shared / "reference/unitree_go2.xml"
    kept = robot_spec(SimConfig(model=path)).compile().joint("RR_calf_joint")
    assert (kept.damping[0], kept.frictionloss[0], kept.armature[0]) == (0.1, 0.2, 0.01)
    config = SimConfig(model=path, actuator={"friction": list(np.arange(12) / 10)})
    changed = robot_spec(config).compile().joint("RR_calf_joint")
    assert (changed.damping[0], changed.frictionloss[0]) == (0.1, 0.8)


def test_a_scene_that_includes_the_robot_keeps_its_floor(tmp_path):
    (tmp_path / "go2.xml").write_text(go2_mjcf())
    (tmp_path / "scene.xml").write_text(
        '<mujoco><worldbody><geom type="plane" size="0 0 1" pos="0 0 0.5"/>'
        '<body name="ball" pos="2 0 1"><freejoint/><geom size="0.1"/></body></worldbody>'
        '<include file="go2.xml"/></mujoco>'
    )
    with VirtualGo2(SimConfig(model=tmp_path / "scene.xml")) as robot:
        assert robot.truth().position == pytest.approx([0, 0, 0.576], abs=0.015)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</mujoco>", "", "MuJoCo cannot load"),
        ("RL_calf_joint", "knee", "no hinge joint is named RL_calf_joint"),
        ('<freejoint name="base"/>', "", "needs a <freejoint/>"),
        ('axis="1 0 0" range', 'axis="-1 0 0" range', "FR_hip_joint must turn about"),
        ('pos="0.1934 0.0465 0"', 'pos="0.1934 -0.0465 0"', "FL_hip_joint must be at"),
        ('name="RR_foot"', 'contype="0"', "the RR calf has no foot"),
    ],
)
def test_a_bad_model_is_refused_with_the_fix(tmp_path, old, new, message):
    path = tmp_path / "robot.xml"
    path.write_text(go2_mjcf().replace(old, new))
    with pytest.raises(InputError, match=f"robot.xml: .*{message}"):
        VirtualGo2(SimConfig(model=path))


def test_a_missing_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such model"):
        VirtualGo2(SimConfig(model=tmp_path / "absent.xml"))
