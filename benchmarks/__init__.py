"""Measurements of the whole stack. `make results` runs them, and they write docs/results."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line does, before numpy loads
