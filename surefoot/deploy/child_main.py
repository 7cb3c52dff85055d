"""Where a run's processes begin: `python -m surefoot.deploy.child_main MODULE FD`."""

import gc
import runpy
import sys

if __name__ == "__main__":
    # Collections slow the imports down, and free little. `session.serve` resumes them.
    gc.disable()
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
