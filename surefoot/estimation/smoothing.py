"""Soft thresholds and low-pass filters, for compiled code."""

from surefoot.kernels import njit


@njit
def ramp(value: float, zero: float, one: float) -> float:
    """0 at `zero`, 1 at `one`, linear between them and level beyond."""
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


@njit
def follow(value: float, target: float, dt: float, time_constant: float) -> float:
    """One step of a first-order low-pass filter. Stable at any `dt`."""
    return value + (target - value) * dt / (dt + time_constant)
