"""Scenery from a file: all of an MJCF but its robot, or a height map."""

import functools
from collections import defaultdict
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.body import GRAVITY
from surefoot.go2.joints import JOINT_NAMES
from surefoot.sim2real.physics import height_map, meshes
from surefoot.sim2real.physics.robot_spec import Spec, read_mjcf
from surefoot.sim2real.physics.shapes import HeightField, Mesh, Scenery, Solid, convex_hull

MAX_SOLIDS = 2000
_MAX_FACES = 1500  # of a concave mesh that is split into convex parts
_PROP_SIZE, _ALOFT = 2.0, 0.5  # m across, and m above the floor
_ROBOT_MOTORS = 8  # a floating tree of bodies with so many is a robot, though not a Go2
_DEFAULT_FRICTION = 1.0  # MuJoCo's, for a geom that states none
_TILTED_PLANE = np.array([100.0, 100.0, 0.5])  # m, half the size of the slab that stands for one
_NOTES = {
    "moving": "held still where the file puts them, though they could move",
    "robot": "left out, since it is another robot",
    "visual": "left out, since they collide with nothing",
    "masked": "left out, since their contype and conaffinity keep them from touching the robot",
    "partly": "they touch all of the robot, though their contype and conaffinity name only parts",
    "detailed": "too many faces for a concave mesh, so taken as seen from above, with no overhangs",
    "filled": "too many faces for a concave mesh, so filled to its hull. Split it into parts",
    "option": f"not applied: the robot walks in still air, with contacts, under {GRAVITY} m/s^2",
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


def _is_leg(joint: str) -> bool:
    return joint.endswith(JOINT_NAMES)  # an attached robot's names have a prefix


def _drop_robots_assets(spec: Spec) -> None:
    """The scene's robot is left out, so its meshes and the textures need not be there."""
    trunks = [body for body in spec.worldbody.bodies if _has_legs(body)]
    for geom in (each for body in trunks for each in body.find_all(mujoco.mjtObj.mjOBJ_GEOM)):
        if geom.meshname:
            geom.type, geom.size, geom.meshname = mujoco.mjtGeom.mjGEOM_SPHERE, [0.01, 0, 0], ""
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    used = {geom.meshname for geom in spec.geoms}
    unused = [mesh for mesh in spec.meshes if (mesh.name or Path(mesh.file).stem) not in used]
    for asset in *unused, *spec.textures, *spec.skins:
        spec.delete(asset)


def _has_legs(body: Spec) -> bool:
    return any(_is_leg(joint.name) for joint in body.find_all(mujoco.mjtObj.mjOBJ_JOINT))


class _Reader:
    """The geoms of a compiled MJCF, where they lie at the start."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._model = model = read_mjcf(path, _drop_robots_assets)[1]
        self._data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self._data)
        self._noted: dict[str, list[str]] = defaultdict(list)
        self._hulls: dict[int, Mesh | None] = {}  # by mesh; None for a concave one
        self._solids: list[Solid] = []
        self._fields: list[HeightField] = []
        self._read_options()

    def _read_options(self) -> None:
        """A scene that makes a slope by tilting gravity is turned until gravity points down."""
        option, flags = self._model.opt, mujoco.mjtDisableBit
        strength = float(np.linalg.norm(option.gravity))
        if strength and option.gravity[2] > -strength:
            turn = Rotation.align_vectors([0, 0, -1], option.gravity)[0].as_matrix()
            self._data.geom_xpos[:] = self._data.geom_xpos @ turn.T
            self._data.geom_xmat[:] = (turn @ self._data.geom_xmat.reshape(-1, 3, 3)).reshape(-1, 9)
        unusual = {
            f"a gravity of {strength:.3g} m/s^2": abs(strength / GRAVITY - 1) > 0.01,
            "disabled gravity": option.disableflags & int(flags.mjDSBL_GRAVITY),
            "disabled contacts": option.disableflags & int(flags.mjDSBL_CONTACT),
            "air or wind": option.density or option.viscosity,
        }
        self._noted["option"] = [name for name, stated in unusual.items() if stated]

    def _robots(self) -> NDArray[np.bool_]:
        """Which geoms belong to a robot. A chain or a heap of boxes has as many joints as one."""
        model = self._model
        roots = model.body_rootid[model.jnt_bodyid]
        go2s = {root for index, root in enumerate(roots) if _is_leg(model.joint(index).name)}
        driven = model.actuator_trnid[model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT), 0]
        motors = np.bincount(roots[driven], minlength=model.nbody)
        floating = roots[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]
        others = [root for root in floating if motors[root] >= _ROBOT_MOTORS and root not in go2s]
        self._noted["robot"] = [model.body(root).name or "a body" for root in others]
        return np.isin(model.body_rootid[model.geom_bodyid], [*go2s, *others])

    def scenery(self) -> Scenery:
        model, floors, robots = self._model, [], self._robots()
        paired = {*model.pair_geom1, *model.pair_geom2}
        # The masks are judged against the file's own robot, or else against MuJoCo's default.
        masks = np.column_stack([model.geom_contype, model.geom_conaffinity])[robots]
        masks = masks[masks.any(axis=1)] if masks.any() else np.ones((1, 2), int)
        for geom in map(model.geom, np.flatnonzero(~robots)):
            kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
            name = geom.name or model.body(geom.bodyid[0]).name.replace("world", "") or kind
            touched = (masks & [geom.conaffinity[0], geom.contype[0]]).any(axis=1)
            if not (touched.any() or geom.id in paired):
                why = "masked" if geom.contype[0] or geom.conaffinity[0] else "visual"
                self._noted[why].append(name)
                continue
            self._noted["partly"] += [name] * bool(touched.any() and not touched.all())
            if model.body_dofnum[model.body_weldid[geom.bodyid[0]]]:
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
            self._add(name, kind, geom, position, rotation, friction)
            if len(self._solids) > MAX_SOLIDS:
                raise InputError(f"{self._path}: has more than the limit of {MAX_SOLIDS} shapes.")
        self._noted["flex"] += [f"flex {index}" for index in range(model.nflex)]
        notes = tuple(self._note(key, names) for key, names in self._noted.items() if names)
        return Scenery(tuple(self._solids), tuple(self._fields), max(floors, default=None), notes)

    def _note(self, key: str, names: list[str]) -> str:
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return f"{self._path}: {', '.join(names[:3])}{more}: {_NOTES[key]}."

    def _add(
        self, name: str, kind: Any, geom: Spec, at: Array, rotation: Array, friction: float | None
    ) -> None:
        if kind == "sdf":
            raise InputError(f"{self._path}: {name} is an SDF plugin's shape. Make it a mesh.")
        hull = self._hull(int(geom.dataid[0])) if kind == "mesh" else None
        if kind == "hfield":
            self._fields.append(self._field(name, geom, at, rotation, friction))
        elif kind == "plane":
            middle = at - 0.5 * rotation[:, 2]
            self._solids.append(Solid("box", _TILTED_PLANE, middle, rotation, friction))
        elif kind == "mesh" and hull is None:
            vertices, faces = self._mesh(geom.dataid[0])
            self._add_concave(name, geom.id, Mesh(vertices @ rotation.T + at, faces), friction)
        else:
            self._solids.append(Solid(kind, geom.size.copy(), at, rotation, friction, hull))

    def _add_concave(self, name: str, geom: int, mesh: Mesh, friction: float | None) -> None:
        above, down = mesh.vertices[:, 2].max() + 1.0, np.array([0.0, 0.0, -1.0])

        def top(x: float, y: float) -> float:
            distance = mujoco.mj_rayMesh(self._model, self._data, geom, (x, y, above), down)
            return float(above - distance) if distance >= 0 else -np.inf

        parts = meshes.columns(mesh, top) if len(mesh.faces) <= _MAX_FACES else []
        if not parts or len(self._solids) + len(parts) + self._model.ngeom > MAX_SOLIDS:
            if self._is_ground(mesh):
                self._noted["detailed"].append(name)
                self._fields.append(meshes.as_height_field(mesh, top, friction))
                return
            self._noted["filled"].append(name)
            parts = [convex_hull(mesh.vertices)]
        origin = np.zeros(3)
        self._solids += [Solid("mesh", origin, origin, np.eye(3), friction, part) for part in parts]

    def _is_ground(self, mesh: Mesh) -> bool:
        """As against a piece of furniture, or a roof over the scene's floor."""
        planes = self._data.geom_xpos[self._model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE), 2]
        aloft = len(planes) and mesh.vertices[:, 2].min() > planes.max() + _ALOFT
        return not aloft and bool(np.ptp(mesh.vertices[:, :2], axis=0).max() > _PROP_SIZE)

    def _mesh(self, index: int) -> Mesh:
        model, mesh = self._model, self._model.mesh(index)
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].astype(float)
        return Mesh(vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]])

    def _hull(self, index: int) -> Mesh | None:
        if index not in self._hulls:
            mesh = self._mesh(index)
            self._hulls[index] = None if meshes.is_concave(mesh) else convex_hull(mesh.vertices)
        return self._hulls[index]

    def _field(
        self, name: str, geom: Spec, at: Array, rotation: Array, friction: float | None
    ) -> HeightField:
        if rotation[2, 2] < 1 - 1e-9:
            raise InputError(
                f"{self._path}: {name} is a height field that is tilted against gravity. Turn it "
                "only about z, and put the slope in its heights."
            )
        field = self._model.hfield(geom.dataid[0])
        height_map.require_size(self._path, field.data.shape)
        reach_x, reach_y, rise, _ = field.size.tolist()
        yaw = float(np.arctan2(rotation[1, 0], rotation[0, 0]))
        grid = at[2] + rise * field.data.astype(float)
        return HeightField(grid, (reach_x, reach_y), (at[0], at[1]), yaw, friction)
