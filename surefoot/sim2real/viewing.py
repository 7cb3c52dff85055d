"""A window on the virtual Go2, and pictures of it. MuJoCo draws, whichever engine simulates."""

import os
import sys
import time
import warnings

import mujoco
import numpy as np
from numpy.typing import NDArray

from surefoot.errors import InputError
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.state import JOINT_Q, QUATERNION
from surefoot.sim2real.physics.interface import POSITION
from surefoot.sim2real.physics.mujoco_physics import GROUND, world_spec
from surefoot.sim2real.physics.robot_spec import Spec
from surefoot.sim2real.virtual_go2 import VirtualGo2

_FRAME_PERIOD = 1 / 30  # s of wall-clock time


class _Scene:
    """A lit and textured copy of the world, posed from the robot's readings and never stepped."""

    def __init__(self, robot: VirtualGo2) -> None:
        self._robot = robot
        spec = world_spec(robot.config.model_copy(update={"suspended": False}), robot.terrain)
        _decorate(spec)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self._joints = [self.model.joint(name).qposadr[0] for name in JOINT_NAMES]

    def aim(self, camera: Spec) -> None:
        camera.distance, camera.azimuth, camera.elevation = 1.5, 125.0, -18.0

    def pose(self, camera: Spec) -> None:
        readings = self._robot.physics.readings
        position = readings[POSITION]
        self.data.qpos[:7] = *position, *readings[QUATERNION]
        self.data.qpos[self._joints] = readings[JOINT_Q]
        self.data.mocap_pos[0, :2] = self._robot.terrain.tile_centre(*position[:2])
        self.model.light_pos[-1] = position - 4 * self.model.light_dir[-1]
        camera.lookat[:] = position - [0, 0, 0.08]
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)


def require_display() -> None:
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise InputError("--viewer needs a display, and DISPLAY is not set. Run without --viewer.")


class Viewer:
    """An interactive window that follows the robot. Closing it leaves the simulation running."""

    def __init__(self, robot: VirtualGo2) -> None:
        require_display()
        import glfw
        from mujoco import viewer

        # MuJoCo's viewer ends the whole process if it cannot reach the display.
        with warnings.catch_warnings(action="ignore"):
            reachable = glfw.init()
        if not reachable:
            raise InputError("--viewer cannot open the display. Check DISPLAY, or run without it.")
        self._scene = scene = _Scene(robot)
        self._window = viewer.launch_passive(
            scene.model, scene.data, show_left_ui=False, show_right_ui=False
        )
        scene.aim(self._window.cam)
        self._next_frame = 0.0

    def sync(self) -> None:
        """Show the robot as it is now. Call it as often as you like: it draws 30 times a second."""
        now = time.monotonic()
        if now >= self._next_frame and self._window.is_running():
            self._next_frame = now + _FRAME_PERIOD
            with self._window.lock():
                self._scene.pose(self._window.cam)
            self._window.sync()

    def close(self) -> None:
        self._window.close()


class Camera:
    """Renders without a window. With no display, set MUJOCO_GL to egl or osmesa before import."""

    def __init__(self, robot: VirtualGo2, width: int = 960, height: int = 540) -> None:
        self._scene = scene = _Scene(robot)
        scene.model.vis.global_.offwidth, scene.model.vis.global_.offheight = width, height
        self._renderer = mujoco.Renderer(scene.model, height, width)
        self._camera = mujoco.MjvCamera()
        scene.aim(self._camera)

    def frame(self) -> NDArray[np.uint8]:
        """The robot as it is now: (height, width, 3) RGB."""
        self._scene.pose(self._camera)
        self._renderer.update_scene(self._scene.data, self._camera)
        pixels: NDArray[np.uint8] = self._renderer.render()
        return pixels

    def close(self) -> None:
        self._renderer.close()


def _decorate(spec: Spec) -> None:
    kinds, patterns = mujoco.mjtTexture, mujoco.mjtBuiltin
    spec.add_texture(
        name="surefoot_sky",
        type=kinds.mjTEXTURE_SKYBOX,
        builtin=patterns.mjBUILTIN_GRADIENT,
        rgb1=[0.55, 0.7, 0.88],
        rgb2=[0.95, 0.96, 0.98],
        width=64,
        height=384,
    )
    spec.add_texture(
        name=GROUND,
        type=kinds.mjTEXTURE_2D,
        builtin=patterns.mjBUILTIN_CHECKER,
        rgb1=[0.42, 0.5, 0.47],
        rgb2=[0.48, 0.56, 0.52],
        width=128,
        height=128,
    )
    material = spec.add_material(name=GROUND, texuniform=True, texrepeat=[2, 2], specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = GROUND
    for geom in spec.body(GROUND).geoms:
        geom.material = GROUND
    spec.worldbody.add_light(dir=[-0.45, 0.3, -0.85], cutoff=70, exponent=0, diffuse=[0.6] * 3)
    spec.visual.headlight.ambient = spec.visual.headlight.diffuse = [0.3] * 3
    spec.stat.extent = 2.0  # the clipping planes scale with it
