"""What can be said of a policy whose files leave things open, short of guessing."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surefoot.errors import InputError
from surefoot.policy_export.inference import fixed_shape, open_session, state_pairs
from surefoot.policy_export.locating import TORCH_SUFFIXES, PolicyFiles
from surefoot.policy_export.torch_file import checkpoint_width

_FRAMES = {
    42: "gravity, command, joint angles, joint speeds, last action",
    45: "gyro, gravity, command, joint angles, joint speeds, last action, as in `preset: genesis`",
    47: "the usual 45 and a gait phase, as in Unitree's mjlab task",
    48: "the usual 45 and linear velocity, as in `preset: legged_gym` or `playground`",
    70: "walk-these-ways: gravity, 15 commands, joint angles and speeds, two actions, four clocks",
    232: "the usual 45 and a height scan of 187",
    235: "the usual 48 and a height scan of 187, as in `preset: legged_gym_rough`",
}
_CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".pkl", ".py")
_MOST_LISTED = 8


def hints(files: PolicyFiles, model: bytes, read: list[Path]) -> str:
    """Lines on the model's inputs, and on the files beside it that are not among `read`."""
    return "".join(f"\n{line}" for line in (*_inputs(files, model), *_unread(files, read)))


def _inputs(files: PolicyFiles, model: bytes) -> Iterator[str]:
    widths: dict[str, int] = {}
    with suppress(InputError):  # the question at hand comes first
        if files.model.suffix.lower() not in TORCH_SUFFIXES:
            session = open_session(model)
            held = [state.input for state in state_pairs(session)]
            ports = (port for port in session.get_inputs() if port.name not in held)
            widths = {f" '{port.name}'": math.prod(fixed_shape(port)) for port in ports}
        elif width := checkpoint_width(model):
            widths = {"": width}
    for name, width in widths.items():
        fitting = [
            f"\n  {f'{width // size} frames of ' * (width > size)}{size}: {terms}"
            for size, terms in _FRAMES.items()
            if width % size == 0
        ]
        known = "Known layouts of that width, whose order and scales vary:" + "".join(fitting)
        yield f"The model's input{name} takes {width} values. {known if fitting else ''}".rstrip()


def _unread(files: PolicyFiles, read: list[Path]) -> Iterator[str]:
    folders = dict.fromkeys([files.model.parent, files.root, files.root / "params"])
    known = {path.resolve() for path in (*read, *files.found.values())}
    unread = [
        path
        for folder in folders
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in _CONFIG_SUFFIXES and path.resolve() not in known
    ]
    if unread:
        names = ", ".join(map(str, unread[:_MOST_LISTED])) + ", ..." * (len(unread) > _MOST_LISTED)
        yield f"These files lie beside it and were not read; they may hold the answers: {names}."
    if any(path.name == "cfgs.pkl" for path in unread):
        yield (
            "cfgs.pkl is where Genesis keeps its settings. A pickle can run code, so it is never "
            "opened. `preset: genesis` supplies the values of its stock Go2 task."
        )
