"""The 3D scene: the robot, its ground, its path and its footprints."""

import bisect
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import viser
from pydantic import ValidationError

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.report.pages.blocks import COLOURS
from surefoot.report.viewer.robot import Robot
from surefoot.sim2real.physics.terrain import Terrain, make_terrain
from surefoot.sim2real.sim_config import SimConfig
from surefoot.trials.header import Header
from surefoot.trials.tables import Table

_GROUND_REACH = 4.0  # m around the robot. It is drawn anew when the robot has gone a third of that.
_PATH_STEP = 0.04  # m between points of the path
_MOST_PATH, _MOST_FOOTPRINTS = 2000, 200  # the latest are drawn
_NEWER = 32  # points, at most, that are sent again when one is added
_COLOURS = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS], np.uint8)


class _Marks:
    """Points in the order of their times."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._times: list[float] = []
        self.points: list[Array] = []
        self._shown: dict[str, tuple[int, int]] = {}

    def add(self, time: float, point: Array) -> None:
        if np.isfinite(point).all():
            self._times.append(time)
            self.points.append(point)

    def changed(self, time: float) -> Iterator[tuple[str, Array]]:
        """The latest points up to `time`, in two parts that share a point, each if it changed.

        The long, older part seldom does.
        """
        count = bisect.bisect_right(self._times, time)
        cut = max(count - 1, 0) // _NEWER * _NEWER
        parts = {"older": (max(cut - self._most, 0), min(cut + 1, count)), "newer": (cut, count)}
        for name, span in parts.items():
            if self._shown.get(name) != span:
                self._shown[name] = span
                yield name, np.array(self.points[slice(*span)])


class Stage:
    """Shows one run at a time. The world moves under a camera that stays on the robot."""

    def __init__(self, server: viser.ViserServer) -> None:
        self._scene = scene = server.scene
        server.initial_camera.position, server.initial_camera.look_at = (
            (0.6, -1.25, 0.5),
            (0, 0, -0.1),
        )
        # An environment map and shadows would halve the frame rate of a browser with no GPU.
        scene.configure_environment_map(None)
        scene.configure_default_lights(cast_shadow=False)
        scene.add_light_hemisphere("/sky", intensity=1.6, position=(0.3, -0.5, 1))
        self._world = scene.add_frame("/world", show_axes=False)
        self._robot = Robot(scene, "/world/robot")
        self._terrain: Terrain | None = None
        self.begin(None)

    def begin(self, header: Header | None) -> None:
        self._path, self._footprints = _Marks(_MOST_PATH), _Marks(_MOST_FOOTPRINTS)
        self._down = np.ones(4, bool)
        self._ground_at = np.full(2, np.inf)
        self._terrain = None
        if header and header.source not in ("robot", "attach"):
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

    def show(self, recent: Table, follow: bool) -> None:
        """`recent` ends with the frame to show."""
        frame = recent[-1]
        self._robot.pose(frame)
        if np.isfinite(frame["position"]).all():
            self._draw_ground(frame["position"][:2].astype(float))
            if follow:
                self._world.position = -np.nanmean(recent["position"][-100:], axis=0)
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
            vertices, faces = self._terrain.mesh(x, y, _GROUND_REACH)
            self._scene.add_mesh_simple(
                "/world/ground",
                vertices,
                faces,
                color=(112, 128, 116),
                flat_shading=True,
                side="double",
            )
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
