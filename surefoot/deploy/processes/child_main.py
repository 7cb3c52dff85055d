"""Where a run's processes begin: `python -m surefoot.deploy.processes.child_main MODULE FD`."""

import gc
import sys
from importlib import import_module


def main(module: str, fd: str) -> None:
    gc.disable()  # collections slow the imports down, and free little
    from surefoot.deploy.processes.session import serve

    run = import_module(module).run
    gc.freeze()  # or the first collection would go through all that was imported
    gc.enable()  # before a first run compiles, which leaves 35 MB of garbage
    serve(run, int(fd))


if __name__ == "__main__":
    main(*sys.argv[1:])
