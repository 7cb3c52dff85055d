"""The work of one policy tick beyond ONNX Runtime's call, against a plain numpy runner.

    python -m benchmarks.policy_tick [POLICY...]

Each runner is timed with its model call replaced by a recorded result, which leaves exactly its
own work, and again whole. Both must first give the same targets.
"""

import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.results import Table, conclude, parser
from surefoot.policy_export.inference import open_session
from surefoot.policy_export.joint_names import motor_indices
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import Senses, random_senses

TARGET = 0.5
ROUNDS, TICKS = 15, 200
DEFAULTS = ("rl_lab_isaac_order", "history_two_outputs", "mjlab_gait_phase", "rl_sar_himloco")


class PlainRunner:
    """As deployment scripts are written: clip and scale each term, keep deques, concatenate.

    Nothing is slow on purpose: arrays are made once, gravity is in closed form, and clips that
    the policy does not ask for are skipped.
    """

    def __init__(self, policy: Policy) -> None:
        self.description = description = policy.description
        self.session = open_session(policy.model)
        self.motors, self.pose = (
            motor_indices(description.joints),
            np.array(description.default_pose),
        )
        self.terms = description.observations
        self.scales = [np.array(term.scale) for term in self.terms]
        self.ages = description.ages(self.terms[0])
        self.histories = [deque[Any](maxlen=max(self.ages) + 1) for _ in self.terms]
        self.action_scale = np.array(description.action_scale)
        self.action_clip, self.target_clip = (
            None if clip is None else tuple(np.transpose(clip))
            for clip in (description.action_clip, description.target_clip)
        )
        self.action, self.time = np.zeros(12), 0.0

    def step(self, senses: Senses) -> Any:
        self.time += self.description.period
        w, x, y, z = senses.quaternion
        gravity = np.array([2 * (w * y - x * z), -2 * (w * x + y * z), 1 - 2 * (w * w + z * z)])
        values = {
            "base_ang_vel": senses.gyro,
            "projected_gravity": gravity,
            "command": senses.command,
            "joint_pos_rel": senses.q[self.motors] - self.pose,
            "joint_vel": senses.dq[self.motors],
            "last_action": self.action,
        }
        frame = []
        for term, scale in zip(self.terms, self.scales, strict=True):
            if term.term == "gait_phase":
                angle = 2 * np.pi * self.time / term.params["period"]
                moving = np.linalg.norm(senses.command) >= term.params["stand_below"]
                value = np.array([np.sin(angle), np.cos(angle)]) if moving else np.zeros(2)
            else:
                value = values[term.term]
            if term.clip is None:
                frame.append(value * scale)
            elif term.scale_first:
                frame.append(np.clip(value * scale, *term.clip))
            else:
                frame.append(np.clip(value, *term.clip) * scale)
        observation = np.concatenate(self.with_history(frame) if len(self.ages) > 1 else frame)
        outputs = self.session.run(["actions"], {"obs": observation.astype(np.float32)[None]})
        self.action = outputs[0][0]
        if self.action_clip:
            self.action = np.clip(self.action, *self.action_clip)
        wanted = self.pose + self.action_scale * self.action
        targets = np.empty(12)
        targets[self.motors] = np.clip(wanted, *self.target_clip) if self.target_clip else wanted
        return targets

    def with_history(self, frame: list[Any]) -> list[Any]:
        for history, value in zip(self.histories, frame, strict=True):
            if not history:
                first = value if self.description.history_fill == "repeat" else 0 * value
                history.extend([first] * (max(self.ages) + 1))
            history.appendleft(value)
        if self.description.history_layout == "frame_major":
            return [history[age] for age in self.ages for history in self.histories]
        return [history[age] for history in self.histories for age in self.ages]


def microseconds(steps: list[Callable[[Senses], Any]], ticks: list[Senses]) -> list[float]:
    """The median CPU time of a tick for each runner. Rounds alternate, so noise hits them alike."""
    rounds = np.zeros((ROUNDS, len(steps)))
    for row, column in np.ndindex(rounds.shape):
        step, start = steps[column], time.thread_time()
        for senses in ticks:
            step(senses)
        rounds[row, column] = (time.thread_time() - start) / len(ticks) * 1e6
    return list(np.median(rounds, axis=0))


def measure(path: Path) -> tuple[float, ...]:
    ours = load_policy(path)
    plain, random = PlainRunner(ours), np.random.default_rng(0)
    ticks = [random_senses(ours.default_pose, random) for _ in range(TICKS)]
    for senses in ticks[:20]:
        np.testing.assert_allclose(ours.step(senses).targets, plain.step(senses), atol=1e-4)
    whole = microseconds([ours.step, plain.step], ticks)
    result = [plain.action.astype(np.float32)[None]]
    ours.inference._session = SimpleNamespace(run_with_iobinding=lambda binding: None)
    plain.session = SimpleNamespace(run=lambda names, feed: result)
    own = microseconds([ours.step, plain.step], ticks)
    return *own, own[0] / own[1], *whole


def main():
    options, folder = parser(__doc__), Path("../shared/policies")
    options.add_argument("policies", nargs="*", type=Path, default=[folder / n for n in DEFAULTS])
    options = options.parse_args()
    columns = "Own work, µs", "Plain runner", "Ratio", "Whole tick, µs", "Plain runner"
    table, worst = Table("policies", "tick", f"Medians of {ROUNDS} rounds", "Policy", *columns), 0
    for path in options.policies:
        figures = measure(path)
        table.row(f"`{path.name}`", *figures)
        worst = max(worst, figures[2])
    table.target(f"every ratio is under {TARGET}", worst < TARGET)
    conclude(options, table)


if __name__ == "__main__":
    main()
