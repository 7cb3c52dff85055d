"""Surefoot: a hardware-in-the-loop deployment stack for the Unitree Go2."""

__version__ = "0.1.0"
