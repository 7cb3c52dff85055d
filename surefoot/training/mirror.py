"""Left-right symmetry, at no cost in computation.

The second half of a trot is the mirror image of the first. So during the second half a network is
shown mirrored observations and its actions are mirrored back: it has half as much to learn, and
cannot learn a limp. This is the PHASE method of Abdolhosseini et al., "On Learning Symmetric
Locomotion" (2019).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array

# The second half is where (sin, cos) of the phase times this is negative. It is turned a little
# so that no tick lands on the boundary; a stopped clock, (0, 0), is in the first half.
HALF_CYCLE = np.array([1.0, 0.1])


class Mirror(NamedTuple):
    """The image of a vector x is `sign * x[source]`."""

    source: NDArray[np.int64]
    sign: Array

    def where(self, flipped: NDArray[np.bool_], rows: Array) -> Array:
        """`rows`, with those that are `flipped` mirrored."""
        result = rows.copy()
        result[flipped] = rows[flipped][:, self.source] * self.sign
        return result


def signs(*sign: float) -> Mirror:
    return Mirror(np.arange(len(sign)), np.array(sign, float))


def each_leg(leg: Mirror) -> Mirror:
    """For values that are listed leg by leg."""
    swapped = np.array([1, 0, 3, 2])[:, None] * len(leg.sign) + leg.source
    return Mirror(swapped.ravel(), np.tile(leg.sign, 4))


def joined(*parts: Mirror) -> Mirror:
    starts = np.cumsum([0] + [len(part.sign) for part in parts[:-1]])
    sources = [start + part.source for start, part in zip(starts, parts, strict=True)]
    return Mirror(np.concatenate(sources), np.concatenate([part.sign for part in parts]))


VECTOR, ROTATION, COMMAND = signs(1, -1, 1), signs(-1, 1, -1), signs(1, -1, -1)
JOINTS, FEET, PER_FOOT = each_leg(signs(-1, 1, 1)), each_leg(VECTOR), each_leg(signs(1))
