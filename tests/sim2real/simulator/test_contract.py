"""What every physics backend must do. `make test-isaac` runs it on Isaac Lab's engines too."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surefoot.go2.body import FOOT_RADIUS, GRAVITY, IMU_POSITION, MASS
from surefoot.go2.joints import STANDING_POSE
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.state import ACCELEROMETER, GYRO, JOINT_DQ, JOINT_Q, PERIOD, QUATERNION
from surefoot.sim2real.physics.backends import make_physics
from surefoot.sim2real.physics.interface import (
    FOOT_FORCE,
    POSITION,
    SUSPENDED_HEIGHT,
    TRUNK_CONTACT,
    VELOCITY,
)
from surefoot.sim2real.physics.terrain import make_terrain
from surefoot.sim2real.robot.actuator import limit_torque
from surefoot.sim2real.sim_config import SimConfig
from tests.backends import BACKENDS

LEVEL = Rotation.identity()
PAYLOAD = 5.0
KP, KD = np.full(12, 80.0), np.full(12, 3.0)


class Rig:
    def __init__(self, backend, **settings):
        config = SimConfig(**backend, **settings)
        self.terrain = make_terrain(config)
        self.physics = make_physics(config, self.terrain)
        self.readings = self.physics.readings

    def place(self, position, turn=LEVEL, q=STANDING_POSE):
        self.physics.centre_terrain(*self.terrain.tile_centre(*position[:2]))
        self.physics.place(np.array(position, float), turn.as_quat(scalar_first=True), q)

    def drive(self, targets, gain=1):
        q, dq = self.readings[JOINT_Q], self.readings[JOINT_DQ]
        self.physics.torque[:] = limit_torque(gain * (KP * (targets - q) - KD * dq), dq)

    def hold(self, seconds, q=STANDING_POSE):
        """Returns the mean readings over the last fifth of the time."""
        history = []
        for _ in range(round(seconds / PERIOD)):
            self.drive(q)
            self.physics.step()
            history.append(self.readings.copy())
        return np.mean(history[-len(history) // 5 :], axis=0)

    def stand(self, x, y, turn=LEVEL):
        feet = turn.apply(foot_positions(STANDING_POSE)) + np.array([x, y, 0])
        clearance = max(self.terrain.height(*foot[:2]) - foot[2] for foot in feet)
        self.place([x, y, clearance + FOOT_RADIUS + 0.01], turn)
        return self.hold(1.0)

    @property
    def turn(self):
        return Rotation.from_quat(self.readings[QUATERNION], scalar_first=True)

    def foot_heights(self):
        """Of each foot's centre above the terrain, by our own kinematics."""
        feet = self.turn.apply(foot_positions(self.readings[JOINT_Q])) + self.readings[POSITION]
        return np.array([z - self.terrain.height(x, y) for x, y, z in feet])


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return request.param


def rig_fixture(**settings):
    @pytest.fixture(scope="module")
    def fixture(backend):
        rig = Rig(backend, **settings)
        yield rig
        rig.physics.close()

    return fixture


# Each of these is a start of the engine, so they serve several purposes. Slope has level ground
# only at the start, and steps carry the payload.
slope = rig_fixture(terrain="slope", friction=0.5)
steps = rig_fixture(terrain="steps", payload=PAYLOAD, payload_at=(0.12, 0, 0.1))
hanging = rig_fixture(suspended=True, actuator={"friction": 0.5, "damping": 0.2, "armature": 0.1})


@pytest.fixture(scope="module")
def rough(backend, shared):
    """With Unitree's model, whose legs are in another order than the motors."""
    rig = Rig(backend, terrain="rough", model=shared / "reference/unitree_go2.xml")
    yield rig
    rig.physics.close()


SCENE = """<mujoco>
  <asset>
    <mesh name="wedge" vertex="-1 -1 0  1 -1 0  -1 1 0  1 1 0  1 -1 .3  1 1 .3"/>
    <hfield name="ramp" nrow="11" ncol="21" size="1 .7 .2 .1" elevation="{}"/>
  </asset>
  <worldbody>
    <geom type="plane" size="0 0 1" pos="0 0 -0.5"/>
    <geom type="box" size="1 1 .2" pos="3 0 0" euler="5 0 30"/>
    <geom type="cylinder" size="1 .3" pos="0 3 0"/>
    <geom type="mesh" mesh="wedge" pos="-3 0 0" euler="0 0 90"/>
    <geom type="hfield" hfield="ramp" pos="0 -3 -0.3" euler="0 0 40"/>
    <geom type="hfield" hfield="ramp" pos="3 -3 0.1"/>
  </worldbody>
</mujoco>""".format(" ".join(map(str, np.add.outer(np.arange(11), np.arange(21)).ravel())))


@pytest.fixture(scope="module")
def scene(backend, tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.xml"
    path.write_text(SCENE)
    rig = Rig(backend, scene=path)
    yield rig
    rig.physics.close()


@pytest.mark.parametrize("place", [(0, 0), (3, 0), (0, 3), (-3, 0), (0, -3), (3, -3), (40, 40)])
def test_a_scenes_shapes_are_where_the_terrain_says(scene, place):
    mean = scene.stand(*place)
    assert scene.foot_heights() == pytest.approx([FOOT_RADIUS] * 4, abs=0.006)
    assert mean[POSITION][:2] == pytest.approx(place, abs=0.15)


def test_at_rest_the_imu_reads_gravity_and_the_feet_carry_the_weight(slope):
    mean = slope.stand(0, 0)
    gravity = slope.turn.apply([0, 0, GRAVITY], inverse=True)
    assert mean[ACCELEROMETER] == pytest.approx(gravity, abs=0.1)
    assert mean[GYRO] == pytest.approx([0, 0, 0], abs=0.02)
    assert mean[FOOT_FORCE].sum() == pytest.approx(MASS * GRAVITY, rel=0.01)
    assert mean[TRUNK_CONTACT] == 0
    assert slope.foot_heights() == pytest.approx([FOOT_RADIUS] * 4, abs=0.004)


def test_in_free_fall_the_accelerometer_reads_nothing(slope):
    turn = Rotation.from_euler("xyz", [0.3, -0.5, 1.2])
    slope.place([0, 0, 5], turn)
    mean = slope.hold(0.2)
    assert mean[ACCELEROMETER] == pytest.approx([0, 0, 0], abs=0.05)
    assert mean[FOOT_FORCE].tolist() == [0] * 4
    assert (slope.turn * turn.inv()).magnitude() < 0.01
    falling = turn.apply([0, 0, -GRAVITY * 0.2], inverse=True)
    assert slope.readings[VELOCITY] == pytest.approx(falling, abs=0.03)


def test_pushes_are_in_the_world_frame_and_the_gyro_in_the_trunks(slope):
    slope.place([0, 0, 5], Rotation.from_euler("z", math.pi / 2))
    slope.physics.push(np.array([30.0, 0, MASS * GRAVITY, 0, 0, 0]))
    slope.hold(0.1)
    assert slope.turn.apply(slope.readings[VELOCITY])[0] == pytest.approx(3 / MASS, rel=0.25)

    slope.place([0, 0, 5], Rotation.from_euler("z", math.pi / 2))
    slope.physics.push(np.array([0, 0, 0, 0, 2.0, 0]))  # about the world's y: the trunk's x
    slope.hold(0.1)
    slope.physics.push(np.zeros(6))
    slope.hold(0.2)
    before = slope.turn
    slope.hold(0.02)
    rate = (before.inv() * slope.turn).as_rotvec() / 0.02
    assert slope.readings[GYRO] == pytest.approx(rate, abs=0.03)
    assert rate[0] > 0.5
    assert np.abs(rate[1:]).max() < 0.3


def test_the_accelerometer_is_at_the_imus_mount(slope):
    def imu_velocity():
        return slope.turn.apply(
            slope.readings[VELOCITY] + np.cross(slope.readings[GYRO], IMU_POSITION)
        )

    slope.place([0, 0, 5])
    slope.physics.push(np.array([0, 0, 0, 0, 20.0, 0]))
    slope.hold(0.01)
    before, turn = imu_velocity(), slope.turn
    slope.hold(PERIOD)
    slope.physics.push(np.zeros(6))
    felt = turn.apply((imu_velocity() - before) / PERIOD + np.array([0, 0, GRAVITY]), inverse=True)
    assert np.linalg.norm(felt) > 2
    assert slope.readings[ACCELEROMETER] == pytest.approx(felt, abs=0.2)


def test_a_limp_robot_lies_on_its_trunk(slope):
    slope.stand(0, 0)
    slope.physics.torque[:] = 0
    for _ in range(500):
        slope.physics.step()
    assert slope.readings[TRUNK_CONTACT] > 0
    assert 0.05 < slope.readings[POSITION][2] < 0.12


@pytest.mark.parametrize(("x", "pitch"), [(5.0, -15), (40.0, 15), (-70.0, 15)])
def test_the_slope_is_where_the_terrain_says(slope, x, pitch):
    mean = slope.stand(x, 33.0, Rotation.from_euler("y", pitch, degrees=True))
    assert slope.foot_heights() == pytest.approx([FOOT_RADIUS] * 4, abs=0.004)
    normal = MASS * GRAVITY * math.cos(math.radians(15))
    assert mean[FOOT_FORCE].sum() == pytest.approx(normal, rel=0.02)


@pytest.mark.parametrize(("share", "slides"), [(0.35, False), (0.6, True)])
def test_the_ground_has_the_friction_asked_for(slope, share, slides):
    crouch = np.tile([0.0, 1.15, -2.3], 4)
    slope.place([-0.15, 0, 0.2], q=crouch)
    slope.hold(0.4, crouch)
    slope.physics.push(np.array([share * MASS * GRAVITY, 0, 0, 0, 0, 0]))
    mean = slope.hold(0.4, crouch)
    slope.physics.push(np.zeros(6))
    assert (mean[VELOCITY][0] > 0.15) == slides


def test_the_feet_carry_the_payload(steps):
    mean = steps.stand(0, 0)
    assert mean[FOOT_FORCE].sum() == pytest.approx((MASS + PAYLOAD) * GRAVITY, rel=0.01)
    feet = steps.turn.apply(foot_positions(mean[JOINT_Q]))
    centre = np.average(feet[:, 0], weights=mean[FOOT_FORCE])
    assert centre == pytest.approx(0.12 * PAYLOAD / (MASS + PAYLOAD), abs=0.012)


@pytest.mark.parametrize(("side", "tiles"), [(1, 0), (-1, 3)])
def test_the_steps_are_where_the_terrain_says(steps, side, tiles):
    middle_of_second_tread = np.mean(
        [slab.position[0] - slab.size[0] for slab in steps.terrain.solids[5:7]]
    )
    x = tiles * steps.terrain.period[0] + side * middle_of_second_tread
    steps.stand(x, 0, Rotation.from_euler("z", math.pi / 2))
    assert steps.readings[POSITION][2] > 0.45
    assert steps.foot_heights() == pytest.approx([FOOT_RADIUS] * 4, abs=0.004)


@pytest.mark.parametrize("place", [(1.5, 0.7), (-6.0, 4.2), (9.9, -9.9), (51.3, -28.0)])
def test_rough_ground_is_where_the_terrain_says(rough, place):
    mean = rough.stand(*place)
    loaded = mean[FOOT_FORCE] > 10
    assert loaded.sum() >= 2
    # A ball on a facet of up to 55 degrees has its centre up to 1.75 radii above the ground.
    heights = rough.foot_heights()[loaded] / FOOT_RADIUS
    assert ((heights > 0.75) & (heights < 1.75)).all()


def test_joints_and_feet_are_in_motor_order(rough):
    for leg in range(4):
        q = np.tile([0.0, 1.1, -2.2], 4)
        q[3 * leg : 3 * leg + 3] = 0.1, 0.7, -1.3
        rough.place([0, 0, FOOT_RADIUS - foot_positions(q)[leg, 2]], q=q)
        mean = rough.hold(0.04, q)
        assert rough.readings[JOINT_Q] == pytest.approx(q, abs=0.1)
        assert np.flatnonzero(mean[FOOT_FORCE]).tolist() == [leg]
        # Our kinematics put that foot on the ground only if each joint is the one it is named for.
        assert rough.foot_heights()[leg] == pytest.approx(FOOT_RADIUS, abs=0.003)


def test_a_suspended_trunk_stays_put(hanging):
    hanging.place([0, 0, 0])
    mean = hanging.hold(0.2, STANDING_POSE + 0.3)
    assert hanging.readings[POSITION] == pytest.approx([0, 0, SUSPENDED_HEIGHT], abs=1e-4)
    assert mean[ACCELEROMETER] == pytest.approx([0, 0, GRAVITY], abs=0.01)
    assert hanging.readings[JOINT_Q] == pytest.approx(STANDING_POSE + 0.3, abs=0.05)


def test_joints_have_the_friction_damping_and_armature_asked_for(hanging):
    calf_down = np.tile([0.0, 2.4, -2.4], 4)  # so that gravity hardly turns the calf
    hanging.place([0, 0, 0], q=calf_down)
    for _ in range(50):
        hanging.drive(calf_down, gain=4)
        hanging.physics.torque[2] = 2.5
        hanging.physics.step()
    inertia = 0.1 + 0.0063
    speed = (2.5 - 0.5) / 0.2 * (1 - math.exp(-0.2 * 0.1 / inertia))
    assert hanging.readings[JOINT_DQ][2] == pytest.approx(speed, rel=0.05)
