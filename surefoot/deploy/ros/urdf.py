"""Our model of the Go2 as a URDF, and the joints' transforms that pose it."""

from collections.abc import Callable
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import Array
from surefoot.go2.body import IMU_POSITION
from surefoot.go2.joints import JOINT_NAMES, MAX_SPEED, MAX_TORQUE
from surefoot.go2.model import go2_mjcf

Namer = Callable[[str], str]  # from a frame's usual name to the one in this run

_INERTIA = "ixx", "iyy", "izz", "ixy", "ixz", "iyz"  # in MJCF's order
_BOX_IN_ELLIPSOID = 0.8  # of its axes, which keeps its volume


class Hinge(NamedTuple):
    parent: str
    child: str
    position: Array  # in the parent's frame, m
    axis: Array


def hinges() -> list[Hinge]:
    """In motor order, between frames with their usual names."""
    found = {
        joint.get("name"): Hinge(
            _frame(parent), _frame(body), _numbers(body, "pos"), _numbers(joint, "axis")
        )
        for parent in fromstring(go2_mjcf()).iter("body")
        for body in parent.findall("body")
        for joint in body.findall("joint")
    }
    return [found[name] for name in JOINT_NAMES]


def go2_urdf(named: Namer) -> str:
    """It is all primitives, so a viewer needs no files."""
    model, robot = fromstring(go2_mjcf()), Element("robot", name="go2")
    looks = {each.get("class"): each.findall("geom") for each in model.iter("default")}
    for name, geoms in looks.items():
        if geoms and (colour := geoms[0].get("rgba")):
            SubElement(SubElement(robot, "material", name=str(name)), "color", rgba=colour)
    drawn = {material.get("name") for material in robot}
    for body in model.iter("body"):
        link = SubElement(robot, "link", name=named(_frame(body)))
        _add_inertial(link, body.findall("inertial")[0])
        for geom in body.findall("geom"):
            look = geom.attrib["class"]
            for centre, axis, shape in _shapes(
                Element("geom", looks[look][0].attrib | geom.attrib)
            ):
                part = SubElement(link, "visual" if look in drawn else "collision")
                SubElement(part, "origin", xyz=_text(centre), rpy=_text(_pointing(axis)))
                SubElement(part, "geometry").append(shape)
                if look in drawn:
                    SubElement(part, "material", name=look)
    ranges = {joint.get("name"): joint.get("range", "") for joint in model.iter("joint")}
    for name, hinge, effort, speed in zip(
        JOINT_NAMES, hinges(), MAX_TORQUE, MAX_SPEED, strict=True
    ):
        parent, child = named(hinge.parent), named(hinge.child)
        joint = _add_joint(robot, name, "revolute", parent, child, hinge.position)
        SubElement(joint, "axis", xyz=_text(hinge.axis))
        lower, upper = ranges[name].split()
        SubElement(
            joint, "limit", lower=lower, upper=upper, effort=f"{effort}", velocity=f"{speed}"
        )
    SubElement(robot, "link", name=named("imu_link"))
    _add_joint(robot, "imu_joint", "fixed", named("base_link"), named("imu_link"), IMU_POSITION)
    return tostring(robot, "unicode")


def _frame(body: Element) -> str:
    name = body.attrib["name"]
    return "base_link" if name == "base" else name


def _add_inertial(link: Element, given: Element) -> None:
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "origin", xyz=given.attrib["pos"])
    SubElement(inertial, "mass", value=given.attrib["mass"])
    moments = given.attrib["fullinertia"].split()
    SubElement(inertial, "inertia", dict(zip(_INERTIA, moments, strict=True)))


def _add_joint(robot: Element, name: str, kind: str, parent: str, child: str, at: Array) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    SubElement(joint, "origin", xyz=_text(at))
    return joint


def _shapes(geom: Element) -> list[tuple[Array, Array, Element]]:
    """Each with its centre and its z axis. URDF has no capsule and no ellipsoid."""
    kind, size = geom.get("type", "sphere"), _numbers(geom, "size")
    centre, axis = _numbers(geom, "pos", "0 0 0"), _numbers(geom, "zaxis", "0 0 1")
    ball = Element("sphere", radius=_text(size[:1]))
    if kind == "sphere":
        return [(centre, axis, ball)]
    if kind in ("box", "ellipsoid"):
        sides = 2 * size * (_BOX_IN_ELLIPSOID if kind == "ellipsoid" else 1)
        return [(centre, axis, Element("box", size=_text(sides)))]
    if "fromto" in geom.attrib:
        start, end = _numbers(geom, "fromto").reshape(2, 3)
    else:
        start, end = centre - size[1] * axis, centre + size[1] * axis
    tube = Element("cylinder", ball.attrib, length=_text([np.linalg.norm(end - start)]))
    caps = [(start, axis, ball), (end, axis, ball)] if kind == "capsule" else []
    return [((start + end) / 2, end - start, tube), *caps]


def _pointing(axis: Array) -> list[float]:
    """The roll, pitch and yaw that turn z onto `axis`."""
    x, y, z = axis
    return [0.0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)]


def _numbers(element: Element, key: str, default: str = "") -> Array:
    return np.array(element.get(key, default).split(), float)


def _text(values: ArrayLike) -> str:
    return " ".join(f"{value:.7g}" for value in np.asarray(values))
