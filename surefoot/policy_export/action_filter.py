"""A low-pass filter on a policy's actions, as some trainers put before the motors."""

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from surefoot.arrays import Array
from surefoot.settings import Settings


class ActionFilter(Settings):
    """The coefficients of sum(a[k] y[t - k]) = sum(b[k] x[t - k]), as scipy.signal gives them.

    One number alpha stands for y[t] = alpha x[t] + (1 - alpha) y[t - 1].
    """

    b: tuple[float, ...] = Field(min_length=1, max_length=16)
    a: tuple[float, ...] = Field((1.0,), min_length=1, max_length=16)
    observed: bool = False  # `last_action` is y, and not x

    @model_validator(mode="before")
    @classmethod
    def _exponential(cls, value: Any) -> Any:
        return {"b": [value], "a": [1, value - 1]} if type(value) in (int, float) else value

    @model_validator(mode="after")
    def _settles_on_its_input(self) -> Self:
        if not self.a[0] or np.abs(np.roots(self.a)).max(initial=0) >= 1:
            raise ValueError("never settles. As one number, give the new action's share, 0 to 1")
        if abs((gain := sum(self.b) / sum(self.a)) - 1) > 0.01:
            raise ValueError(f"scales a steady action by {gain:.3g}. Make b and a sum to the same")
        return self


class RunningFilter:
    """An `ActionFilter` with its memory, which starts at the action `rest`."""

    def __init__(self, coefficients: ActionFilter, rest: Array) -> None:
        b, a = np.array(coefficients.b), np.array(coefficients.a)
        self._b, self._a, self._rest = b / a[0], a[1:] / a[0], rest
        self.reset()

    def reset(self) -> None:
        self._x, self._y = (np.tile(self._rest, (len(each), 1)) for each in (self._b, self._a))

    def step(self, x: Array) -> Array:
        self._x[1:], self._x[0] = self._x[:-1], x
        y: Array = self._b @ self._x - self._a @ self._y
        self._y[1:], self._y[:1] = self._y[:-1], y
        return y
