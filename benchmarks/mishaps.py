"""Falls and stops of known cause, logged as a real robot would log them.

A field robot walks under a changing command until one thing is done to it. The log then loses the
simulator's truth and every setting that tells what that was.
"""

import cmath
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.walkers import field_walk, load_walker
from surefoot.deploy.script import Script, Step
from surefoot.evaluation.scenario import Walk
from surefoot.go2.body import CALF_LENGTH
from surefoot.go2.joints import LEGS
from surefoot.go2.state import PERIOD
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.physics.mujoco_physics import GROUND
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials import channels
from surefoot.trials.recorder import Recorder

BEGINS = 2.5  # s into the walk, for what does not hold from the start
WALK = 7.0  # s
RECENT = 1.5  # s. A stop that comes longer after the mishap was at work may have another cause.
AFTERMATH = 1.0  # s logged after the stop


class Mishap(NamedTuple):
    cause: str  # the right answer, a `Kind`
    sim: dict | None = None  # holds from the start
    fault: str = ""
    # Called at every step once it has begun. Says whether the mishap is at work.
    act: Callable[[VirtualGo2], bool] = lambda robot: True
    once: bool = False
    forward: bool = False  # the robot must walk into it
    scramble: bool = False  # the policy drives each leg with another's targets


def shove(random):
    duration, bearing = random.uniform(0.08, 0.3), random.uniform(0, math.tau)
    force = cmath.rect(random.uniform(30, 70) / duration, bearing)
    pushes = [((force.real, force.imag, 0.0), duration, random.uniform(0, 0.15))]

    def act(robot):
        if due := bool(pushes):
            robot.push(*pushes.pop())
        return due

    return Mishap("shove", act=act, once=True)


def ice(random):
    friction = random.uniform(0.02, 0.15)

    def act(robot):
        model = robot.physics.model
        model.geom_friction[model.geom_bodyid == model.body(GROUND).id, 0] = friction
        return True

    return Mishap("slip", act=act)


def snag(random):
    """A cable takes hold of a foot."""
    calf, stiffness, anchor = f"{random.choice(LEGS)}_calf", random.uniform(1000, 3000), []

    def act(robot):
        body = robot.physics.data.body(calf)
        foot = body.xpos - CALF_LENGTH * body.xmat.reshape(3, 3)[:, 2]
        if not anchor:
            anchor.extend([foot, foot])
        force = stiffness * (anchor[0] - foot) - 10 * (foot - anchor[1]) / 0.002
        force[2], anchor[1] = 0.0, foot
        body.xfrc_applied = *force, *np.cross(foot - body.xipos, force)
        return True

    return Mishap("caught foot", act=act, forward=True)


def kerb(random):
    sim = {"terrain": "steps", "step_height": random.uniform(0.12, 0.22)}

    def foot_meets_riser(robot):
        model, contacts = robot.physics.model, robot.physics.data.contact
        sideways = contacts.geom[np.abs(contacts.frame[:, 2]) < 0.3]
        return any(model.geom(geom).name.endswith("_foot") for geom in sideways.ravel())

    return Mishap("caught foot", sim, act=foot_meets_riser, forward=True)


def load(random):
    return Mishap("overload", {"payload": random.uniform(14, 26)})


def weak_motors(random):
    return Mishap("overload", {"actuator": {"strength": random.uniform(0.25, 0.45)}})


def slow_link(random):
    delay, share = random.uniform(0.05, 0.1), random.uniform(0, 0.5)
    sim = {"actuator": {"delay": delay * (1 - share)}, "sensors": {"delay": delay * share}}
    return Mishap("late link", sim)


def poor_policy(random):
    return Mishap("unclear", scramble=True)


FAULTS = {
    "late link": ["state-delayed", "state-off", "cable-pulled", "tick-slow"],
    "sensor": ["imu-nan", "imu-garbage", "imu-stuck", "joint-garbage", "joint-stuck"],
    "motor": ["motor-error", "motor-overheated", "packets-lost", "board-error"],
    "overload": ["torque-sustained", "motors-weak"],
    "battery": ["battery-empty"],
    "software": ["controller-kill", "guard-freeze", "second-writer"],
    "operator": ["remote-estop", "operator-stop"],
    "lifted": ["lifted"],
    "policy": ["target-nan", "target-oscillating"],
    "shove": ["tilt"],
}


def fault(random):
    causes = {name: cause for cause, names in FAULTS.items() for name in names}
    name = str(random.choice(list(causes)))
    return Mishap(causes[name], fault=name)


MISHAPS = {
    make.__name__: make
    for make in (shove, ice, snag, kerb, load, weak_motors, slow_link, poor_policy, fault)
}


class _Scrambled(Policy):
    """A policy whose left and right legs get swapped, as by a wrong joint order."""

    begun = False

    def step(self, senses):
        output = super().step(senses)
        swapped = output.targets.reshape(2, 2, 3)[:, ::-1].ravel()
        return output._replace(targets=swapped) if self.begun else output


def stage(name: str, seed: int, walker: str, path: Path) -> tuple[str | None, dict]:
    """The cause and the walk's summary. With no cause, as nothing came of it, there is no log."""
    random = np.random.default_rng([seed, list(MISHAPS).index(name)])
    mishap, original = MISHAPS[name](random), load_walker(walker)
    policy = _Scrambled(original.model, original.description)
    sim = ({"terrain": "rough", "roughness": 0.02} if seed % 3 == 0 else {}) | (mishap.sim or {})
    faults = [{"name": mishap.fault, "at": BEGINS}] if mishap.fault else []
    scenario = field_walk(walker, seed, _script(random, mishap, policy), sim, faults=faults)
    begins = WALK_BEGINS + (BEGINS if mishap.sim is None else 0)
    ends, at_work = begins + RECENT if mishap.once else WALK_BEGINS + WALK, -math.inf
    with Walk(replace(scenario, policy=policy, wire=True)) as run:
        while not (run.wait(PERIOD, lambda _: run.tick.stop_reason) or run.over or run.time > ends):
            policy.begun = mishap.scramble and run.time >= begins
            if run.time >= begins and mishap.act(run.robot):
                at_work = run.time
        caused = run.tick.stop_reason and begins <= run.time <= at_work + RECENT
        run.wait(AFTERMATH * bool(run.tick.stop_reason), lambda _: _goes_on(mishap, run.robot))
        outcome = run.outcome()
    if caused:
        _log_as_a_robot(outcome.trial, walker, path)
    return mishap.cause if caused else None, outcome.summary


def _goes_on(mishap: Mishap, robot: VirtualGo2) -> None:
    mishap.act(robot)


def _log_as_a_robot(trial, name: str, path: Path) -> None:
    told = {key: trial.header.config[key] for key in ("controller", "safety")}
    header = trial.header.model_copy(
        update={"config": told, "source": "attach", "lockstep": False, "policy_name": name}
    )
    messages = [
        (time, topic, sequence, data)
        for topic, table in trial.tables.items()
        if topic != channels.TRUTH and len(table)
        for time, sequence, data in zip(
            table["time"].tolist(), table["sequence"].tolist(), trial.messages(topic), strict=True
        )
    ]
    with closing(Recorder(path, header, b"left out")) as recorder:
        for time, topic, sequence, data in sorted(messages):
            recorder.write(topic, sequence, time, data)


def _script(random, mishap: Mishap, policy) -> Script:
    low, high = policy.description.command_low, policy.description.command_high
    least, most = ([0.5, 0, 0], [1, 0, 0]) if mishap.forward else ([-0.3, -0.4, -1], [1, 0.4, 1])
    commands = np.clip(random.uniform(least, most, (4, 3)), low, high)
    return Script(steps=[Step(duration=WALK / 4, vx=x, vy=y, wz=z) for x, y, z in commands])
