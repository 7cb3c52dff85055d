"""Our MJCF of the Go2: primitives, with the masses and inertias that Unitree publishes.

Collision shapes are in group 3, which viewers hide; what is drawn has no mass or contact.
The robot collides with the ground and never with itself.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from surefoot.go2.body import (
    CALF_LENGTH,
    END,
    FOOT_RADIUS,
    HIP_LENGTH,
    HIP_POSITIONS,
    IMU_POSITION,
    SIDE,
    THIGH_LENGTH,
)
from surefoot.go2.joints import JOINT_NAMES, LEGS, LOWER, MAX_TORQUE, UPPER

# Rounded from a fit to a recording of a real Go2, whose knees rub far more than its other joints.
JOINT_DAMPING = 0.05  # N m s/rad
JOINT_FRICTION = np.tile([0.25, 0.25, 0.8], 4)  # N m
JOINT_ARMATURE = 0.015  # kg m^2
TRUNK_HALF_SIZE = 0.1881, 0.04675, 0.057  # m


def _text(values: Iterable[float]) -> str:
    return " ".join(f"{value:.7g}" for value in values)


class _Link(NamedTuple):
    """Mass properties about the centre of mass, in the link's frame; legs are the front left."""

    mass: float  # kg
    centre: tuple[float, float, float]  # m
    moments: tuple[float, float, float]  # xx, yy, zz in kg m^2
    products: tuple[float, float, float]  # xy, xz, yz in kg m^2

    def mirrored(self, x: float = 1.0, y: float = 1.0) -> str:
        """Its <inertial> element, with the x and y axes multiplied by these signs."""
        products = np.multiply(self.products, [x * y, x, y])
        return (
            f'<inertial mass="{self.mass}" pos="{_text(np.multiply(self.centre, [x, y, 1]))}"'
            f' fullinertia="{_text([*self.moments, *products])}"/>'
        )


TRUNK = _Link(
    6.921, (0.021112, 0, -0.005366), (0.02448, 0.098077, 0.107), (1.2166e-4, 1.4849e-3, -3.12e-5)
)
_HIP = _Link(
    0.678, (-0.0054, 0.00194, -0.000105), (4.8e-4, 8.84e-4, 5.96e-4), (-3.01e-6, 1.11e-6, -1.42e-6)
)
_THIGH = _Link(
    1.152, (-0.00374, -0.0223, -0.0327), (5.84e-3, 5.8e-3, 1.03e-3), (8.72e-5, -2.89e-4, 8.08e-4)
)
_CALF_AND_FOOT = _Link(
    0.241352, (0.006296, -0.000622, -0.141417), (1.4634e-3, 1.4901e-3, 5.33e-5), (0, 6e-6, 1.22e-5)
)


def _joint(index: int, axis: str) -> str:
    limits = _text([LOWER[index], UPPER[index]])
    return (
        f'<joint name="{JOINT_NAMES[index]}" axis="{axis}" range="{limits}"'
        f' frictionloss="{JOINT_FRICTION[index]}"/>'
    )


def _leg(leg: int) -> str:
    name, end, side = LEGS[leg], END[leg], SIDE[leg]
    return f"""
      <body name="{name}_hip" pos="{_text(HIP_POSITIONS[leg])}">
        {_HIP.mirrored(end, side)}
        {_joint(3 * leg, "1 0 0")}
        <geom class="solid" size="0.046" pos="0 {0.07 * side} 0"/>
        <geom class="dark" type="cylinder" size="0.045" fromto="0 0 0 0 {0.068 * side} 0"/>
        <body name="{name}_thigh" pos="0 {HIP_LENGTH * side} 0">
          {_THIGH.mirrored(y=side)}
          {_joint(3 * leg + 1, "0 1 0")}
          <geom class="solid" type="capsule" size="0.015" fromto="0 0 -0.05 0 0 -0.2"/>
          <geom class="shell" type="cylinder" size="0.048 0.02" pos="0 {-0.006 * side} 0"
                zaxis="0 1 0"/>
          <geom class="accent" type="cylinder" size="0.02 0.022" pos="0 {-0.006 * side} 0"
                zaxis="0 1 0"/>
          <geom class="shell" type="ellipsoid" size="0.033 0.017 0.125" pos="-0.004 0 -0.085"/>
          <geom class="shell" type="capsule" size="0.016" fromto="0 0 -0.1 0 0 -{THIGH_LENGTH}"/>
          <body name="{name}_calf" pos="0 0 -{THIGH_LENGTH}">
            {_CALF_AND_FOOT.mirrored(y=side)}
            {_joint(3 * leg + 2, "0 1 0")}
            <geom class="solid" type="capsule" size="0.011" fromto="0 0 -0.01 0.02 0 -0.165"/>
            <geom class="foot" name="{name}_foot" pos="0 0 -{CALF_LENGTH}"/>
            <geom class="dark" type="capsule" size="0.012" fromto="0 0 0 0.02 0 -0.14"/>
            <geom class="dark" type="capsule" size="0.011" fromto="0.02 0 -0.14 0.004 0 -0.205"/>
            <geom class="rubber" size="{FOOT_RADIUS}" pos="0 0 -{CALF_LENGTH}"/>
          </body>
        </body>
      </body>"""


def go2_mjcf() -> str:
    """The robot alone, with one torque motor per joint. Joints and motors are in motor order."""
    motors = "".join(
        f'\n    <motor name="{joint}" joint="{joint}" ctrlrange="{-limit} {limit}"/>'
        for joint, limit in zip(JOINT_NAMES, MAX_TORQUE, strict=True)
    )
    return f"""<mujoco model="surefoot_go2">
  <compiler angle="radian"/>
  <option timestep="0.002" cone="elliptic" impratio="10"/>
  <default>
    <joint damping="{JOINT_DAMPING}" armature="{JOINT_ARMATURE}"/>
    <default class="solid">
      <geom group="3" contype="1" conaffinity="0"/>
      <default class="foot"><geom size="{FOOT_RADIUS}"/></default>
    </default>
    <default class="shell">
      <geom group="2" contype="0" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
      <default class="dark"><geom rgba="0.27 0.29 0.33 1"/></default>
      <default class="rubber"><geom rgba="0.07 0.07 0.08 1"/></default>
      <default class="accent"><geom rgba="0.95 0.5 0.1 1"/></default>
    </default>
  </default>
  <worldbody>
    <body name="base" pos="0 0 0.35">
      <freejoint name="base"/>
      {TRUNK.mirrored()}
      <site name="imu" pos="{_text(IMU_POSITION)}" group="4"/>
      <geom class="solid" name="trunk" type="box" size="{_text(TRUNK_HALF_SIZE)}"/>
      <geom class="solid" name="head" size="0.05" pos="0.285 0 0.01"/>
      <geom class="solid" name="lidar" size="0.047" pos="0.293 0 -0.06"/>
      <geom class="dark" type="box" size="0.23 0.045 0.042"/>
      <geom class="shell" type="box" size="0.14 0.05 0.057"/>
      <geom class="shell" type="cylinder" size="0.057 0.14" pos="0 0.045 0" zaxis="1 0 0"/>
      <geom class="shell" type="cylinder" size="0.057 0.14" pos="0 -0.045 0" zaxis="1 0 0"/>
      <geom class="shell" type="capsule" size="0.05" fromto="-0.21 0 0.012 0.285 0 0.012"/>
      <geom class="accent" type="box" size="0.1 0.012 0.004" pos="0 0 0.06"/>
      <geom class="rubber" type="ellipsoid" size="0.022 0.032 0.028" pos="0.316 0 0.016"/>
      <geom class="dark" size="0.042" pos="0.29 0 -0.055"/>{"".join(map(_leg, range(4)))}
    </body>
  </worldbody>
  <actuator>{motors}
  </actuator>
</mujoco>
"""
