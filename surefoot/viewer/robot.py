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
        self._links = {
            body: scene.add_frame(f"{name}/{model.body(body).name}", show_axes=False)
            for body in range(1, model.nbody)
        }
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
            for body, link in self._links.items():
                link.position, link.wxyz = self._data.xpos[body], self._data.xquat[body]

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
