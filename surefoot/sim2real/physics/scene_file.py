"""Scenery from a file: all of an MJCF but its robot, or a height map."""

import functools
from collections import defaultdict
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.sim2real.physics import height_map
from surefoot.sim2real.physics.mjcf_file import Spec, read_mjcf
from surefoot.sim2real.physics.shapes import HeightField, Mesh, Scenery, Solid, convex_hull

MAX_SOLIDS = 2000
_ROBOT_JOINTS = 8  # a tree of bodies with so many is a robot; a door or a seesaw has fewer
_DEFAULT_FRICTION = 1.0  # MuJoCo's, for a geom that states none
_TILTED_PLANE = np.array([100.0, 100.0, 0.5])  # m, half the size of the slab that stands for one
_HOLLOW = 0.95  # share of its hull's volume under which a mesh is taken to be concave
_NOTES = {
    "moving": "held still where the file puts them, though they could move",
    "visual": "left out, since they collide with nothing",
    "concave": "filled to their convex hulls, as MuJoCo does. Split them into convex parts",
    "floor": "the floor's own friction and softness give way to sim.friction and sim.foot_softness",
    "contact": "softness and contact pairs give way to sim.foot_softness and plain contact",
    "flex": "left out, since they are soft bodies",
}


def read_scenery(path: Path, scale: tuple[float, ...] | None = None) -> Scenery:
    if not path.is_file():
        raise InputError(f"{path}: no such model or scene file. Check the path.")
    status = path.stat()
    return _read(path, scale, (status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=4)
def _read(path: Path, scale: tuple[float, ...] | None, _version: object) -> Scenery:
    if path.suffix.lower() in height_map.SUFFIXES:
        return Scenery(fields=(height_map.read_height_map(path, scale),))
    if path.suffix.lower() != ".xml":
        raise InputError(f"{path}: a scene is an MJCF (.xml) or a height map (.png or .npy).")
    if scale is not None:
        raise InputError(f"sim.scene_scale: {path} is an MJCF, which has its own sizes. Remove it.")
    return _Reader(path).scenery()


class _Reader:
    """The geoms of a compiled MJCF, where they lie at the start."""

    def __init__(self, path: Path) -> None:
        self._path, self._model = path, read_mjcf(path)[1]
        self._data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, self._data)
        self._noted: dict[str, list[str]] = defaultdict(list)
        self._hulls: dict[int, tuple[Mesh, bool]] = {}

    def scenery(self) -> Scenery:
        model, fields, floors = self._model, [], []
        solids: list[Solid] = []
        joints = np.bincount(model.body_rootid[model.jnt_bodyid], minlength=model.nbody)
        scenic = np.flatnonzero(joints[model.body_rootid[model.geom_bodyid]] < _ROBOT_JOINTS)
        paired = {*model.pair_geom1, *model.pair_geom2}
        for geom in map(model.geom, scenic):
            kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
            name = geom.name or model.body(geom.bodyid[0]).name.replace("world", "") or kind
            if not (geom.contype[0] or geom.conaffinity[0] or geom.id in paired):
                self._noted["visual"].append(name)
                continue
            if len(solids) == MAX_SOLIDS:
                raise InputError(f"{self._path}: has more than the limit of {MAX_SOLIDS} shapes.")
            if model.body_weldid[geom.bodyid[0]] and joints[model.body_rootid[geom.bodyid[0]]]:
                self._noted["moving"].append(name)
            position = self._data.geom_xpos[geom.id].copy()
            rotation = self._data.geom_xmat[geom.id].reshape(3, 3).copy()
            friction = None if geom.friction[0] == _DEFAULT_FRICTION else float(geom.friction[0])
            soft = not np.allclose(geom.solref, [0.02, 1.0]) or geom.id in paired
            if kind == "plane" and rotation[2, 2] > 1 - 1e-9:
                floors.append(float(position[2]))
                self._noted["floor"] += [name] * (soft or friction is not None)
                continue
            self._noted["contact"] += [name] * soft
            if kind == "hfield":
                fields.append(self._field(name, geom, position, rotation, friction))
            else:
                solids.append(self._solid(name, kind, geom, position, rotation, friction))
        self._noted["flex"] += [f"flex {index}" for index in range(model.nflex)]
        notes = tuple(self._note(key, names) for key, names in self._noted.items() if names)
        return Scenery(tuple(solids), tuple(fields), max(floors, default=None), notes)

    def _note(self, key: str, names: list[str]) -> str:
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return f"{self._path}: {', '.join(names[:3])}{more}: {_NOTES[key]}."

    def _solid(
        self, name: str, kind: Any, geom: Spec, at: Array, rotation: Array, friction: float | None
    ) -> Solid:
        if kind == "sdf":
            raise InputError(f"{self._path}: {name} is an SDF plugin's shape. Make it a mesh.")
        if kind == "plane":
            return Solid("box", _TILTED_PLANE, at - 0.5 * rotation[:, 2], rotation, friction)
        hull = None
        if kind == "mesh":
            if (index := int(geom.dataid[0])) not in self._hulls:
                self._hulls[index] = self._hull(self._model.mesh(index))
            hull, concave = self._hulls[index]
            self._noted["concave"] += [name] * concave
        return Solid(kind, geom.size.copy(), at, rotation, friction, hull)

    def _hull(self, mesh: Spec) -> tuple[Mesh, bool]:
        vertices = self._model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].astype(float)
        faces = self._model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
        hull = convex_hull(vertices)
        own, whole = (abs(np.linalg.det(v[f]).sum()) for v, f in ((vertices, faces), hull))
        return hull, bool(own < _HOLLOW * whole)

    def _field(
        self, name: str, geom: Spec, at: Array, rotation: Array, friction: float | None
    ) -> HeightField:
        if rotation[2, 2] < 1 - 1e-9:
            raise InputError(
                f"{self._path}: {name} is a tilted height field. Turn it only about z."
            )
        field = self._model.hfield(geom.dataid[0])
        height_map.require_size(self._path, field.data.shape)
        reach_x, reach_y, rise, _ = field.size.tolist()
        yaw = float(np.arctan2(rotation[1, 0], rotation[0, 0]))
        grid = at[2] + rise * field.data.astype(float)
        return HeightField(grid, (reach_x, reach_y), (at[0], at[1]), yaw, friction)
