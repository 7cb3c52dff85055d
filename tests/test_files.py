import time
from typing import Literal

import pytest
from pydantic import Field

from surefoot.errors import InputError
from surefoot.files import MAX_TEXT_BYTES, read_text, read_yaml, validate
from surefoot.settings import Settings


class Push(Settings):
    force: float = Field(0.0, ge=0, le=100)


class Config(Settings):
    format_version: Literal[1] = 1
    controller: Literal["policy", "gp-mpc"] = "policy"
    max_speed: float = 1.0
    push: Push = Push()
    pushes: tuple[Push, ...] = ()
    named: dict[str, Push] = Field(default_factory=dict)


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "my config.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return validate(Config, read_yaml(path), path)

    return load


CLEAN = "controller: gp-mpc\nmax_speed: 0.001\npush:\n  force: 10\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("10", "010"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.upper(),
        CLEAN + "format_version: '1'",
        CLEAN.replace("max_speed", "Max-Speed"),
        f"---\n{CLEAN}---\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, content):
    assert load(content) == Config(controller="gp-mpc", max_speed=0.001, push=Push(force=10))


def test_empty_files_and_sections_mean_the_defaults(load):
    assert load("# nothing\n") == load("push:\n  # force: 3\n") == Config()


def test_names_that_the_user_chose_keep_their_case(load):
    assert load("named: {Hard: {FORCE: 3}}").named == {"Hard": Push(force=3)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("push: {forse: 1}", "push.forse: unknown key. Did you mean 'force'"),
        ("zzz: 1", "Choose from: format_version, controller"),
        ("pushes: [{force: 101}]", r"pushes\[0\].force: should be less than or equal to 100"),
        ("max_speed: .nan", "max_speed: should be a finite number"),
        ("max_speed: yes", "max_speed: should be a valid number"),
        ("controller: mpc", "controller: should be .policy. or .gp-mpc."),
        ("max_speed: 0,5", "Write decimals with a point"),
        ("max_speed: 1\nmax_speed: 2", "line 2.*'max_speed' is given twice"),
        ("max_speed: 1\nMAX_SPEED: 2", "max_speed: given twice"),
        ("push:\n\tforce: 1", "line 2.*not tabs"),
        ("- 1", "should hold 'key: value' lines"),
        ("a: 1\n---\na: 2", "2 YAML documents"),
        ("max_speed: !!float fast", "not usable YAML"),
        ("a: &a [*a]", "no finished anchor"),
        ("# \xb0\n".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_refusal_names_file_field_and_fix(load, content, message):
    with pytest.raises(InputError, match=f"my config.yaml.*{message}"):
        load(content)


def test_python_tags_are_data_and_never_run(tmp_path):
    path, victim = tmp_path / "env.yaml", tmp_path / "made"
    path.write_text(
        f"a: !!python/tuple [1, -.5]\nb: !!python/object/apply:os.mkdir ['{victim}']\n"
        "c: !!python/name:math.sin ''"
    )
    assert read_yaml(path) == {"a": [1, -0.5], "b": [str(victim)], "c": "math.sin"}
    assert not victim.exists()


@pytest.mark.parametrize(
    "content",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30)),
        "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(300)),
        "[" * 100 + "]" * 100,
        "#" * (MAX_TEXT_BYTES + 1),
    ],
    ids=["alias bomb", "alias chain", "nesting", "size"],
)
def test_files_past_a_limit_are_refused_without_being_built(load, content):
    start = time.process_time()
    with pytest.raises(InputError, match="limit of"):
        load(content)
    assert time.process_time() - start < 5  # building any of them would take far longer


def test_text_loses_its_byte_order_mark_and_missing_files_are_named(tmp_path):
    path = tmp_path / "script.csv"
    with pytest.raises(InputError, match=r"script\.csv: cannot be read"):
        read_text(path)
    path.write_bytes("t,vx".encode("utf-8-sig"))
    assert read_text(path) == "t,vx"
