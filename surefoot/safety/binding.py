"""How the checks that visit every joint are made fast, while they stay plain Python here.

Each is a function of arrays, which its class fixes with a `Bind` and then refills. That is
`functools.partial` by default, and in the guard `surefoot.kernels.bind`, which also compiles it.
"""

from collections.abc import Callable
from typing import Any

Bind = Callable[..., Callable[..., Any]]
