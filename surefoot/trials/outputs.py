"""Where results go. Nothing that exists is ever replaced, and nothing is left half written."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from surefoot.errors import InputError


def unused_path(folder: str, stem: str, suffix: str = "") -> Path:
    """`folder/stem.suffix`, numbered from 2 if that is taken."""
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    paths = (Path(folder, name + suffix) for name in names)
    return next(path for path in paths if not path.exists())


@contextlib.contextmanager
def creating(path: Path) -> Iterator[Path]:
    """A path at which to make a file or a folder, which becomes `path` if the block succeeds."""
    try:
        if path.exists():
            raise InputError(f"{path} exists and is left alone: remove it or choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".surefoot-", dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            yield draft
            draft.rename(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
