"""The user's own ground: MJCF scenes and height maps."""

import re
import struct
import zlib

import mujoco
import numpy as np
import pytest
from PIL import Image

from surefoot.deploy.gate.suite import Condition, find_suite, read_suite
from surefoot.deploy.script import Script
from surefoot.errors import InputError
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.go2.model import go2_mjcf
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.physics.backends import require_backend
from surefoot.sim2real.physics.mujoco_physics import MujocoPhysics
from surefoot.sim2real.physics.shapes import HeightField, Mesh, joined
from surefoot.sim2real.physics.terrain import make_terrain, scenery_of
from surefoot.sim2real.run_config import RunConfig, read_config
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials.summary import summarise

FLOOR = '<geom name="floor" type="plane" size="0 0 1"/>'
WALL = '<geom name="wall" type="box" size="0.1 2 0.5" pos="1 0 0.5"/>'
CROWD = "<mujoco><worldbody>" + 2001 * '<geom size="1"/>' + "</worldbody></mujoco>"
ASSETS = """<asset>
  <mesh name="wedge" vertex="0 0 0  1 0 0  0 1 0  1 1 0  1 0 .4  1 1 .3"/>
  <hfield name="hills" nrow="3" ncol="4" size=".9 .5 .3 .1" elevation="0 1 2 3 4 0 5 1 2 6 0 3"/>
</asset>"""
SHAPES = """
  <geom type="box" size=".3 .2 .1" pos="1 1 .1" euler="10 20 30"/>
  <geom type="sphere" size=".3" pos="-1 1 .1"/>
  <geom type="ellipsoid" size=".4 .2 .1" pos="-1 -1 0" euler="0 0 50"/>
  <body pos="0 1.5 0" euler="0 0 20"><geom type="cylinder" size=".3 .1" pos="0 0 .1"/></body>
  <geom type="capsule" size=".1" fromto="0 -1 0 0 -1.8 .3"/>
  <geom type="mesh" mesh="wedge" pos="1 -1.8 0" euler="0 0 15"/>
  <geom type="hfield" hfield="hills" pos="1.5 0 0.02" euler="0 0 25"/>"""


def scene(folder, body, head="", name="scene.xml"):
    (folder / name).write_text(f"<mujoco>{head}<worldbody>{body}</worldbody></mujoco>")
    return folder / name


def model(folder, body="", tail="", edit=("", "")):
    text = go2_mjcf().replace("<worldbody>", "<worldbody>" + body).replace(*edit)
    (folder / "robot.xml").write_text(text.replace("</mujoco>", tail + "</mujoco>"))
    return folder / "robot.xml"


def walk(policy, seconds=3, **sim):
    config = RunConfig(controller="policy", sim=sim)
    return run_lockstep(policy, config, Script.constant((0.5, 0, 0), seconds))


def rays(world, points):
    data, groups = mujoco.MjData(world), np.array([1, 0, 0, 0, 0, 0], np.uint8)
    mujoco.mj_kinematics(world, data)
    down = np.array([0.0, 0, -1])
    starts = np.column_stack([points, np.full(len(points), 9)])
    return [9 - mujoco.mj_ray(world, data, start, down, groups, True, -1, None) for start in starts]


def test_every_shape_lies_where_the_file_has_it_for_physics_and_for_scans(tmp_path):
    config = SimConfig(scene=scene(tmp_path, FLOOR + SHAPES, ASSETS))
    terrain, points = make_terrain(config), np.random.default_rng(0).uniform(-2.5, 2.5, (3000, 2))
    original = rays(mujoco.MjModel.from_xml_path(str(config.scene)), points)
    assert np.count_nonzero(np.abs(original) > 0.01) > 400
    np.testing.assert_allclose(
        rays(MujocoPhysics(config, terrain).model, points), original, 0, 1e-5
    )
    errors = np.abs(terrain.heights(points) - original)  # round shapes are polygons here
    assert np.quantile(errors, 0.99) < 0.004 and np.quantile(errors, 0.9) < 1e-5
    vertices, faces = terrain.mesh(0, 0, 3)
    assert (vertices[faces][..., 2].ravel() <= terrain.heights(points).max() + 0.05).all()
    assert scenery_of(config)[0].notes == ()


@pytest.mark.parametrize("kind", ["rough", "steps"])
def test_the_drawn_mesh_follows_a_repeating_terrain(kind):
    terrain = make_terrain(SimConfig(terrain=kind))
    vertices, faces = terrain.mesh(-109.7, 50.2, 3)
    middles = vertices[faces].mean(axis=1)
    gaps = terrain.heights(middles[:, :2] + 1e-7) - middles[:, 2]
    assert np.count_nonzero(np.abs(gaps) < 1e-6) >= (3000 if kind == "rough" else 2)


@pytest.mark.parametrize("key", ["scene", "model"])
def test_the_robot_meets_a_wall(tmp_path, walker, key):
    trial = walk(walker, **{key: model(tmp_path, FLOOR + WALL)})
    assert 0.4 < trial.truth["position"][:, 0].max() < 0.8


@pytest.mark.parametrize("edit", [("", ""), ('contype="1"', 'contype="0"')])
def test_a_model_that_touches_its_floor_through_pairs_walks(tmp_path, walker, edit):
    pairs = "".join(f'<pair geom1="{leg}_foot" geom2="floor"/>' for leg in ("FR", "FL", "RR", "RL"))
    trial = walk(walker, model=model(tmp_path, FLOOR, f"<contact>{pairs}</contact>", edit))
    assert summarise(trial)["stop_reason"] is None and trial.truth["position"][-1, 0] > 1
    assert trial.truth["position"][:, 2].min() > 0.04


def test_a_model_may_stand_on_a_height_field_that_its_sensors_name(tmp_path, monkeypatch):
    tail = ASSETS + '<sensor><contact geom1="FR_foot" geom2="floor"/></sensor>'
    path = model(tmp_path, '<geom name="floor" type="hfield" hfield="hills" pos="2 0 0"/>', tail)
    monkeypatch.chdir(tmp_path)
    with VirtualGo2(SimConfig(model=path.name, scene=path)) as robot:
        assert len(robot.terrain.fields) == robot.physics.model.nhfield == 1


def test_whatever_is_altered_is_named_once(tmp_path, capsys):
    props = """<geom name="mat" type="plane" size="0 0 1" friction="0.3"/>
      <geom name="paint" size="1" contype="0" conaffinity="0"/>
      <body name="ball" pos="2 0 .1"><freejoint/><geom size="0.1"/></body>"""
    path = model(tmp_path, props, edit=('damping="0.05"', 'damping="2"'))
    for _ in range(2):
        require_backend(SimConfig(model=path))
    warned = capsys.readouterr().err
    for words in "mat: the floor", "paint: left out", "ball: held still", "sim.actuator.damping":
        assert warned.count(words) == 1
    require_backend(SimConfig(model=path, actuator={"damping": 1.9}))
    assert capsys.readouterr().err == ""


def test_a_shape_keeps_its_own_friction(tmp_path):
    config = SimConfig(scene=scene(tmp_path, WALL + WALL.replace('name="wall"', 'friction="0.1"')))
    world = MujocoPhysics(config, make_terrain(config)).model
    assert world.geom_friction[-3:, 0].tolist() == [0.8, 0.8, 0.1]


def test_the_robot_starts_lying_on_a_slope_under_a_roof_at_its_heading(tmp_path):
    ramp = '<geom type="box" size="2 2 .5" pos="5 2 .3" euler="0 -12 0"/>'
    path = scene(tmp_path, FLOOR + ramp + '<geom type="box" size="9 9 .1" pos="0 0 2.5"/>')
    with VirtualGo2(SimConfig(scene=path, start=(5, 2, 90))) as robot:
        truth = robot.truth()
    assert truth.position == pytest.approx([5, 2, 0.89], abs=0.04)
    roll, _, yaw = np.degrees(roll_pitch_yaw(truth.quaternion))
    assert (roll, yaw) == pytest.approx((-12, 90), abs=1)
    with pytest.raises(InputError, match=r"cannot lie at x 0\.8.*--start"):
        require_backend(SimConfig(scene=scene(tmp_path, WALL), start=(0.8, 0)))


def test_a_start_far_out_on_a_repeating_terrain():
    with VirtualGo2(SimConfig(terrain="slope", start=(130, 0, 180))) as robot:
        position = robot.truth().position
        assert position[2] - robot.terrain.height(*position[:2]) == pytest.approx(0.08, abs=0.02)


@pytest.mark.parametrize("form", ["L", "RGB", "RGBA", "P", "16 bits", "floats", "integers"])
def test_a_height_map_is_seen_from_above_however_it_was_saved(tmp_path, form):
    grey = np.array([[0, 51, 255], [102, 0, 0]], np.uint8)
    path, scale = tmp_path / ("map.npy" if form in ("floats", "integers") else "map.PNG"), (2, 0.5)
    if form == "floats":
        scale = (2,)
        np.save(path, np.asfortranarray(grey / 510).astype(">f4"))
    elif form == "integers":
        scale = (2, 0.5 / 255)
        np.save(path, grey.astype(np.int16))
    elif form == "16 bits":
        Image.fromarray(grey.astype(np.uint16) * 257).save(path)
    else:
        Image.fromarray(grey).convert(form).save(path)
    terrain = make_terrain(SimConfig(scene=path, scene_scale=scale))
    points = np.array([[-2, 1], [0, 1], [2, 1], [-2, -1], [9, 9]])
    assert terrain.heights(points) == pytest.approx([0, 0.1, 0.5, 0.2, -0.002], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "content", "scale", "message"),
    [
        ("a.npy", np.zeros((3, 3)), None, "needs its scale"),
        ("a.npy", np.zeros((3, 3), int), (0.1,), "needs its scale"),
        ("a.npy", np.zeros((3, 3, 3)), (0.1,), "is 3 by 3 by 3"),
        ("a.npy", np.zeros((2300, 2300), bool), (0.1, 1), "limit of 5,000,000"),
        ("a.npy", np.full((3, 3), np.nan), (0.1,), "Fill its holes"),
        ("a.npy", -9999 * np.eye(3), (0.1,), "stands for a hole"),
        ("a.npy", np.full((3, 3), None), (0.1,), "not an array of numbers"),
        ("a.npy", "", (0.1,), "not an array of numbers"),
        ("a.png", Image.new("RGB", (3, 3), "red"), (0.1, 1), "colour"),
        ("a.png", Image.new("L", (3, 3)), (0.1,), "height of white"),
        ("a.png", "text", (0.1, 1), "not a usable PNG"),
        ("a.xml", "<mujoco/>", (0.1,), "its own sizes"),
        ("a.stl", "solid", None, "an MJCF"),
        ("a.xml", CROWD, None, "limit"),
    ],
    ids=range(14),
)
def test_a_bad_scene_is_refused_with_its_cause(tmp_path, name, content, scale, message):
    path = tmp_path / name
    if isinstance(content, str):
        path.write_text(content)
    else:
        np.save(path, content) if isinstance(content, np.ndarray) else content.save(path)
    with pytest.raises(InputError, match=message):
        require_backend(SimConfig(scene=path, scene_scale=scale))


def test_preflight_walks_a_configs_scene_and_a_suites_and_keeps_its_floor_clear(tmp_path, walker):
    path = scene(tmp_path, FLOOR + WALL)
    (tmp_path / "run.yaml").write_text("sim: {scene: scene.xml, start: [-3, 0], model: robot.xml}")
    model(tmp_path, WALL)
    candidate = Candidate("", walker, read_config(tmp_path / "run.yaml"), tmp_path)
    own = candidate.conditions(read_suite(find_suite("default")))["own scene"]
    for condition, start in (own, (-3, 0)), (Condition(scene="scene.xml"), (0, 0, 0)):
        sim = candidate.walk("", condition, 3).config.sim
        assert (sim.scene, sim.start, condition.required) == (path, start, True)
    assert make_terrain(candidate.tours()[0].config.sim).solids == ()


def mesh_scene(folder, vertices, faces, body=""):
    points, corners = (" ".join(map(str, np.ravel(each))) for each in (vertices, faces))
    corners = corners and f'face="{corners}"'
    asset = f'<asset><mesh name="ground" vertex="{points}" {corners}/></asset>'
    return scene(folder, body + '<geom type="mesh" mesh="ground"/>', asset)


def surface(xs, ys, height, bottom=None):
    """A grid of triangles. With a `bottom`, the same grid lies level under it, facing down."""
    x, y = (each.ravel() for each in np.meshgrid(xs, ys))
    faces = HeightField(np.zeros((len(ys), len(xs))), (1, 1)).mesh().faces
    top = Mesh(np.column_stack([x, y, height(x, y)]), faces)
    if bottom is None:
        return top
    return joined([top, Mesh(np.column_stack([x, y, bottom(x, y)]), faces[:, ::-1])])


def test_a_convex_mesh_whose_points_are_all_but_coplanar_throws_nobody(tmp_path):
    for seed in 0, 6, 14:
        random = np.random.default_rng(seed)
        xs = -2, *np.sort(random.uniform(-2, 6, 3)).round(1), 6
        points = np.array([(x, y, z) for x in xs for y in (-2, 2) for z in (0, -0.5)])
        points[:, 2] += 1e-7 * random.integers(-1, 2, len(points))
        with VirtualGo2(SimConfig(scene=mesh_scene(tmp_path, points, []))) as robot:
            assert robot.truth().position == pytest.approx([0, 0, 0.08], abs=0.02)


def test_a_concave_mesh_is_lain_on_and_walked_on(tmp_path, walker):
    depth = 0.1
    xs, profile = [-3, 0.7, 0.9, 1.3, 2.7, 3.1, 7], [0, 0, 0, -depth, -depth, 0, 0]
    ground = surface(xs, [-2, 2], lambda x, _: np.interp(x, xs, profile), lambda x, _: 0 * x - 0.5)
    trial = walk(walker, 4, scene=mesh_scene(tmp_path, *ground))
    assert summarise(trial)["ending"] == "finished"
    assert np.linalg.norm(trial.truth["velocity"], axis=1).max() < 1.5
    _, _, z = trial.truth["position"][trial.truth["position"][:, 0] > 1.6][0]
    assert z + depth == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("wound", [1, -1])
def test_an_arch_keeps_its_opening_however_its_faces_are_wound(tmp_path, wound):
    def underside(x, _):
        return np.where(np.abs(x - 2) < 0.55, 0.8, 0.0)

    arch = surface([1, 1.49, 1.5, 2.5, 2.51, 3], [-1, 1], lambda x, _: 0 * x + 1, underside)
    lid = surface([1, 3], [-1, 1], lambda x, _: 0 * x + 1)  # one face over pillars and opening
    vertices, faces = joined([lid, Mesh(arch.vertices, arch.faces[10:])])
    terrain = make_terrain(
        SimConfig(scene=mesh_scene(tmp_path, vertices, faces[:, ::wound], FLOOR))
    )
    points = np.array([[1.2, 0.3], [2.0, 0.3], [2.8, -0.6], [4.0, 0.0]])
    assert terrain.heights(points) == pytest.approx([1, 1, 1, 0], abs=1e-5)
    assert terrain.heights(points, ceiling=0.5) == pytest.approx([1, 0, 1, 0], abs=1e-5)


@pytest.mark.parametrize("points", [9, 41])
def test_an_open_surface_keeps_its_hollows_as_columns_or_as_a_height_field(tmp_path, points):
    steps = np.linspace(-1.5, 1.5, points)
    path = mesh_scene(tmp_path, *surface(steps, steps, lambda x, y: 0.1 * np.sin(2 * x + y)))
    config, places = SimConfig(scene=path), np.random.default_rng(0).uniform(-1.4, 1.4, (200, 2))
    terrain, original = make_terrain(config), rays(mujoco.MjModel.from_xml_path(str(path)), places)
    np.testing.assert_allclose(terrain.heights(places), original, 0, 5e-4)
    np.testing.assert_allclose(
        rays(MujocoPhysics(config, terrain).model, places), original, 0, 5e-4
    )
    assert bool(terrain.single_field()) == bool(scenery_of(config)[0].notes) == (points == 41)


@pytest.mark.parametrize(("kind", "channels"), [(4, "va"), (2, "vvv"), (6, "vvva")])
def test_a_png_of_16_bits_keeps_them_all_in_any_channels(tmp_path, kind, channels):
    values = np.array([[0, 1, 258], [65535, 40000, 255]])
    pixels = np.dstack([values if each == "v" else 0 * values + 65535 for each in channels])
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", 3, 2, 16, kind),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)),
        b"IEND",
    )
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    (tmp_path / "map.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    (field,) = make_terrain(SimConfig(scene=tmp_path / "map.png", scene_scale=(1, 65.535))).fields
    assert field.grid[::-1] == pytest.approx(values / 1000)


def test_scenery_with_many_joints_stays_and_a_robot_goes_with_its_absent_assets(tmp_path):
    plank = '<body pos=".3 0 0"><joint axis="0 1 0"/><geom type="box" size=".1 .5 .02"/>'
    bridge = f'<body pos="2 0 .1">{9 * plank}{10 * "</body>"}'
    robot = """<body pos="0 0 .4"><freejoint/><geom type="mesh" mesh="absent" material="paint"/>
      <body><joint name="go2/RL_calf_joint"/><geom size=".1"/></body></body>"""
    assets = """<asset><mesh file="absent.obj"/><texture name="t" type="2d" file="absent.png"/>
      <material name="paint" texture="t"/></asset>"""
    (scenery,) = scenery_of(SimConfig(scene=scene(tmp_path, FLOOR + bridge + robot, assets)))
    assert len(scenery.solids) == 9 and "held still" in scenery.notes[0]


def test_what_the_masks_keep_from_the_robot_is_left_out_and_named(tmp_path):
    curtain = '<geom name="curtain" size="1" pos="3 0 0" contype="2" conaffinity="2"/>'
    path = scene(tmp_path, FLOOR + WALL + curtain)
    (scenery,) = scenery_of(SimConfig(scene=path))
    assert len(scenery.solids) == 1 and "curtain: left out" in scenery.notes[0]
    path = model(tmp_path, FLOOR + WALL + curtain, edit=('contype="1"', 'contype="3"'))
    assert len(scenery_of(SimConfig(scene=path))[0].solids) == 2


def test_tilted_gravity_makes_a_slope_and_another_strength_is_named(tmp_path):
    config = SimConfig(scene=scene(tmp_path, FLOOR, '<option gravity="-0.2 0 -1.6"/>'))
    heights = make_terrain(config).heights(np.array([[0.0, 0], [8, 0], [0, 8]]))
    assert heights == pytest.approx([0, 1, 0], abs=1e-6)
    assert "a gravity of 1.61 m/s^2: not applied" in scenery_of(config)[0].notes[0]


def test_a_start_that_is_refused_comes_with_one_that_is_not(tmp_path):
    terrain = make_terrain(SimConfig(scene=scene(tmp_path, FLOOR + WALL)))
    with pytest.raises(InputError) as refusal:
        terrain.lying_pose((0.9, 0, 30))
    start = tuple(map(float, re.findall(r"--start (\S+)\.$", str(refusal.value))[0].split(",")))
    assert terrain.lying_pose(start)[0][2] == pytest.approx(0.11)
    assert 0 < start[0] < 0.9 and start[2] == 30


def test_a_detailed_concave_roof_is_not_taken_for_the_ground(tmp_path):
    steps = np.linspace(-1.5, 1.5, 41)
    roof = surface(steps, steps, lambda x, y: 2 + 0.1 * np.sin(2 * x + y))
    config = SimConfig(scene=mesh_scene(tmp_path, *roof, FLOOR))
    assert make_terrain(config).lying_pose((0, 0))[0] == pytest.approx([0, 0, 0.11])
    assert "filled to its hull" in scenery_of(config)[0].notes[0]


def test_a_scene_named_in_capitals_finds_its_includes(tmp_path):
    scene(tmp_path, WALL, name="wall.xml")
    path = scene(tmp_path, FLOOR, '<include file="wall.xml"/>', name="scene.XML")
    scene(tmp_path, FLOOR)  # another file, though MuJoCo is given this name
    (scenery,) = scenery_of(SimConfig(scene=path))
    assert len(scenery.solids) == 1
