"""Cyclone DDS for the robot's computer, for which nobody publishes a wheel.

It is of the 0.10 series, like the robot's own. The C source comes from Debian's archive, and the
Python binding's from PyPI.
"""

import hashlib
import shutil
import sys
from pathlib import Path

from surefoot.cache import build_once, cache_folder
from surefoot.errors import InputError, SurefootError
from surefoot.packing.tools import PINS, PROCESSOR, PYTHON, SITE_PACKAGES, Tools, run

VERSION = "0.10.5"
SOURCE = f"cyclonedds_{VERSION}.orig.tar.gz"
_SHA256 = "84e3fc6af1dda2f128cda62efc56f8ef87f02a9db1414a63f52e387935837734"
# The release and component that hold it, by the label of an archive that apt is set up for.
_ARCHIVES = {"Debian": "trixie main", "Ubuntu": "resolute universe"}
_LIBRARY = "libddsc.so.0"
_OFF = "ENABLE_SSL", "ENABLE_SECURITY", "ENABLE_SHM", "ENABLE_LTO"
_BY_HAND = f"Get {SOURCE} from Debian's source package cyclonedds, and give it as --dds-source."


def install_cyclone(tools: Tools, library: Path, prefix: Path) -> None:
    """Lay it out as its x86-64 wheel is, which needs no CYCLONEDDS_HOME."""
    site = prefix / SITE_PACKAGES
    (site / "cyclonedds.libs").mkdir()
    shutil.copyfile(library / "lib" / _LIBRARY, site / "cyclonedds.libs" / _LIBRARY)

    downloads = tools.scratch / "binding"
    python_only = {"BUILDING_SDIST": "1"}  # its setup.py then looks for no C library
    run(
        "download Cyclone DDS's Python binding",
        *(tools.bin / "pip", "download", "--no-deps", "--no-binary", "cyclonedds"),
        *("--dest", downloads, f"cyclonedds=={VERSION}"),
        env=python_only,
    )
    binding = _unpacked(next(downloads.iterdir()), downloads / "source")
    tools.install_wheels(prefix, binding, env=python_only)
    shutil.copyfile(binding / "buildhelp/wheel_library.py", site / "cyclonedds/__library__.py")
    tools.compile(
        "compile Cyclone DDS's Python binding",
        *(*tools.cc, "-O2", "-DNDEBUG", "-shared", "-fPIC", "-s", *binding.glob("clayer/*.c")),
        *(f"-I{prefix}/include/python{PYTHON}", f"-I{library}/include", f"-L{library}/lib"),
        *("-lddsc", "-o", site / "cyclonedds/_clayer.so"),
    )


def require_source(path: Path) -> None:
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != _SHA256:
        raise InputError(f"{path}: is not the source of Cyclone DDS {VERSION}. {_BY_HAND}")


def c_library(tools: Tools, source: Path | None) -> Path:
    """The folder with the C library and its headers. It is cached, for it takes the longest."""
    folder = cache_folder("bundles", "cyclonedds", repr((_SHA256, _OFF, PINS)).encode())

    def build() -> None:
        archive = source or _download(tools.scratch / "apt")
        require_source(archive)
        print(f"Compiling Cyclone DDS {VERSION} for {PROCESSOR}.", file=sys.stderr)
        settings = dict.fromkeys(_OFF, "OFF") | {
            "CMAKE_SYSTEM_NAME": "Linux",
            "CMAKE_SYSTEM_PROCESSOR": PROCESSOR,
            "CMAKE_C_COMPILER": ";".join(tools.cc),
            "CMAKE_MAKE_PROGRAM": str(tools.bin / "ninja"),
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_C_FLAGS_RELEASE": "-O2 -DNDEBUG -g0",
            "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",  # zig's linker lacks that option
            "CMAKE_INSTALL_PREFIX": str(folder),
            "CMAKE_INSTALL_LIBDIR": "lib",
        }
        cmake, objects = tools.bin / "cmake", tools.scratch / "objects"
        tools.compile(
            "configure Cyclone DDS",
            *(cmake, "-GNinja", "-S", _unpacked(archive, tools.scratch / "dds"), "-B", objects),
            *(f"-D{name}={value}" for name, value in settings.items()),
        )
        tools.compile("compile Cyclone DDS", cmake, "--build", objects, "--target", "install")

    build_once(folder, build)
    return folder


def _download(folder: Path) -> Path:
    """From the mirror that apt is set up for. Apt's own lists and sources are left alone."""
    sources, lists, empty = folder / "sources.list", folder / "lists", folder / "empty"
    for each in lists / "partial", empty:
        each.mkdir(parents=True)
    own = {"Etc::SourceList": sources, "Etc::SourceParts": empty, "State::Lists": lists}
    options = [f"-oDir::{name}={value}" for name, value in (own | {"Cache": folder}).items()]
    job = "download the source of Cyclone DDS"
    try:
        targets = run(job, "apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)")
        archives = (line.rpartition(" ")[::2] for line in targets.splitlines())
        known = [f"{uri} {_ARCHIVES[label]}" for label, uri in archives if label in _ARCHIVES]
        if not known:
            raise SurefootError(
                f"Could not {job}: apt lists no archive of Debian or Ubuntu. Run `sudo apt update`."
            )
        # The workstation may lack that release's key. Our checksum vouches for the file.
        sources.write_text(f"deb-src [trusted=yes] {known[0]}\n")
        run(job, "apt-get", *options, "update")
        wanted = "source", "--download-only", "--tar-only", "cyclonedds"
        run(job, "apt-get", *options, *wanted, cwd=folder)
    except SurefootError as error:
        raise SurefootError(f"{error}\nOr do without apt: {_BY_HAND}") from None
    return folder / SOURCE


def _unpacked(archive: Path, folder: Path) -> Path:
    """The one folder that `archive` holds."""
    folder.mkdir()
    run(f"unpack {archive}", "tar", "-xf", archive, "-C", folder)
    return next(folder.iterdir())
