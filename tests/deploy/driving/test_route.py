import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.deploy.pursuit import Pursuit
from surefoot.deploy.route import Route, read_route
from surefoot.errors import InputError
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import Envelope
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.replaying import replay_log
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.reader import read_log
from surefoot.trials.summary import summarise
from tests.cli.command_line import invoke

DT = 0.02
ENVELOPE = Envelope(SafetyConfig(), np.array([-0.5, -0.3, -1]), np.array([1, 0.3, 1]), False)


def route_of(*rows):
    return Route(
        waypoints=[dict(zip(("x", "y", "yaw", "speed"), row, strict=False)) for row in rows]
    )


def follow(route, dead_band=0.0, envelope=ENVELOPE, turns_above=0.0):
    """The poses and commands of a point that obeys with a lag of 0.25 s."""
    pursuit, pose, velocity, poses, commands = Pursuit(route, envelope), np.zeros(3), 0, [], []
    stuck_for = 0.0
    while not pursuit.arrived:
        advances = pursuit.advances
        commands.append(command := pursuit.step(*pose, DT))
        stuck_for = stuck_for + DT if advances == pursuit.advances else 0.0
        assert stuck_for < 15 and len(poses) < 20_000
        velocity = velocity + DT / 0.25 * (
            command * (np.linalg.norm(command) > dead_band) - velocity
        )
        velocity[2] *= np.hypot(*command[:2]) >= turns_above
        step = complex(*velocity[:2]) * np.exp(1j * pose[2])
        poses.append(pose := pose + DT * np.array([step.real, step.imag, velocity[2]]))
    return np.array(poses), np.array(commands)


def nearest(poses, point):
    return np.hypot(*(poses[:, :2] - point[:2]).T).min()


coordinate = st.integers(-20, 20).map(lambda n: n / 10)
yaw = st.none() | st.floats(-math.pi, math.pi)


@settings(max_examples=40)
@given(st.lists(st.tuples(coordinate, coordinate, yaw), min_size=1, max_size=4))
def test_any_route_is_followed_to_its_end_inside_the_envelope(rows):
    poses, commands = follow(route_of(*rows))
    assert max(nearest(poses, row) for row in rows) < 0.3
    assert nearest(poses[-1:], rows[-1]) < 0.15
    if rows[-1][2] is not None:
        assert abs(math.remainder(poses[-1, 2] - rows[-1][2], math.tau)) < 0.2
    assert (commands >= ENVELOPE.low).all() and (commands <= ENVELOPE.high).all()


def test_there_and_back_reaches_the_far_end():
    poses, _ = follow(route_of((2, 0), (0, 0)))
    assert poses[:, 0].max() > 1.85


@pytest.mark.parametrize("with_yaw", [False, True])
def test_a_planners_dense_noisy_path_is_walked_without_halting(with_yaw):
    angles, noise = (
        np.linspace(0, math.pi, 600)[1:],
        np.random.default_rng(0).normal(0, 0.01, (599, 2)),
    )
    points = np.column_stack([2 * np.sin(angles), 2 - 2 * np.cos(angles)]) + noise
    poses, commands = follow(route_of(*(np.column_stack([points, angles]) if with_yaw else points)))
    assert commands[10:-150, 0].min() > 0.4
    assert np.abs(np.hypot(poses[:, 0], poses[:, 1] - 2) - 2).max() < 0.1


def test_a_recorded_path_whose_speed_wavers_is_walked_without_halting():
    random = np.random.default_rng(1)
    xs, ys = random.normal(0, 0.01, (2, 500))
    rows = zip(xs + np.linspace(0, 5, 500), ys, random.uniform(0.4, 0.5, 500), strict=True)
    _, commands = follow(route_of(*((x, y, None, speed) for x, y, speed in rows)))
    assert commands[10:-150, 0].min() > 0.3


def test_a_yaw_is_met_at_its_waypoint():
    poses, _ = follow(route_of((2, 0, 1.5), (4, 0)))
    assert nearest(poses[poses[:, 2] > 1.35], (2, 0)) < 0.15


def test_a_waypoint_sets_the_speed_of_its_leg():
    poses, commands = follow(route_of((3, 0, None, 0.2), (9, 0, None, 0.9)))
    assert commands[np.searchsorted(poses[:, 0], [1.5, 6]), 0] == pytest.approx([0.2, 0.9])


def test_a_policy_that_ignores_small_commands_or_cannot_sidestep_still_arrives():
    square = route_of((2, 0), (2, 2), (0, 2), (0, 0, 0))
    ahead_only = Envelope(SafetyConfig(), np.array([0, 0, -1]), np.array([1, 0, 1]), False)
    for poses, _ in (follow(square, dead_band=0.3), follow(square, envelope=ahead_only)):
        assert nearest(poses[-1:], (0, 0)) < 0.17


@pytest.mark.parametrize("slides", [[0.1, 0.0], [0.6] * 20])
def test_a_robot_that_slides_off_its_goal_tries_again_but_not_for_ever(slides):
    pursuit, x, rests, moved = Pursuit(route_of((1, 0)), ENVELOPE), 0.0, 0, True
    while not pursuit.arrived:
        vx = pursuit.step(x, 0.0, 0.0, DT)[0]
        if moved and not vx:
            x, rests = x + slides[rests], rests + 1
        x, moved = x + DT * vx, bool(vx)
    assert rests >= 2 and (abs(x - 1) < 0.05) == (slides[-1] == 0)


def test_a_policy_that_cannot_turn_on_the_spot_walks_its_turns():
    poses, _ = follow(route_of((2, 0), (2, 2), (0, 2), (2, 2)), turns_above=0.25)
    assert max(nearest(poses, corner) for corner in ((2, 0), (0, 2))) < 0.2
    assert nearest(poses[-1:], (2, 2)) < 0.1


def test_files_as_people_save_them(tmp_path):
    texts = {
        "plain.csv": "x,y,yaw\n1.5,0,\n2,-1,0.5\n",
        "sheet.csv": "\ufeffLab tour\r\nName;X;Y;Yaw\r\ndoor;1,5;0\r\n;;;\r\ndesk;2;-1;0,5\r\n",
        "pandas.csv": ",x,y,yaw\n0,1.5,0.0,\n1,2.0,-1.0,0.5\n",
        "numpy.csv": "# x,y,yaw\n1.5e+00,0\n2,-1,5.0e-01\n",
        "list.yaml": "- {x: 1.5, y: 0}\n- {x: 2, y: -1, yaw: 0.5}\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode())
        assert read_route(tmp_path / name) == route_of((1.5, 0), (2, -1, 0.5))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("1,2\n", "no header row"),
        ("x,y\n", "at least 1"),
        ("x,y\n1,\n", "line 2: y"),
        ("x,y\n1,nan\n", "line 2: y"),
        ("x,y\n5000,0\n", "1000"),
        ("x,y,yaw\n1,2,90\n", "not degrees"),
        ("x,y,theta\n1,2,1\n", "theta: unknown"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, complaint):
    (tmp_path / "route.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_route(tmp_path / "route.csv")


def test_a_field_robot_walks_a_route_to_its_true_end_and_the_log_replays(tmp_path):
    route, log = tmp_path / "route.csv", tmp_path / "run.mcap"
    route.write_text("x,y,yaw\n1.5,0,\n1.5,1,3\n")
    options = "--lockstep", "--variation", "field", "--seed", 1, "--log", log
    assert invoke("run", "--waypoints", route, *options)[0] == 0
    truth = read_log(log).truth
    assert truth["position"][-1, :2] - truth["position"][0, :2] == pytest.approx([1.5, 1], abs=0.2)
    assert abs(roll_pitch_yaw(truth["quaternion"][-1])[2]) == pytest.approx(3, abs=0.25)
    assert max(replay_log(log).largest.values()) == 0


def test_a_robot_that_gets_nowhere_stops_and_says_so(walker):
    config = RunConfig(controller="policy", safety={"max_speed": 0.001})
    trial = run_lockstep(walker, config, route_of((0.49, 0)), until=lambda tick: tick.time > 60)
    assert summarise(trial)["stop_reason"] == "route_blocked"


def off_path(poses, points):
    return max(nearest(poses, np.array(point)) for point in points)


@pytest.mark.parametrize(("radius", "speed"), [(0.9, 2.0), (0.4, 0.5), (0.25, 1.0)])
def test_a_small_loop_is_walked_all_the_way_round_at_any_speed(radius, speed):
    angles = np.linspace(0, math.tau, 50)[1:]
    points = radius * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
    poses, _ = follow(route_of(*((x, y, None, speed) for x, y in points)))
    assert off_path(poses, points) < 0.13


@pytest.mark.parametrize("degrees", [30, 45, 60, 90, 150])
@pytest.mark.parametrize(("spacing", "speed"), [(0.07, 0.5), (0.1, 0.5), (2.1, 1.0)])
def test_a_corner_is_reached_however_close_its_waypoints_lie(degrees, spacing, speed):
    steps = np.arange(spacing, 2.1001, spacing)
    points = np.concatenate([steps, steps[-1] + steps * np.exp(1j * math.radians(degrees))])
    poses, _ = follow(route_of(*((each.real, each.imag, None, speed) for each in points)))
    assert nearest(poses, np.array([steps[-1], 0])) < 0.1


def test_a_dense_path_that_doubles_back_on_itself_is_not_straightened():
    xs = np.concatenate([np.arange(0.1, 2, 0.1), np.arange(2, 1, -0.1), np.arange(1, 3, 0.1)])
    poses, _ = follow(route_of(*((x, 0) for x in xs)))
    assert (np.maximum.accumulate(poses[:, 0]) - poses[:, 0]).max() > 0.75


def test_a_loop_goes_from_the_last_waypoint_to_the_first_for_ever():
    corners = (1, 0), (2, 0), (2, 1)
    route = Route(waypoints=route_of(*corners).waypoints, loop=True)
    pursuit, pose, visits = Pursuit(route, ENVELOPE), np.zeros(3), [None]
    for _ in range(4000):
        vx, vy, wz = pursuit.step(*pose, DT)
        step = complex(vx, vy) * np.exp(1j * pose[2])
        pose = pose + DT * np.array([step.real, step.imag, wz])
        visits += [
            each for each in corners if math.dist(each, pose[:2]) < 0.13 and each != visits[-1]
        ]
    assert visits[1:13] == [*corners] * 4 and not pursuit.arrived


def test_a_loop_that_leads_nowhere_or_could_never_end_is_refused(tmp_path):
    (route := tmp_path / "route.csv").write_text("x,y\n1,0\n")
    with pytest.raises(InputError, match="a loop needs two waypoints"):
        read_route(route, loop=True)
    route.write_text("x,y\n1,0\n0,0\n")
    with pytest.raises(InputError, match="nothing would end"):
        invoke("run", "--lockstep", "--waypoints", route, "--loop", "--log", tmp_path / "a.mcap")
