import re
import socket
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import viser
from viser.transforms import SO3
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from surefoot.errors import InputError
from surefoot.go2.body import CALF_LENGTH, FOOT_RADIUS
from surefoot.go2.joints import LEGS
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.report.viewer.following import Following
from surefoot.report.viewer.frames import Framer
from surefoot.report.viewer.panel import panel
from surefoot.report.viewer.playback import read_film
from surefoot.report.viewer.stage import DrawnRobot
from surefoot.report.viewer.window import Window
from surefoot.trials import channels
from tests.trials.pages import MARKUP, Page
from tests.trials.runs import make_header, messages, record, trial_of
from tests.viewer.runs import announced_run, own_runs


@pytest.fixture(scope="module")
def stream():
    return list(messages(3, stop=2.5, truth=False))


@pytest.fixture(scope="module")
def window():
    with closing(Window("127.0.0.1", 0)) as window:
        yield window


def between(stream, start, end):
    return [message for message in stream if start <= message[2] < end]


def shown(window):
    return re.sub(r"\s+", " ", Page(window.panel.content).text)


def test_a_watcher_reads_the_rings_and_cannot_write_them(stream):
    with announced_run(notes=MARKUP + "\udcff") as publish:
        (run,) = own_runs()
        exchange = run.watch()
        publish(between(stream, 0, 1))
        assert run.alive
        assert run.header.notes.startswith(MARKUP)
        assert exchange.bus[channels.GUARD].latest()[1].time == pytest.approx(0.998)
        for topic, _, time, data in stream[:6]:
            with pytest.raises(TypeError, match="readonly"):
                exchange.rings[topic].publish(time, data)
    assert not run.alive
    assert not own_runs()
    with pytest.raises(OSError):
        run.watch()


def test_the_live_view_follows_one_run_and_then_the_next(window, stream, monkeypatch):
    monkeypatch.setattr("surefoot.report.viewer.following._SEARCH_PERIOD", 0.0)
    monkeypatch.setattr(Window, "watched", True)
    following = Following(window, own_runs)

    def step():
        following.step()
        return shown(window)

    assert "Waiting for a run" in step()
    with announced_run(notes="first") as publish:
        assert "The run is starting" in step()
        publish(between(stream, 0, 2))
        assert re.search(r"Walking 1.998 s No fault Forward m/s wanted 0.50 estimated 0.42", step())
        publish(between(stream, 2, 3))
    assert re.search(r"has ended.* Damped 2.998 s Stopped: the trunk tilted", step())
    with announced_run(notes="second") as publish:
        publish(between(stream, 0, 0.5))
        assert re.search(r"Notes: second.* Standing 0.498 s", step())


def test_nothing_is_drawn_until_a_browser_connects(window, stream, monkeypatch):
    following = Following(window, own_runs)
    window.show(None)
    with announced_run() as publish:
        publish(between(stream, 0, 2))
        following.step()
        assert "Walking" not in shown(window)
        monkeypatch.setattr(Window, "watched", True)
        following.step()
        assert "Walking 1.998 s" in shown(window)


def test_frames_are_the_same_however_a_run_is_cut_up(stream):
    whole = Framer().frames(trial_of(stream).tables)
    framer = Framer()
    cuts = [0, 0, 0.001, 1.2, 1.2, 3]
    parts = [framer.frames(trial_of(between(stream, *span)).tables) for span in pairwise(cuts)]
    assert len(whole) == 1500
    for name in whole.dtype.names:
        np.testing.assert_allclose(np.concatenate(parts)[name], whole[name], atol=1e-6)
    assert whole["position"][-1] == pytest.approx([1.5 * 0.4 + 3 * 0.02, 0, 0.3], abs=0.002)


def test_the_trunk_heads_where_the_odometry_says(stream):
    trial = trial_of(stream[:60])
    trial.guard["pose"], trial.guard["pose_covariance"] = (1, 2, 2.5), 1e-4
    frame = Framer().frames(trial.tables)[-1]
    assert frame["position"] == pytest.approx([1, 2, 0.3])
    assert roll_pitch_yaw(frame["quaternion"]) == pytest.approx([0.1, 0, 2.5], abs=1e-5)


def test_the_drawn_feet_are_where_the_kinematics_put_them(window, stream):
    frame = Framer().frames(trial_of(stream[:60]).tables)[0]
    frame["position"], frame["quaternion"] = (0, 0, FOOT_RADIUS), (1, 0, 0, 0)
    frame["q"] += np.random.default_rng(0).uniform(-0.5, 0.5, 12)
    robot = DrawnRobot(window.server.scene, "/other")
    assert robot.soles(frame) == pytest.approx(foot_positions(frame["q"]), abs=1e-6)

    robot.pose(frame)
    for leg, expected in zip(LEGS, foot_positions(frame["q"]), strict=True):
        (path,) = (link.name for link in robot._links.values() if link.name.endswith(f"{leg}_calf"))
        foot = np.array([0, 0, -CALF_LENGTH])
        for link in reversed(robot._links.values()):  # as the browser composes them
            if path.startswith(link.name):
                foot = link.position + SO3(link.wxyz) @ foot
        assert foot - [0, 0, FOOT_RADIUS] == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_garbage_from_the_robot_is_still_shown(window, stream):
    trial = trial_of(stream)
    trial.lowstate["imu_state"]["quaternion"][1000:] = np.nan
    trial.lowstate["motor_state"]["q"][900:, 2] = np.inf
    trial.lowstate["imu_state"]["gyroscope"][800:] = 3e38
    trial.guard["velocity"][1100:], trial.guard["stop_reason"][1400:] = np.nan, 62
    frames = Framer().frames(trial.tables)
    window.begin(trial.header)
    window.stage.extend(frames)
    window.show(frames)
    assert "Stopped: fault_62" in shown(window)


def test_users_text_stays_text(stream):
    header = make_header(notes=MARKUP, policy_name=MARKUP + "\udcff")
    page = Page(panel(header, Framer().frames(trial_of(stream).tables), MARKUP))
    assert page.text.count(MARKUP) == 3
    assert not {"img", "script"} & set(page.tags)


def test_a_log_of_the_first_release_plays_at_every_tick():
    frames = read_film(Path(__file__).parents[1] / "trials/fixtures/format1.mcap").frames
    assert np.diff(frames["time"]) == pytest.approx(0.002)
    assert frames["position"][:, 2].max() > 0.25


def test_what_cannot_be_shown_or_served_is_refused(tmp_path):
    with pytest.raises(InputError, match="nothing to show"):
        read_film(record(tmp_path / "empty.mcap", []))
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        Window("127.0.0.1", taken.getsockname()[1])


def test_no_page_can_have_the_view_published(window, monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("it called the relay"))
    assert window.server.request_share_url() is None


@pytest.mark.parametrize(
    ("host", "origin", "admitted"),
    [
        ("127.0.0.1:8080", "http://127.0.0.1:8080", True),
        ("localhost:9000", "http://localhost:9000", True),  # through a tunnel
        ("[::1]:8080", "http://[::1]:8080", True),
        ("127.0.0.1:8080", None, True),  # not a browser
        ("127.0.0.1:8080", "https://other.test", False),
        ("127.0.0.1:8080", "http://127.0.0.1:3000", False),
        ("127.0.0.1:8080", "null", False),  # a file, or a sandboxed frame
        ("other.test:8080", "http://other.test:8080", False),  # a name pointed at this computer
    ],
)
def test_only_the_viewers_own_page_can_read_the_run(window, host, origin, admitted):
    def first_message():
        line = socket.create_connection(("127.0.0.1", window.port))
        protocol = [f"viser-v{viser.__version__}"]
        with connect(f"ws://{host}", sock=line, origin=origin, subprotocols=protocol) as client:
            return client.recv(timeout=30)

    if admitted:
        assert first_message()
    else:
        with pytest.raises(InvalidStatus, match="403"):
            first_message()
