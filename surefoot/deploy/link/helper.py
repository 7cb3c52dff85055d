"""Helper processes: a module run on a network, which cannot outlive its parent."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import TextIO

from surefoot.deploy.link.network import Network


def start_helper(module: str, network: Network, *arguments: str) -> subprocess.Popen[str]:
    """Run `module`, which calls `enter_helper`. It ends when its standard input is closed."""
    command = [sys.executable, "-P", "-m", module, str(network.domain), network.interface or ""]
    return subprocess.Popen(
        [*command, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,  # Ctrl-C is for the parent
    )


def enter_helper(on_line: Callable[[str], object] = id) -> tuple[Network, list[str], TextIO]:
    """The network, the arguments and a line to the parent. Whatever is printed is discarded."""
    domain, interface, *arguments = sys.argv[1:]
    parent, sys.stdout = sys.stdout, open(os.devnull, "w")  # noqa: PTH123, SIM115

    def follow_parent() -> None:
        for line in sys.stdin:
            on_line(line.strip())
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    return Network(int(domain), interface or None), arguments, parent
