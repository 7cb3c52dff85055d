"""The 3D scene: the robot, its ground, its path and its footprints."""

import bisect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import mujoco
import numpy as np
import trimesh
import viser
from pydantic import ValidationError
from trimesh import creation
from trimesh.visual.material import PBRMaterial

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import LEGS
from surefoot.go2.model import go2_mjcf
from surefoot.report.pages.blocks import COLOURS
from surefoot.sim2real.physics.shapes import Mesh
from surefoot.sim2real.physics.terrain import Terrain, make_terrain
from surefoot.sim2real.sim_config import SimConfig
from surefoot.trials.header import Header
from surefoot.trials.tables import Table

_DRAWN = 2  # the model's group of shapes that are only for the eye
_SECTIONS = 14  # around each round shape; few, for a browser with no GPU

_GROUND_REACH = 4.0  # m around the robot. It is drawn anew when the robot has gone a third of that.
_PATH_STEP = 0.04  # m between points of the path
_MOST_FOOTPRINTS = 200  # the latest are drawn
_NEWER = 32  # points, at most, that are sent again when one is added
_BLOCK = 64 * _NEWER  # points of the path that are sent together, and then never again
# From the side, no tread of a stair hides the feet on the next one.
_EYE, _AIM = np.array([-0.3, -1.6, 0.7]), np.array([0, 0, -0.1])  # m from the trunk
_TINT_CYCLE = 0.5  # m of height after which the ground's tint repeats
_GREEN, _LIGHTER, _SANDIER = np.array([[34, 46, 38], [18, 20, 18], [12, 3, -5]])  # linear RGB
_COLOURS = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS], np.uint8)


class DrawnRobot:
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


class _Marks:
    """Points in the order of their times. With `most`, only about so many are drawn."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._times: list[float] = []
        self.points: list[Array] = []
        self._shown: dict[str, tuple[int, int] | None] = {}

    def clear(self) -> None:
        self._times, self.points, self._shown = [], [], dict.fromkeys(self._shown)

    def add(self, time: float, point: Array) -> None:
        if np.isfinite(point).all():
            self._times.append(time)
            self.points.append(point)

    def changed(self, time: float) -> Iterator[tuple[str, Array]]:
        """The points up to `time`, in parts that share their ends, each if it changed.

        The long, older parts seldom do.
        """
        count = bisect.bisect_right(self._times, time)
        cut = max(count - 1, 0) // _NEWER * _NEWER
        parts = dict.fromkeys(self._shown, (0, 0)) | {"newer": (cut, count)}
        if self._most:
            parts["older"] = max(cut - self._most, 0), min(cut + 1, count)
        else:
            parts |= {str(n): (n, min(n + _BLOCK, cut) + 1) for n in range(0, cut, _BLOCK)}
        for name, span in parts.items():
            if self._shown.get(name) != span:
                self._shown[name] = span
                yield name, np.array(self.points[slice(*span)])


class Stage:
    """Shows one run at a time. The world moves under a camera that stays on the robot."""

    def __init__(self, server: viser.ViserServer) -> None:
        self._server, self._scene = server, (scene := server.scene)
        server.initial_camera.position, server.initial_camera.look_at = _EYE, _AIM
        # An environment map and shadows would halve the frame rate of a browser with no GPU.
        scene.configure_environment_map(None)
        scene.configure_default_lights(cast_shadow=False)
        scene.add_light_hemisphere("/sky", intensity=1.6, position=(0.3, -0.5, 1))
        self._world = scene.add_frame("/world", show_axes=False)
        self._robot = DrawnRobot(scene, "/world/robot")
        self._terrain: Terrain | None = None
        self._path, self._footprints = _Marks(), _Marks(_MOST_FOOTPRINTS)
        self._follows, self._centre = True, np.zeros(3)
        self.begin(None)

    def begin(self, header: Header | None) -> None:
        self._path.clear()
        self._footprints.clear()
        self._down = np.ones(4, bool)
        self._ground_at = np.full(2, np.inf)
        self._terrain = None
        if header and header.source not in ("robot", "rehearsal", "attach"):
            # Its scene's file may be gone, and a grid is then all that can be drawn.
            with suppress(InputError, ValidationError):
                self._terrain = make_terrain(SimConfig.model_validate(header.config.get("sim", {})))

    def extend(self, frames: Table) -> None:
        """Takes the path and the footprints from the run's next frames."""
        for frame in frames[::10]:
            last = self._path.points[-1] if self._path.points else np.inf
            if np.linalg.norm(frame["position"] - last) > _PATH_STEP:
                self._path.add(frame["time"], frame["position"].copy())
        down = np.vstack([self._down, frames["down"]])
        for row, leg in np.argwhere(down[1:] & ~down[:-1]):
            self._footprints.add(
                frames["time"][row], np.append(self._robot.soles(frames[row])[leg], leg)
            )
        self._down = down[-1]

    def follow(self, follows: bool) -> None:
        """When it is turned on, every camera comes back to the robot, from wherever it was."""
        if follows and not self._follows:
            self._world.position = -self._centre
            for client in self._server.get_clients().values():
                client.camera.position += _AIM - client.camera.look_at  # which moves its aim too
        self._follows = follows

    def show(self, recent: Table) -> None:
        """`recent` ends with the frame to show."""
        frame = recent[-1]
        self._robot.pose(frame)
        if np.isfinite(frame["position"]).all():
            self._draw_ground(frame["position"][:2].astype(float))
            self._centre = np.nanmean(recent["position"][-100:], axis=0)
            if self._follows:
                self._world.position = -self._centre
        for part, path in self._path.changed(frame["time"]):
            segments = np.stack([path[:-1], path[1:]], axis=1).reshape(-1, 2, 3)
            self._scene.add_line_segments(
                f"/world/{part} path", segments, (240, 140, 40), thickness=0.006
            )
        for part, points in self._footprints.changed(frame["time"]):
            prints = points.reshape(-1, 4)
            self._scene.add_point_cloud(
                f"/world/{part} footprints",
                prints[:, :3] + [0, 0, 0.01],
                _COLOURS[prints[:, 3].astype(int)],
                point_size=0.016,
                point_shape="circle",
                precision="float32",
            )

    def _draw_ground(self, place: Array) -> None:
        if np.abs(place - self._ground_at).max() < _GROUND_REACH / 3:
            return
        self._ground_at = x, y = np.round(place)
        lines = np.arange(-_GROUND_REACH, _GROUND_REACH + 0.1, 0.5)
        points = np.stack(np.meshgrid(x + lines, y + lines), axis=-1)
        heights = np.zeros(points.shape[:2])
        if self._terrain:
            heights = self._terrain.heights(points.reshape(-1, 2)).reshape(heights.shape)
            ground = _tinted(self._terrain.mesh(x, y, _GROUND_REACH))
            self._scene.add_mesh_trimesh("/world/ground", ground, cast_shadow=False)
        else:
            self._scene.add_frame("/world/ground", show_axes=False)
        # Lines half a metre apart give level ground its scale.
        grid = np.dstack([points, heights + 0.002])
        pairs = [np.stack([each[:-1], each[1:]], axis=2) for each in (grid, grid.swapaxes(0, 1))]
        segments = np.concatenate(pairs).reshape(-1, 2, 3)
        level = segments[:, 0, 2] == segments[:, 1, 2]
        self._scene.add_line_segments(
            "/world/grid", segments[level], (176, 184, 190), thickness=0.004
        )


def _tinted(ground: Mesh) -> trimesh.Trimesh:
    """By height, so that no two treads look alike."""
    turn = 2 * np.pi * ground.vertices[:, 2:] / _TINT_CYCLE
    colours = _GREEN + np.sin(turn) * _LIGHTER + (1 - np.cos(turn)) * _SANDIER
    matt = PBRMaterial(metallicFactor=0.0, roughnessFactor=1.0, doubleSided=True)
    visual = trimesh.visual.TextureVisuals(material=matt)
    visual.vertex_attributes["color"] = trimesh.visual.to_rgba(colours.astype(np.uint8))
    return trimesh.Trimesh(*ground, visual=visual, process=False)
