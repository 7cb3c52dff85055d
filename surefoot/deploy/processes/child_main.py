"""Where every child begins: `python -m surefoot.deploy.processes.child_main MODULE FD`."""

import gc
import sys
from importlib import import_module
from multiprocessing.connection import Connection


def main(name: str, fd: str) -> None:
    gc.disable()  # collections slow the imports down, and free little
    module, connection = import_module(name), Connection(int(fd))
    if getattr(module, "BINDS_KERNELS", False):  # while the launcher is still reading the policy
        import_module("surefoot.kernels").preload()
    gc.freeze()  # or the first collection would go through all that was imported
    gc.enable()  # before a first run compiles, which leaves 35 MB of garbage
    if hasattr(module, "run"):
        import_module(f"{__package__}.session").serve(module.run, connection)
    else:
        module.main(connection)


if __name__ == "__main__":
    main(*sys.argv[1:])
