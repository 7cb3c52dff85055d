"""The network's output to joint targets, for one robot or a batch."""

from collections.abc import Callable

import numpy as np

from surefoot.arrays import Array
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.joint_names import leg_order, motor_indices


class ActionMap:
    """The map from actions to joint targets: `target_clip(offset + scale * action)`, then IK."""

    def __init__(self, description: PolicyDescription) -> None:
        rest = description.in_motor_order(description.default_pose)
        self._inverse_kinematics: Callable[[Array], Array] | None = None
        if description.action_type == "foot_position":
            # Late: numba takes most of a second to load, and joint-space policies never need it.
            from surefoot.go2.kinematics import foot_positions, inverse_kinematics

            self._inverse_kinematics = inverse_kinematics
            rest = foot_positions(rest).ravel()
            places = np.arange(12).reshape(4, 3)[leg_order(description.joints)].ravel()
        else:
            places = motor_indices(description.joints)
        order = np.argsort(places)
        offset, clip = description.action_offset, description.action_clip
        self._scale_and_reorder = np.diag(description.action_scale)[:, order].copy()
        self._offset = rest if offset is None else np.array(offset)[order]
        # The action that gives the default pose: zero, unless the offset is another.
        self.rest = (rest - self._offset) @ np.linalg.pinv(self._scale_and_reorder)
        self._action_bounds = None if clip is None else tuple(np.array(clip).T.copy())
        clip = description.target_clip
        self._target_bounds = None if clip is None else tuple(np.array(clip)[order].T.copy())

    def clipped(self, output: Array) -> Array:
        """The action, as `targets` and `last_action` take it. (..., 12), the network's order."""
        return output if self._action_bounds is None else _clip(output, *self._action_bounds)

    def targets(self, action: Array) -> Array:
        """Joint angles in motor order, rad. Feet out of reach are brought into the workspace."""
        values: Array = action.dot(self._scale_and_reorder)
        values += self._offset
        if self._target_bounds is not None:
            values = _clip(values, *self._target_bounds)
        if self._inverse_kinematics is None:
            return values
        return self._inverse_kinematics(values.reshape(*values.shape[:-1], 4, 3))


def _clip(values: Array, low: Array, high: Array) -> Array:
    """A third of the time of np.clip on twelve values. A NaN stays one, for the guard to see."""
    clipped: Array = np.minimum(np.maximum(values, low), high)
    return clipped
