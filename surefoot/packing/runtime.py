"""The robot's Python with its packages: the part of a bundle that is built once, and cached."""

import shutil
import sys
import tempfile
from pathlib import Path

from surefoot.cache import build_once, cache_folder
from surefoot.packing.cyclone import c_library, install_cyclone
from surefoot.packing.tools import PROCESSOR, PYTHON, SITE_PACKAGES, Tools, run

WHEELS = Path(__file__).with_name("wheels.txt")
# Python, and the libraries of those of its modules that are kept.
_CONDA = (
    "python ==3.12.13 h91f4b29_0_cpython",
    "bzip2 ==1.0.8 h4777abc_10",
    "libexpat ==2.8.5 h4154aff_0",
    "libffi ==3.5.2 h376a255_0",
    "liblzma ==5.8.3 he30d5cf_1",
    "libuuid ==2.42.4 hd6fdeab_0",
    "libzlib ==1.3.2 hdc9db2a_3",
    "ncurses ==6.6 h2b6f883_1",
    "openssl ==3.6.5 he6ad1d5_0",
    "readline ==8.3 ha7194a6_1",
)
# What no run loads, by its folder.
_UNUSED = {
    ".": ("compiler_compat", "conda-meta", "include", "man", "share", "**/__pycache__"),
    "lib": ("*.a", "libpython*", "terminfo"),
    f"lib/python{PYTHON}": ("config-*", "ensurepip", "idlelib", "tkinter"),
    SITE_PACKAGES: (
        *("bin", "**/tests", "**/*.pyi", "onnx/backend/test", "scipy/io"),
        "casadi/libcasadi.so",  # a second copy
        "mujoco/experimental",  # its studio
        "onnxruntime/capi/libonnxruntime.so*",  # for C programs
        *("sdl2dll/dll/libSDL2_*", "sdl2dll/dll/lib[!S]*"),  # sound, pictures and fonts
        "zstandard/_cffi.*",  # for PyPy
    ),
}
_ARCHIVE = "python.tar.gz"


def runtime_archive(dds_source: Path | None) -> Path:
    """A compressed tar file of the folder `python`, which runs wherever it is put."""
    recipe = (WHEELS.with_name(name) for name in ("conda.py", "cyclone.py", "tools.py"))
    inputs = b"".join(path.read_bytes() for path in (Path(__file__), WHEELS, *recipe))
    folder = cache_folder("bundles", "python", inputs)
    build_once(folder, lambda: _build(folder / _ARCHIVE, dds_source))
    return folder / _ARCHIVE


def compress(folder: Path, archive: Path) -> None:
    """Write what `folder` holds. The same files give the same bytes."""
    plain = "--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner"
    names = sorted(path.name for path in folder.iterdir())
    run(f"write {archive}", "tar", *plain, "-I", "gzip -3", "-cf", archive, "-C", folder, *names)


def _build(archive: Path, dds_source: Path | None) -> None:
    print("The first bundle takes a few minutes. Later ones take seconds.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="surefoot-") as scratch:
        tools, prefix = Tools(Path(scratch)), Path(scratch, "content/python")
        library = c_library(tools, dds_source)
        print("Fetching Python and its packages.", file=sys.stderr)
        unpacker = tools.bin / "python", "-I", WHEELS.with_name("conda.py")
        run("download the robot's Python", *unpacker, f"linux-{PROCESSOR}", prefix, *_CONDA)
        tools.install_wheels(prefix, "--only-binary", ":all:", "--requirement", WHEELS)
        install_cyclone(tools, library, prefix)
        _trim(prefix)
        compress(prefix.parent, archive)


def _trim(prefix: Path) -> None:
    for folder, patterns in _UNUSED.items():
        for path in [path for each in patterns for path in (prefix / folder).glob(each)]:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
