import mujoco
import numpy as np
import pytest
from scipy.optimize import least_squares

from surefoot.go2.joints import JOINT_NAMES, LEGS, LOWER, STANDING_POSE, UPPER
from surefoot.go2.kinematics import foot_positions, inverse_kinematics, jacobians

POSES = np.random.default_rng(0).uniform(LOWER, UPPER, (500, 12))


def test_feet_and_jacobians_agree_with_unitrees_model(shared):
    model = mujoco.MjModel.from_xml_path(str(shared / "reference/unitree_go2.xml"))
    data = mujoco.MjData(model)
    data.qpos[:3] = 0
    dofs = np.array([model.joint(name).dofadr[0] for name in JOINT_NAMES]).reshape(4, 3)
    for q in POSES[:20]:
        data.qpos[dofs.ravel() + 1] = q
        mujoco.mj_forward(model, data)
        for leg, name in enumerate(LEGS):
            foot, jacobian = data.body(f"{name}_foot"), np.zeros((3, model.nv))
            mujoco.mj_jacBody(model, data, jacobian, None, foot.id)
            assert foot_positions(q)[leg] == pytest.approx(foot.xpos, abs=1e-9)
            assert jacobians(q)[leg] == pytest.approx(jacobian[:, dofs[leg]], abs=1e-9)


@pytest.mark.parametrize("joint", range(3))
def test_jacobians_agree_with_finite_differences(joint):
    nudge = 1e-6 * np.tile(np.eye(3)[joint], 4)
    slope = (foot_positions(POSES + nudge) - foot_positions(POSES - nudge)) / 2e-6
    np.testing.assert_allclose(jacobians(POSES)[..., joint], slope, atol=1e-8)


def test_every_reachable_target_is_reached():
    feet = foot_positions(POSES)
    np.testing.assert_allclose(foot_positions(inverse_kinematics(feet)), feet, atol=1e-6)


def test_walking_poses_come_back_unchanged():
    q = STANDING_POSE + np.random.default_rng(1).uniform(-0.5, 0.5, (200, 12))
    np.testing.assert_allclose(inverse_kinematics(foot_positions(q)), q, atol=1e-9)


def test_unreachable_targets_go_as_near_as_a_bounded_optimiser_gets():
    targets = foot_positions(STANDING_POSE) + np.random.default_rng(2).normal(0, 0.2, (15, 4, 3))
    for target, q in zip(targets, inverse_kinematics(targets), strict=True):
        best = least_squares(
            lambda x, target=target: (foot_positions(x) - target).ravel(),
            STANDING_POSE,
            bounds=(LOWER, UPPER),
        )
        miss = np.linalg.norm(foot_positions(q) - target, axis=1)
        assert (miss < np.linalg.norm(best.fun.reshape(4, 3), axis=1) + 1e-3).all()


@pytest.mark.parametrize("spread", [0.0, 0.3, 1e6])
def test_any_finite_target_gives_angles_within_limits(spread):
    q = inverse_kinematics(np.random.default_rng(3).normal(0, spread, (200, 4, 3)))
    assert ((q >= LOWER) & (q <= UPPER)).all()


def test_a_non_finite_target_stays_visible_to_the_guard():
    feet = foot_positions(STANDING_POSE)
    feet[1, 0] = np.nan
    assert np.isnan(inverse_kinematics(feet)).reshape(4, 3).any(axis=1).tolist() == [0, 1, 0, 0]


def test_batches_and_float32_match_single_calls():
    batch = POSES[:6].reshape(2, 3, 12)
    assert np.array_equal(foot_positions(batch)[1, 2], foot_positions(POSES[5]))
    assert inverse_kinematics(foot_positions(batch)).shape == (2, 3, 12)
    single = foot_positions(POSES[0].astype(np.float32))
    assert single == pytest.approx(foot_positions(POSES[0]), abs=1e-6)
