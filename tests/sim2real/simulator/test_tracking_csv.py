import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.go2.joints import SHORT_NAMES, STANDING_POSE
from surefoot.sim2real.fitting.tracking_csv import CsvLayout, read_tracking_csv

GAINS = CsvLayout(20, 1)
TIMES = np.arange(400) / 200
PHASES = TIMES[:, None] * np.arange(5, 17)
Q = (STANDING_POSE + 0.1 * np.sin(PHASES)).round(6)
DQ = 0.1 * np.arange(5, 17) * np.cos(PHASES)


def text(names, *columns):
    return "".join(",".join(map(str, row)) + "\n" for row in [names, *np.column_stack(columns)])


def numbered(*patterns, first=0):
    return [each.replace("*", str(first + n)) for each in patterns for n in range(12)]


USUAL = text(["time", *(f"{x}_{n}" for x in ("q", "target") for n in SHORT_NAMES)], TIMES, Q, Q)


@pytest.fixture
def read(tmp_path):
    def read(content, layout=GAINS):
        (tmp_path / "legs.csv").write_text(content, newline="\r\n")
        return read_tracking_csv(tmp_path / "legs.csv", layout)

    return read


def same(one, other):
    return all(np.allclose(*pair, equal_nan=True) for pair in zip(one, other, strict=True))


def test_a_spreadsheets_csv_reads_the_same(read):
    saved = "\ufeffLeg test\n\n" + USUAL.replace(",", ";").replace(".", ",").upper() + ";;\n"
    assert same(read(USUAL), read(saved)) and same(read(USUAL), read(f"# {USUAL}"))


@pytest.mark.parametrize("first", [0, 1])
def test_other_names_gains_in_columns_and_another_order_of_legs(read, first):
    swapped = Q.reshape(-1, 2, 2, 3)[:, :, ::-1].reshape(-1, 12)
    names = [*numbered("Pos *", "pos *_des", first=first), "Kp", "Kd"]
    content = text(names, swapped, swapped, np.tile([20, 1], (400, 1)))
    layout = CsvLayout(columns="q=Pos *,target=pos *_des", rate=200, legs="FL,FR,RL,RR")
    assert same(read(content, layout), read(USUAL))
    with pytest.raises(InputError, match=r"It has pos_\*, pos_\*_des\. Say which"):
        read(content)
    with pytest.raises(InputError, match="or give --rate"):
        read(content, layout._replace(rate=None))


def test_the_rate_is_held_to_the_recorded_speeds(read):
    content = text(numbered("a*", "b*", "v*"), Q, Q, DQ)
    layout = GAINS._replace(columns="q=a*,target=b*")
    assert abs(len(read(content, layout).q) - len(read(USUAL).q)) < 5
    with pytest.raises(InputError, match=r"speeds in v\* suggest 200 rows a second, and not 250"):
        read(content, layout._replace(rate=250))
    assert read(content, GAINS._replace(columns="q=a*,target=b*,dq=none", rate=250)).seconds < 1.6


def test_left_and_right_that_are_swapped_are_noticed(shared):
    path = shared / "reference/go2_motor_response.csv"
    with pytest.raises(InputError, match="--legs FL,FR,RL,RR"):
        read_tracking_csv(path, CsvLayout(columns="q=jpos*,target=jpos*_des"))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (CsvLayout(), "Give --kp"),
        (CsvLayout(20, float("nan")), "Give --kp"),
        (GAINS._replace(columns="angle=q*"), "write ROLE=NAME"),
        (GAINS._replace(legs="FL,FR"), "--legs: give"),
        (GAINS._replace(rate=20), "100 to 10,000 rows"),
        (GAINS._replace(rate=-200), "100 to 10,000 rows"),
    ],
)
def test_bad_options_are_refused(read, layout, message):
    with pytest.raises(InputError, match=message):
        read(USUAL, layout)


def test_legs_that_never_move_are_refused(read):
    still = np.tile(STANDING_POSE, (400, 2))
    with pytest.raises(InputError, match="hardly moved"):
        read(text(["time", *numbered("q_*", "target_*")], TIMES, still))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("q_RL_calf", "knee", "line 1: one column must be named q_RL_calf"),
        (f"\n0.01,{Q[2, 0]},", "\n0.01,nan,", "line 4: 'nan' is not a finite number"),
        (f"\n0.01,{Q[2, 0]},", "\n0.01,", "line 4: 24 cells under 25"),
        ("\n0.01,", "\n0.001,", "time does not rise after 0.005"),
        (",0.8,", ",45.8,", "radians"),
    ],
)
def test_a_bad_csv_is_refused_with_the_place(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(USUAL.replace(old, new))


def test_padded_titles_units_and_numpys_spaces_read_the_same(read):
    header, rows = USUAL.split("\n", 1)
    titled = (
        f"Leg test 2{24 * ','}\n,{12 * 'angle,'}{11 * 'goal,'}\n{header}\ns{24 * ',rad'}\n{rows}"
    )
    assert same(read(titled), read(USUAL))
    assert same(read("# " + USUAL.replace(",", " ")), read(USUAL))
    with pytest.raises(
        InputError, match="line 2: 'n/a' is not a finite number, in the column time"
    ):
        read(USUAL.replace("\n0.0,", "\nn/a,"))
