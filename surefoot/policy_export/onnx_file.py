"""Reading an ONNX file into one string of bytes, weights included."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.errors import InputError
from surefoot.files import read_bytes

VERSION_KEY = "surefoot.format_version"
MAX_MODEL_BYTES = 256 * 2**20  # no CPU on the robot could run a larger model at 50 Hz


@contextmanager
def blaming(*sources: Path) -> Iterator[None]:
    """Puts the files' names before a refusal, which keeps its type."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{' + '.join(map(str, sources))}: {error}") from None


def read_model_bytes(path: Path) -> bytes:
    data = read_bytes(path, MAX_MODEL_BYTES)
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: is a Git LFS pointer, not a model. Run `git lfs pull`.")
    return data


def is_export(path: Path) -> bool:
    """Whether Surefoot wrote it."""
    return path.suffix == ".onnx" and VERSION_KEY.encode() in read_bytes(path, MAX_MODEL_BYTES)


def parse_onnx(path: Path, data: bytes) -> tuple[bytes, dict[str, str]]:
    """The model in one piece, and its metadata."""
    import onnx  # late: it takes longer to load than all the rest, and exports never need it
    from onnx.external_data_helper import load_external_data_for_model, uses_external_data

    try:
        model = onnx.load_from_string(data)
    except Exception:  # protobuf's DecodeError
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError(f"{path}: not an ONNX model, or a damaged one. Export or copy it again.")
    external = {
        entry.value
        for tensor in filter(uses_external_data, model.graph.initializer)
        for entry in tensor.external_data
        if entry.key == "location"
    }
    if external:
        try:
            if sum((path.parent / name).stat().st_size for name in external) > MAX_MODEL_BYTES:
                raise ValueError(f"past the limit of {MAX_MODEL_BYTES // 2**20} MiB")
            load_external_data_for_model(model, str(path.parent))  # refuses other folders
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise InputError(
                f"{path}: its weights, in {', '.join(sorted(external))}, cannot be read ({error}). "
                "Copy that file beside it."
            ) from None
        data = model.SerializeToString()
    return data, {entry.key: entry.value for entry in model.metadata_props}
