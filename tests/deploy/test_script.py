import pytest

from surefoot.deploy.script import MAX_STEPS, Script, Step, read_script
from surefoot.errors import InputError

EXPECTED = Script(steps=(Step(duration=2, vx=0.5), Step(duration=1.5, vx=0.001, wz=-0.4)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "duration,vx,vy,wz\n2,0.5,0,0\n1.5,1e-3,0,-0.4\n"),
        ("my walk.CSV", "\ufeffDuration;VX;WZ\r\n\r\n2;0,5;0\r\n;;\r\n1,5;0,001;\u22120,4\r\n"),
        ("b.csv", 'Lab walk\nsep=,\n"wz", "duration", "vx",\n# go\n0,2,.5,\n-0.4,1.5,0.001,'),
        ("c.tsv", "duration\tvx\twz\tNotes\n2\t0.5\t0\tgo, slowly\n1.5\t0.001\t-0.4"),
        ("blank.csv", "duration,vx,vy,wz,policy\n2,0.5,,,\n1.5,0.001,,-0.4,\n"),
        ("short.csv", "duration,vx,wz\n2,0.5\n1.5,0.001,-0.4\n"),
        ("pandas.csv", ",Unnamed: 0,duration,vx,wz\n0,0,2,0.5,0\n1,1,1.5,0.001,-0.4\n"),
        ("numpy.csv", "# duration,vx,wz\n2.0e+00,5.0e-01,0.0e+00\n1.5e+00,1.0e-03,-4.0e-01\n"),
        ("spaces.csv", "# duration vx wz\n2.0e+00 5.0e-01 0.0e+00\n1.5e+00 1.0e-03 -4.0e-01\n"),
        ("remark.csv", "# duration, wz, vx\nduration,vx,wz\n2,0.5,0\n1.5,0.001,-0.4\n"),
        ("d.yaml", "- {duration: 2, vx: 0.5}\n- {duration: 1.5, vx: 1e-3, wz: -.4}\n"),
        (
            "e.yml",
            "\ufeffSteps:\r\n- {Duration: 2, VX: .5}\r\n- {duration: 1.5, vx: 1e-3, wz: -.4}",
        ),
    ],
)
def test_scripts_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_script(tmp_path / name) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2,0.5,0,0\n", "no header row"),
        ("duration,vx\n", "at least 1"),
        ("duration,vx\n2,0,5\n", "line 2: '5' has no column"),
        ("duration,vx\n,0.5\n", "line 2: duration"),
        ("duration,vx,vy,wz\n2,0,5\n", "line 2: '0,5' may be one number or two"),
        (",duration,vx\n0.5,2,0\n", "line 2: '0.5' has no column"),
        ("duration,vx\n\n2,nan\n", "line 3: vx"),
        ("duration,vx\n#N/A,0.5\n2,0\n", "line 2: duration"),
        ("duration,vx\n-2,0\n", "line 2: duration"),
        ("duration,speed\n2,0.5\n", "speed: unknown key"),
        ("duration,vx,VX\n2,0.5,0.1\n", "two columns are named 'vx'"),
        ("duration\n" + "1\n" * 50_000, "limit of 20000 steps"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_script_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "walk.csv").write_text(text)
    with pytest.raises(InputError, match=f"walk.csv.*{cause}"):
        read_script(tmp_path / "walk.csv")


def test_each_step_holds_for_its_duration():
    commands = [EXPECTED.command_at(time).tolist() for time in (0, 1.99, 2, 3.5)]
    assert commands == [[0.5, 0, 0], [0.5, 0, 0], [0.001, 0, -0.4], [0, 0, 0]]
    assert EXPECTED.duration == 3.5


def test_a_yaml_script_may_be_as_long_as_a_csv(tmp_path):
    third = 1 / 3
    step = f"- duration: {third}\n  vx: {third}\n  vy: -{third}\n  wz: -{third}\n  policy: 2\n"
    (tmp_path / "long.yaml").write_text(step * MAX_STEPS)
    last = Step(duration=third, vx=third, vy=-third, wz=-third, policy="2")
    assert read_script(tmp_path / "long.yaml").steps[MAX_STEPS - 1] == last
