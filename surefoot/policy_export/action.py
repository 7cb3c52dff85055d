"""The network's output to joint targets, for one robot or a batch."""

from collections.abc import Callable

import numpy as np

from surefoot.arrays import Array, Rows, clip
from surefoot.go2.kinematics import foot_positions, inverse_kinematics
from surefoot.policy_export.description import ActionFilter, PolicyDescription
from surefoot.policy_export.joint_names import leg_order, motor_indices


class ActionMap:
    """The map from actions to joint targets: `target_clip(offset + scale * action)`, then IK."""

    def __init__(self, description: PolicyDescription) -> None:
        rest = description.in_motor_order(description.default_pose)
        self._inverse_kinematics: Callable[[Array], Array] | None = None
        if description.action_type == "foot_position":
            self._inverse_kinematics = inverse_kinematics
            rest = foot_positions(rest).ravel()
            places = np.arange(12).reshape(4, 3)[leg_order(description.joints)].ravel()
        else:
            places = motor_indices(description.joints)
        order = np.argsort(places)
        offset, bounds = description.action_offset, description.action_clip
        self._scale_and_reorder = np.diag(description.action_scale)[:, order].copy()
        self._offset = rest if offset is None else np.array(offset)[order]
        # The action that gives the default pose: zero, unless the offset is another.
        self.rest = (rest - self._offset) @ np.linalg.pinv(self._scale_and_reorder)
        self._action_bounds = None if bounds is None else tuple(np.array(bounds).T.copy())
        bounds = description.target_clip
        self._target_bounds = None if bounds is None else tuple(np.array(bounds)[order].T.copy())

    def clipped(self, output: Array) -> Array:
        """The action, as `targets` and `last_action` take it. (..., 12), the network's order."""
        return output if self._action_bounds is None else clip(output, *self._action_bounds)

    def targets(self, action: Array) -> Array:
        """Joint angles in motor order, rad. Feet out of reach are brought into the workspace."""
        values: Array = action.dot(self._scale_and_reorder)
        values += self._offset
        if self._target_bounds is not None:
            values = clip(values, *self._target_bounds)
        if self._inverse_kinematics is None:
            return values
        return self._inverse_kinematics(values.reshape(*values.shape[:-1], 4, 3))


class RunningFilter:
    """An `ActionFilter` with its memory, which starts at the action `rest`: (12,) or (n, 12)."""

    def __init__(self, coefficients: ActionFilter, rest: Array) -> None:
        b, a = np.array(coefficients.b), np.array(coefficients.a)
        self._b, self._a, self._rest = b / a[0], a[1:] / a[0], rest[..., None, :]
        self._x, self._y = (self._rest.repeat(len(each), -2) for each in (self._b, self._a))

    def reset(self, rows: Rows | None = None) -> None:
        where = ... if rows is None else rows
        self._x[where] = self._y[where] = self._rest[where]

    def step(self, x: Array) -> Array:
        self._x[..., 1:, :], self._x[..., 0, :] = self._x[..., :-1, :], x
        y: Array = self._b @ self._x - self._a @ self._y
        self._y[..., 1:, :], self._y[..., :1, :] = self._y[..., :-1, :], y[..., None, :]
        return y
