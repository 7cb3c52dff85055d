"""Surefoot: a hardware-in-the-loop deployment stack for the Unitree Go2."""

import os

# Otherwise ONNX Runtime stores a device id and reports to Microsoft. It reads this as it loads, and
# every child inherits it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.3.0.dev0"
