"""The drawn Go2: the shapes of our MuJoCo model, posed by its kinematics."""

from collections import defaultdict

import mujoco
import numpy as np
import trimesh
import viser
from trimesh import creation

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import LEGS
from surefoot.sim2real.physics.go2_model import go2_mjcf

_DRAWN = 2  # the model's group of shapes that are only for the eye
_SECTIONS = 14  # around each round shape; few, for a browser with no GPU


class Robot:
    """The robot's links, as frames of a scene."""

    def __init__(self, scene: viser.SceneApi, name: str) -> None:
        self._model = model = mujoco.MjModel.from_xml_string(go2_mjcf())
        self._data = mujoco.MjData(model)
        self._feet = [model.geom(f"{leg}_foot").id for leg in LEGS]
        # Each link hangs from its parent, so a frame only has to turn it.
        self._links: dict[int, viser.FrameHandle] = {}
        for body in map(model.body, range(1, model.nbody)):
            parent = self._links.get(int(body.parentid[0]))
            path = f"{parent.name if parent else name}/{body.name}"
            self._links[body.id] = scene.add_frame(path, show_axes=False, position=body.pos)
        parts = defaultdict(list)
        for geom in map(model.geom, np.flatnonzero(model.geom_group == _DRAWN)):
            parts[int(geom.bodyid[0]), tuple(geom.rgba[:3].tolist())].append(_mesh(geom))
        for number, ((body, colour), meshes) in enumerate(parts.items()):
            mesh = trimesh.util.concatenate(meshes)
            path = f"{self._links[body].name}/{number}"
            scene.add_mesh_simple(path, mesh.vertices, mesh.faces, color=colour, flat_shading=True)

    def pose(self, frame: np.void) -> None:
        """A frame with a reading that is not finite leaves the robot as it was."""
        if self._place(frame):
            trunk = self._links[1]
            trunk.position, trunk.wxyz = self._data.xpos[1], self._data.xquat[1]
            halves = frame["q"][:, None] / 2
            turns = np.hstack([np.cos(halves), np.sin(halves) * self._model.jnt_axis[1:]])
            for body, turn in zip(self._model.jnt_bodyid[1:], turns, strict=True):
                self._links[body].wxyz = turn

    def soles(self, frame: np.void) -> Array:
        """(4, 3) m, in the world."""
        if not self._place(frame):
            return np.full((4, 3), np.nan)
        soles: Array = self._data.geom_xpos[self._feet] - [0, 0, FOOT_RADIUS]
        return soles

    def _place(self, frame: np.void) -> bool:
        qpos = np.concatenate([frame["position"], frame["quaternion"], frame["q"]])
        if sane := bool(np.isfinite(qpos).all()):
            self._data.qpos[:] = qpos
            mujoco.mj_kinematics(self._model, self._data)
        return sane


def _mesh(geom: "mujoco._structs._MjModelGeomViews") -> trimesh.Trimesh:
    kinds, size = mujoco.mjtGeom, geom.size
    match int(geom.type[0]):
        case kinds.mjGEOM_BOX:
            mesh = creation.box(2 * size)
        case kinds.mjGEOM_CYLINDER:
            mesh = creation.cylinder(size[0], 2 * size[1], sections=_SECTIONS)
        case kinds.mjGEOM_CAPSULE:
            mesh = creation.capsule(2 * size[1], size[0], count=[_SECTIONS // 2] * 2)
        case kind:
            radii = size if kind == kinds.mjGEOM_ELLIPSOID else size[0]
            mesh = creation.icosphere(subdivisions=1).apply_scale(radii)
    placement = trimesh.transformations.quaternion_matrix(geom.quat)
    placement[:3, 3] = geom.pos
    placed: trimesh.Trimesh = mesh.apply_transform(placement)
    return placed
