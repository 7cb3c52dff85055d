"""Python functions compiled by numba: `bind` for a control loop, and `njit` for the rest."""

from surefoot.kernels.bound import bind
from surefoot.kernels.jit import njit

__all__ = ["bind", "njit"]
