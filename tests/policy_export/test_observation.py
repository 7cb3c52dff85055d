import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from surefoot.errors import InputError
from surefoot.go2.body import IMU_POSITION
from surefoot.go2.joints import LOWER, STANDING_POSE, UPPER
from surefoot.go2.kinematics import jacobians
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.senses import Senses
from surefoot.policy_export.terms import known_terms
from tests.policy_export.samples import BREADTH_FIRST_MOTORS, describe, ticks

HISTORY = {"history_layout": "term_major", "history_order": "oldest_first", "history_fill": "zeros"}
NEEDED = {
    "gait_phase": {"params": {"period": 0.5, "stand_below": 0.4}},
    "clocks": {"params": {"period": 0.5, "offsets": [0, 0.25, 0.5]}},
    "constant": {"params": {"value": [3.0, 0.5]}},
    "foot_contacts": {"select": ["FL", "FR", "RL", "RR"]},
    "foot_force": {"params": {"unit": "counts"}, "select": "urdf"},
    "base_lin_vel": {"params": {"at": "imu"}},
    "base_quat": {"params": {"positive_w": True}, "select": list("xyzw")},
}
OWN = [k for k, kind in known_terms().items() if kind.origin != "outside" and not kind.is_users]


def observe(term, senses, **changes):
    return Observer(describe(observations=[term], **changes)).step(senses)


def test_each_term_is_what_its_name_says():
    s = ticks(1)[0]
    s = s._replace(quaternion=-s.quaternion, command=np.array([0.5, 0.1, 0.2]))
    turn, order = Rotation.from_quat(s.quaternion, scalar_first=True), BREADTH_FIRST_MOTORS
    angle = 2 * np.pi * 0.02 / 0.5
    expected = {
        "base_ang_vel": s.gyro,
        "projected_gravity": turn.inv().apply([0, 0, -1]),
        "base_quat": turn.as_quat(canonical=True),
        "base_euler": turn.as_euler("xyz"),
        "imu_lin_acc": s.accelerometer,
        "joint_pos": s.q[order],
        "joint_pos_rel": (s.q - STANDING_POSE)[order],
        "joint_pos_normalized": (2 * (s.q - LOWER) / (UPPER - LOWER) - 1)[order],
        "joint_vel": s.dq[order],
        "joint_torque": s.tau[order],
        "base_lin_vel": s.velocity + np.cross(s.gyro, IMU_POSITION),
        "world_lin_vel": turn.apply(s.velocity),
        "world_ang_vel": turn.apply(s.gyro),
        "base_height": [s.height],
        "foot_contacts": np.round(s.contacts[[1, 0, 3, 2]]),
        "foot_force": s.foot_force[[1, 0, 3, 2]],
        "first_tick": [1],
        "command": s.command,
        "last_action": np.zeros(12),
        "gait_phase": [np.sin(angle), np.cos(angle)],
        "clocks": [np.sin(angle), np.cos(angle), -np.sin(angle)],
        "constant": [3.0, 0.5],
    }
    assert set(expected) == set(OWN)
    for name, value in expected.items():
        seen = observe({"term": name} | NEEDED.get(name, {}), s, joints="breadth_first")
        np.testing.assert_allclose(seen, value, atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"scale": 0.5, "clip": 1}, [0.5, -0.5, 0.25]),
        ({"scale": 0.5, "clip": 1, "scale_first": True}, [1, -1, 0.25]),
        ({"scale": [-2, 0, 1], "clip": [0, 1]}, [-2, 0, 0.5]),
        ({"select": ["z", "x"], "offset": [0.25, 1], "scale": [2, 3]}, [0.5, 9]),
    ],
)
def test_offset_scale_clip_and_selection(options, expected):
    senses = ticks(1)[0]._replace(gyro=np.array([4.0, -4.0, 0.5]))
    assert observe({"term": "base_ang_vel"} | options, senses).tolist() == expected


def test_foot_force_in_newtons_is_what_the_torques_bear_on_the_feet_that_touch():
    s, force = ticks(1)[0], np.array([3.0, 0, -4]) * [[1], [2], [3], [4]]
    tau = np.einsum("lij,li->lj", jacobians(s.q), force).ravel()
    s = s._replace(tau=tau, contacts=np.array([1.0, 1, 0, 1]))
    term = {"term": "foot_force", "params": {"unit": "newtons"}, "select": "sdk"}
    np.testing.assert_allclose(observe(term, s), [5, 10, 0, 20], 1e-3)


def test_the_clock_reads_zero_at_a_standstill_but_keeps_time():
    description = describe(
        period=0.01, observations=[{"term": "gait_phase"} | NEEDED["gait_phase"]]
    )
    observer, senses = Observer(description), ticks(1)[0]
    for _ in range(24):
        assert not observer.step(senses._replace(command=np.full(3, 0.2))).any()
    moving = observer.step(senses._replace(command=np.full(3, 0.3)))
    np.testing.assert_allclose(moving, [0, -1], atol=1e-12)


@settings(max_examples=40)
@given(
    layout=st.sampled_from(["term_major", "frame_major"]),
    order=st.sampled_from(["oldest_first", "newest_first"]),
    fill=st.sampled_from(["repeat", "zeros"]),
    history=st.integers(1, 5) | st.lists(st.integers(0, 6), min_size=1, max_size=4),
)
def test_history_matches_a_list_of_frames(layout, order, fill, history):
    listed = isinstance(history, list)
    ages = history if listed else list(range(history))[:: -1 if order == "oldest_first" else 1]
    options = {"ages" if listed else "history": history, "scale": 2.0}
    terms = [{"term": "base_ang_vel"} | options, {"term": "command"} | options]
    choices = {"history_layout": layout, "history_order": order, "history_fill": fill}
    observer = Observer(describe(observations=terms, **choices))
    for seed in 1, 2:
        frames = []
        for senses in ticks(8, seed):
            frame = 2 * np.array([senses.gyro, senses.command])
            frames = [frame, *(frames or [frame * (fill == "repeat")] * 7)]
            stack = np.array([frames[age] for age in ages])
            expected = stack if layout == "frame_major" else stack.transpose(1, 0, 2)
            np.testing.assert_array_equal(observer.step(senses), expected.ravel())
        observer.reset()


@pytest.mark.parametrize("fill", ["repeat", "zeros"])
def test_each_row_of_a_batch_is_a_robot_of_its_own(fill):
    terms = [{"term": name, "history": 3, "clip": 2} | NEEDED.get(name, {}) for name in OWN]
    description = describe(observations=terms, **HISTORY | {"history_fill": fill})
    batch, singles = Observer(description, 3), [Observer(description) for _ in range(3)]
    for tick in range(6):
        rows = ticks(3, seed=tick)
        together = batch.step(Senses(*map(np.array, zip(*rows, strict=True))))
        batch.remember(together[:, :12])
        for single, senses, row in zip(singles, rows, together, strict=True):
            np.testing.assert_allclose(single.step(senses), row, atol=1e-12)
            single.remember(row[:12])
        batch.reset(np.arange(3) == tick)
        if tick < 3:
            singles[tick].reset()


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ({"term": "base_ang_vell"}, "Did you mean 'base_ang_vel'"),
        ({"term": "command", "scale": [1, 2]}, "scale: has 2 values. Give 3"),
        ({"term": "command", "select": ["vx", "vx"]}, "select: name each element once"),
        ({"term": "foot_contacts"}, "order of the feet"),
        ({"term": "gait_phase", "params": {"perod": 1}}, "Did you mean 'period'"),
        ({"term": "gait_phase", "params": {"period": "1 s"}}, "fails with params"),
        ({"term": "base_lin_vel", "params": {"at": "nose"}}, "one of origin, com, imu"),
    ],
)
def test_a_bad_term_is_named_with_its_fix(term, message):
    with pytest.raises(InputError, match=message):
        observe(term, ticks(1)[0])
