"""Finding a policy's model and its other files, from whichever of them the user named."""

import re
from pathlib import Path
from typing import NamedTuple

from surefoot.errors import InputError
from surefoot.files import read_yaml
from surefoot.policy_export.importers import leapp, rl_gym, rl_sar
from surefoot.policy_export.importers.user_file import FILE_NAME, UserFile, read_user_file
from surefoot.policy_export.inference import is_export
from surefoot.settings import fold

BUNDLED = Path(__file__).parents[1] / "policies"
TORCH_SUFFIXES = (".pt", ".pth", ".jit")
_YAML_SUFFIXES = (".yaml", ".yml")
REFINE_START = "start.json"
_PARTS_OF_A_RUN = ("exported", "params", "io_descriptors", "leapp", "checkpoints")
_DEPTH = 3  # of folders searched, as in logs/TASK/exported/policies
_CHECKPOINT = re.compile(r"(?:model|agent)_(\d+)|best_agent")
# walk-these-ways saves its two parts side by side, under these names.
_BODY, _ENCODER = "body", "adaptation_module"
_FILE_NAMES = {
    "deploy": "deploy.yaml",
    "env": "env.yaml",
    "agent": "agent.yaml",
    "descriptors": "IO_descriptors.yaml",
}
_MODEL_KEYS = {
    "user": "model",
    "leapp": "model_path",
    "rl_sar": "model_name",
    "rl_gym": "policy_path",
}


class PolicyFiles(NamedTuple):
    model: Path
    root: Path  # the trainer's folder
    found: dict[str, Path]  # by kind: user, leapp, rl_sar, rl_gym, encoder, or as _FILE_NAMES
    named: str | None  # the kind of the YAML that the user named, which then has the last word


def locate(path: Path) -> PolicyFiles:
    path = path.expanduser()
    bundled = sorted(each.stem for each in BUNDLED.glob("*.onnx"))
    if str(path) in bundled and not path.is_file():
        path = BUNDLED / f"{path}.onnx"
    if not path.exists():
        names = f", or a bundled policy: {', '.join(bundled)}" if bundled else ""
        raise InputError(f"{path}: no such file or folder. Give a model, its folder{names}.")
    if path.is_dir():
        return _from_folder(path)
    return _from_yaml(path) if path.suffix.lower() in _YAML_SUFFIXES else _from_model(path)


def policies_in(path: Path) -> list[Path]:
    """Every checkpoint or model in a folder, or each run in a folder of runs. Or else `path`."""
    folder = path.expanduser()
    if not folder.is_dir():
        return [path]
    for place in folder, folder / "checkpoints":
        files = _files_in(place, ".onnx", *TORCH_SUFFIXES)
        if len(checkpoints := [each for each in files if _CHECKPOINT.fullmatch(each.stem)]) > 1:
            # One that was also exported is taken once, as the ONNX file.
            files = [*{each.stem: each for each in sorted(checkpoints, reverse=True)}.values()]
            return sorted(files, key=lambda each: (len(each.stem), each.stem))
    if (user := folder / FILE_NAME).is_file() and read_user_file(user).model not in (None, "."):
        return [path]
    found = _models_in(folder) or _folders_with_models(folder)
    return found if len(found) > 1 else [path]


def _kind(path: Path) -> str:
    """By content, since people rename these files."""
    data = read_yaml(path)
    keys = set(map(fold, data)) if isinstance(data, dict) else set()
    if keys & {"joint_ids_map", "step_dt", "default_joint_pos"}:
        return "deploy"
    for kind, marks in (
        ("env", {"sim", "decimation"}),
        ("descriptors", {"articulations"}),
        ("leapp", {"models", "pipeline"}),
        ("rl_gym", rl_gym.MARKS),
    ):
        if marks <= keys:
            return kind
    if "model_name" in rl_sar.settings_in(data):
        return "rl_sar"
    return next((kind for kind, name in _FILE_NAMES.items() if name == path.name), "user")


def _kind_beside(path: Path) -> str | None:
    """None for a file that is absent or unreadable. It may be about anything."""
    try:
        return _kind(path)
    except InputError:
        return None


def _parent(folder: Path) -> Path:
    return folder.parent if folder.name not in ("", "..") else folder / ".."


def _root(folder: Path) -> Path:
    return _parent(folder) if folder.resolve().name in _PARTS_OF_A_RUN else folder


def _from_yaml(path: Path) -> PolicyFiles:
    kind = _kind(path)
    named = read_user_file(path).model if kind == "user" else None
    if named is not None:
        model = path.parent / Path(named).expanduser()
    elif kind == "leapp":
        model = leapp.model_path(path)
    elif kind == "rl_sar":
        model = rl_sar.model_path(path)
    elif kind == "rl_gym" and (stated := rl_gym.model_path(path)):
        model = stated
    else:
        beside = [path.with_suffix(suffix) for suffix in (".onnx", *TORCH_SUFFIXES)]
        model = next(filter(Path.is_file, beside), _root(path.parent))
    if not model.exists():
        field = _MODEL_KEYS[kind]
        raise InputError(f"{path}: {field}: {model} does not exist. Correct it, or copy the model.")
    if model.suffix.lower() in _YAML_SUFFIXES:
        raise InputError(f"{path}: model: {model.name} is YAML. Name the model or its folder.")
    files = _from_folder(model, follow_user_file=False) if model.is_dir() else _from_model(model)
    return files._replace(found=files.found | {kind: path}, named=kind)


def _from_folder(folder: Path, follow_user_file: bool = True) -> PolicyFiles:
    if follow_user_file and (user := folder / FILE_NAME).is_file() and read_user_file(user).model:
        return _from_yaml(user)
    if (config := folder / "config.yaml").is_file() and _kind_beside(config) == "rl_sar":
        return _from_yaml(config)._replace(named=None)
    if (folder / REFINE_START).is_file() and not any(folder.glob("*.onnx")):
        raise InputError(
            f"{folder}: `surefoot refine` has written no policy here. Run it again if it was "
            "interrupted. If its result was no better, keep the original."
        )
    if models := _models_in(folder):
        if len(models) == 1:
            return _from_model(models[0])
    elif models := _folders_with_models(folder):  # rl_sar's for a robot, or a trainer's of runs
        if len(models) == 1:
            return _from_folder(models[0], follow_user_file)
    elif _root(folder) != folder and folder.resolve().name not in ("exported", "checkpoints"):
        return _from_folder(_root(folder), follow_user_file)
    if models:
        listing = "".join(f"\n  {each}" for each in models[:10])
        raise InputError(f"{folder}: holds {len(models)} policies. Name one of them:{listing}")
    raise InputError(
        f"{folder}: holds no model. Expected exported/policy.onnx, or one .onnx or .pt file. "
        "Copy it there, or name it with `model:` in your YAML."
    )


def _models_in(folder: Path) -> list[Path]:
    """The best kind that is there: exports before checkpoints, and of those the last."""
    if (usual := folder / "exported/policy.onnx").exists():
        return [usual]
    for place in folder / "exported", folder, folder / "leapp":
        if models := _files_in(place, ".onnx"):
            return list(filter(_encoder_beside, models)) or models
    if exported := _files_in(folder / "exported", ".pt"):
        return exported
    files = _torch_files(folder) or _torch_files(folder / "checkpoints")
    matches = [_CHECKPOINT.fullmatch(each.stem) for each in files]
    steps = [float(match[1] or "inf") for match in matches if match]  # skrl's best comes last
    return [max(zip(steps, files, strict=True))[1]] if files and all(matches) else files


def _files_in(folder: Path, *suffixes: str) -> list[Path]:
    return [each for each in sorted(folder.glob("*")) if each.suffix.lower() in suffixes]


def _torch_files(folder: Path) -> list[Path]:
    files = _files_in(folder, *TORCH_SUFFIXES)
    return list(filter(_encoder_beside, files)) or files


def _encoder_beside(model: Path) -> Path | None:
    encoder = model.with_name(model.name.replace(_BODY, _ENCODER, 1))
    return encoder if model.name.startswith(_BODY) and encoder.is_file() else None


def _folders_with_models(folder: Path, depth: int = _DEPTH) -> list[Path]:
    found: list[Path] = []
    for each in sorted(folder.glob("[!.]*/")) if depth else ():
        found += [each] if _models_in(each) else _folders_with_models(each, depth - 1)
    return found


def _from_model(model: Path) -> PolicyFiles:
    return PolicyFiles(model, _root(model.parent), {}, None)


def with_neighbours(files: PolicyFiles) -> PolicyFiles:
    """Adds the files around the model that are about it."""
    model, root, found = files.model, files.root, {}
    namesake = model.with_suffix(".yaml")
    if namesake.is_file() and (kind := _kind(namesake)) != "user":
        found[kind] = namesake
    if "leapp" in found | files.found and (_parent(model.parent) / "params").is_dir():
        root = _parent(model.parent)  # LEAPP names its folder after the task
    for kind, name in _FILE_NAMES.items():
        for folder in root / "params", root / "io_descriptors", root, model.parent:
            if (folder / name).is_file():
                found.setdefault(kind, folder / name)
    # These name their model, and say nothing about another one in the same folder.
    config = model.parent / "config.yaml"
    if _kind_beside(config) == "rl_sar" and rl_sar.model_path(config).stem == model.stem:
        found["rl_sar"] = config
    found |= files.found
    for path in namesake, model.parent / FILE_NAME, root / FILE_NAME:
        if "user" not in found and path.is_file() and _kind(path) == "user":
            meant = path.parent / (read_user_file(path).model or "")
            if model.resolve().is_relative_to(meant.resolve()):
                found["user"] = path
    user = read_user_file(found["user"]) if "user" in found else UserFile()
    if user.encoder:
        found["encoder"] = found["user"].parent / Path(user.encoder).expanduser()
    elif encoder := _encoder_beside(model):
        found["encoder"] = encoder
    if found.get("user") == model.parent / FILE_NAME and user.model is None:
        _require_alone(model, found)
    return PolicyFiles(model, root, found, files.named)


def _require_alone(model: Path, found: dict[str, Path]) -> None:
    """Refuses a surefoot.yaml that could have been written for another model in the folder."""
    others = [
        each.name
        for each in _files_in(model.parent, model.suffix.lower())
        if each.name not in (model.name, found.get("encoder", model).name)
        and not (_CHECKPOINT.fullmatch(each.stem) or _CHECKPOINT.fullmatch(model.stem))  # one run
        and not is_export(each)
    ]
    if others:
        raise InputError(
            f"{found['user']}: does not say which model it describes, and {', '.join(others[:5])} "
            f"may have been trained differently from {model.name}. Add `model: {model.name}`, or "
            f"rename it {model.stem}.yaml. If it is right for them all, add `model: .`."
        )
