"""A stand-in for the Go2's computer: arm64 Debian 11 under qemu, with no root and no network.

It has namespaces of its own, so the handler that starts qemu is registered for nobody else.
"""

import os
import shutil
import subprocess
from pathlib import Path

from tests.networks import ROOT, unavailable

SYSTEM = ROOT / ".venv-onboard/root"
HOME = Path("/home/unitree")
SLOWDOWN = 20
_QEMU = SYSTEM.with_name("qemu")
_CLOCK = Path(__file__).with_name("slow_clock.c")
_BOOT = """
mount -t binfmt_misc none "$2/binfmt"
sed "s|:/usr/|:$3/usr/|" "$3/usr/lib/binfmt.d/qemu-aarch64.conf" > "$2/binfmt/register"
mount --bind -o ro "$1" "$1"
for each in dev proc sys; do mount --rbind "/$each" "$1/$each"; done
for each in home tmp; do mount --bind "$2/$each" "$1/$each"; done
mount --bind "$2/cpuinfo" "$1/proc/cpuinfo"
ip link set lo up
echo up
read _
"""
# qemu 7 would show the host's, on which ONNX Runtime crashes.
_CORE = """processor : {}
Features : fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp
CPU implementer : 0x41
CPU architecture: 8
CPU variant : 0x4
CPU part : 0xd0b
CPU revision : 1

"""
_VARIABLES = {
    "HOME": HOME,
    "USER": HOME.name,
    "PATH": f"{HOME}/.local/bin:/usr/bin:/bin",
    "QEMU_CPU": "cortex-a76",  # the nearest to the Orin's cores that qemu 7 has
    # As a shell has them after ROS 2's and Unitree's set-up. The folder holds what would break us.
    **dict.fromkeys(("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "CYCLONEDDS_HOME"), "/tmp/ros"),
    "CYCLONEDDS_URI": '<CycloneDDS><Domain><General><Interfaces><NetworkInterface name="eth0"/>'
    "</Interfaces></General></Domain></CycloneDDS>",
}


class Jetson:
    def __init__(self, folder):
        if not SYSTEM.with_name("ready").exists():
            unavailable("install mmdebstrap, and run `make test-onboard`")
        self.home, self._folder = folder / "home" / HOME.name, folder
        for each in self.home, folder / "tmp/ros", folder / "binfmt":
            each.mkdir(parents=True)
        for name in "numpy.py", "libddsc.so.0", "libffi.so.8":
            (folder / "tmp/ros" / name).write_text("raise SystemExit('this is ROS')")
        (folder / "cpuinfo").write_text("".join(map(_CORE.format, range(os.cpu_count()))))
        namespaces = "unshare", "--map-root-user", "--mount", "--net"
        self._holder = subprocess.Popen(
            [*namespaces, "sh", "-ec", _BOOT, "boot", SYSTEM, folder, _QEMU],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not self._holder.stdout.readline():
            unavailable(
                "it needs user namespaces, and binfmt_misc in them, which came in Linux 6.7"
            )
        self._enter = ["nsenter", f"--target={self._holder.pid}", "--preserve-credentials"]
        self._enter += ["--user", "--net"]

        shutil.copy(_CLOCK, folder / "tmp")
        build = "cc", "-O2", "-shared", "-fPIC", f"-DSLOWDOWN={SLOWDOWN}LL", _CLOCK.name, "-ldl"
        subprocess.run([*build, "-o", "host_clock.so"], cwd=folder / "tmp", check=True)
        self.run(f"cd /tmp && {' '.join(build)} -o built.so && mv built.so slow_clock.so")

    def run(self, script, status=0):
        """What a shell printed there: its output, and its errors."""
        user = "unshare", "--map-user=1000", "--map-group=1000", f"--root={SYSTEM}", f"--wd={HOME}"
        variables = [f"{name}={value}" for name, value in _VARIABLES.items()]
        done = subprocess.run(
            [*self._enter, "--mount", *user, "/usr/bin/env", "-i", *variables, "sh", "-c", script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        assert done.returncode == status, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout, done.stderr

    def beside(self, *command):
        """The command line for a program of the host's that shares its loopback and its clock."""
        return [*self._enter, "env", f"LD_PRELOAD={self._folder}/tmp/host_clock.so", *command]

    def close(self):
        self._holder.communicate()
