import io
from pathlib import Path

import pytest

from surefoot.cli import bringup
from surefoot.deploy.bringup.profile import Profile, Step, read_profile, write_profile
from surefoot.deploy.bringup.steps import StepResult
from surefoot.errors import InputError
from surefoot.sim2real.run_config import RunConfig
from tests.cli.command_line import invoke

FEET = {"offset": (9.0,) * 4, "gain": (0.5, 0.5, 0.0, 0.5)}
LEARNT = (
    Profile()
    .after(Step.REMOTE, StepResult(True, "two\nlines", {"idle_remote": "sends"}))
    .after(Step.FEET, StepResult(True, "", {"foot_calibration": FEET}))
    .after(Step.TAPE, StepResult(False, "9% short"))
)


def test_a_profile_is_read_as_it_was_written_and_knows_what_remains(tmp_path):
    write_profile(path := tmp_path / "robots/a.yaml", LEARNT)
    assert read_profile(path) == LEARNT
    assert read_profile(path).remaining == ["shadow", "wiggle", "silence", "stops", "tape", "catch"]
    assert read_profile(tmp_path / "absent.yaml").remaining == list(Step)


def test_a_profile_of_the_first_format_opens():
    profile = read_profile(Path(__file__).with_name("fixtures") / "profile_1.yaml")
    assert profile.idle_remote == "sends" and profile.foot_calibration and not profile.remaining


def test_a_profile_fills_in_only_what_the_config_leaves_open():
    filled = LEARNT.applied_to(RunConfig(safety={"max_tilt": 0.5}))
    assert (filled.safety.idle_remote, filled.safety.max_tilt) == ("sends", 0.5)
    assert dict(filled.estimator.foot_calibration) == FEET
    own = RunConfig(
        safety={"idle_remote": "silent"}, estimator={"foot_calibration": FEET | {"gain": [1] * 4}}
    )
    assert LEARNT.applied_to(own) == own


def test_a_damaged_profile_is_refused_with_a_way_forward(tmp_path):
    (path := tmp_path / "a.yaml").write_text("idle_remote: sometimes")
    with pytest.raises(InputError, match=r"(?s)a\.yaml.*idle_remote.*delete it"):
        read_profile(path)


def test_a_profile_that_cannot_be_written_names_the_remedy(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="XDG_STATE_HOME"):
        write_profile(tmp_path / "file/a.yaml", LEARNT)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--restart"], "Give --robot"), (["--robot", "eth0", "wiggle"], "options after the step")],
)
def test_bringup_refuses_misplaced_options(arguments, cause):
    with pytest.raises(InputError, match=cause):
        invoke("bringup", *arguments)


def test_a_person_is_asked_again_until_the_answer_makes_sense(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("go\nS\n\n\nno\nfour\n395\nnan\n3,95 m\n"))
    person = bringup.Person()
    assert [person.ready(Step.TAPE), person.ready(Step.TAPE)] == [False, True]
    assert (person.saw_each_joint_move(), person.measure()) == (False, 3.95)
