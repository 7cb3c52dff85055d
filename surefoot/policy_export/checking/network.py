"""Whether the model, given the trainer's own observations, returns the trainer's actions."""

import numpy as np

from surefoot.arrays import Array
from surefoot.policy_export.checking.comparison import MIN_SAMPLES, Series, compare
from surefoot.policy_export.checking.findings import Finding, Place, Status
from surefoot.policy_export.checking.replay import Replay
from surefoot.policy_export.checking.rollout import Rollout
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.policy import Policy

# Of an action's size, and absolute. A GPU's TF32 products keep three figures.
ACTION_TOLERANCE = 0.02


def check_network(policy: Policy, replay: Replay) -> Finding:
    rollout, subject = replay.rollout, "network"
    rows, certain = np.ones(rollout.elapsed.shape, bool), True
    outputs = _outputs(policy, rollout, rollout.observation)
    error = _action_error(replay, outputs)
    if policy.inference.states and error.any():
        # The state is known from an episode's start. Elsewhere it may have been forgotten in time.
        rows = rollout.elapsed == rollout.episode_step
        if not (certain := rows.sum() >= MIN_SAMPLES):
            rows = rollout.elapsed >= rollout.elapsed.max() * 2 // 3
    error *= rows[..., None]
    if not error.any():
        return Finding(subject, Status.AGREES)
    if not certain:
        return Finding(subject, Status.UNTESTED, "Its state is unknown. Record from a reset.")
    tick = int(error.any(axis=(1, 2)).argmax())
    robot, column = divmod(int(error[tick].argmax()), 12)
    at = tick, robot, column
    place = Place(tick, robot, f"action[{column}]", float(rollout.action[at]), float(outputs[at]))
    if error[rows].any(axis=-1).mean() > 0.9:
        if compare(Series(outputs, rows), rollout.action, rollout.elapsed).agrees:
            detail = "The actions are ours plus noise. Record the policy's mean, as in play."
            return Finding(subject, Status.UNTESTED, detail, place)
        if read_normaliser(policy) is None and _wants_normalising(policy, rollout, outputs):
            detail = "The model lacks the trainer's normaliser. Export it again, with that."
            return Finding("normaliser", Status.DIFFERS, detail, place)
    detail = "On the trainer's own observations it acts otherwise. Export the checkpoint that was "
    detail += "played, with its normaliser"
    detail += ", and clear its state at each reset." if policy.inference.states else "."
    return Finding(subject, Status.DIFFERS, detail, place)


def _action_error(replay: Replay, outputs: Array) -> Array:
    """Zero within the tolerance. The actions may have been recorded before their clip, or after."""
    error = np.nan_to_num(np.abs(replay.clip(outputs) - replay.clipped), nan=np.inf)
    return np.where(error > ACTION_TOLERANCE * (1 + np.abs(replay.clipped)), error, 0.0)


def _wants_normalising(policy: Policy, rollout: Rollout, outputs: Array) -> bool:
    """Whether the rollout's own statistics, standing in for training's, halve the error."""
    seen = rollout.observation
    normalised = (seen - seen.mean(axis=(0, 1))) / (seen.std(axis=(0, 1)) + 0.01)
    errors = (each - rollout.action for each in (_outputs(policy, rollout, normalised), outputs))
    after, before = (np.abs(each).mean() for each in errors)
    return bool(after < before / 2)


def _outputs(policy: Policy, rollout: Rollout, observation: Array) -> Array:
    """(ticks, robots, 12), before any clip. Recurrent state starts afresh with each stretch.

    One robot at a time, because that is the code which drives the real one.
    """
    inference = policy.described_as(policy.description).inference
    output = inference.action_output(policy.description.action_output)
    outputs = np.zeros_like(rollout.action)
    for robot, tick in np.ndindex(rollout.elapsed.T.shape):
        if not rollout.elapsed[tick, robot]:
            inference.reset()
        inference.observation[...] = observation[tick, robot]
        inference.run()
        outputs[tick, robot] = output
    return outputs
