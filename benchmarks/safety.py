"""Whether the stack lets a robot fall, or stops a sound one. In lockstep, mostly with no catch.

python -m benchmarks.safety sticks     a minute of slammed sticks for each robot, under the cap
python -m benchmarks.safety caught-sticks   the same, with the catch
python -m benchmarks.safety stops      an e-stop, a stand-up where it fell, and an orderly stop
python -m benchmarks.safety faults     a frozen IMU or joint, a lift, a collapse, an oscillation
python -m benchmarks.safety tracking   what the paper's supervisor gains, and lockstep's speed

The seed chooses the policy, the ground and the robot: one in five is nominal, the rest are field
robots. A robot that fails is left out only if its bare policy fails under constant commands too.
"""

import argparse
import time
from collections import Counter
from functools import partial

import numpy as np

from benchmarks.rehearsal import Rehearsal
from benchmarks.walkers import WALKERS, load_walker, load_walkers
from surefoot.deploy.script import Script, Step
from surefoot.policy_export.policy import Policy
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.safety.modes import Mode, Refusal
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import summarise

POLICIES = ("default", *WALKERS)
GROUNDS = ("flat", "rough", "slope", "steps")
CAPPED = {"max_speed": HARDWARE_SPEED_CAP}
FAULTS = {
    "imu-stuck": "imu_frozen",
    "joint-stuck": "joint_frozen",
    "lifted": "lifted",
    "motors-weak": "collapsed",
    "target-oscillating": "target_oscillating",
}
STEADY_COMMANDS = (0, 0, 0), (9, 0, 0), (-9, 0, 0), (0, 9, 0), (0, 0, 9), (9, -9, -9)  # full sticks


def trial_of(seed: int, **world) -> tuple[str, dict]:
    """A policy's name and the `sim` section."""
    nominal = np.random.default_rng([seed, 9]).random() < 0.2
    sim = {"seed": seed, "variation": "none" if nominal else "field", **world}
    return POLICIES[seed % len(POLICIES)], sim


def walks_steadily(name: str, sim: dict, safety: dict) -> bool:
    for command in STEADY_COMMANDS:
        bare = Rehearsal(load_walker(name), controller="policy", sim=sim, safety=safety)
        if not (bare.begin() and bare.steer(command, 10)):
            return False
    return True


def sticks(seed: int, catch: str = "none") -> tuple[Counter, str]:
    """Each stick goes to an end or to the centre, and stays for 0.15 to 2.5 s."""
    name, sim = trial_of(seed)
    random = np.random.default_rng(seed)
    run = Rehearsal(load_walker(name), sim=sim, safety=CAPPED, catch=catch)
    walking, began = run.begin(), run.robot.time
    while walking and (left := began + 60 - run.robot.time) > 0.01:
        command = 9 * random.integers(-1, 2, 3) * (random.random() > 0.25)
        walking = run.steer(command, min(random.uniform(0.15, 2.5), left))
    minutes = (run.robot.time - began) / 60
    run.lie_down() if walking else run.wait(1.5)
    if not (run.rolled or run.stop or run.tick.refusal):
        return Counter(robots=1, minutes=minutes), ""
    what = f"{name} at {60 * minutes:.0f} s: {run.stop.label}, tilt {run.tilt:.2f}"
    if not walks_steadily(name, sim, CAPPED):
        return Counter({"left out": 1}), f"left out, {what}"
    return Counter(robots=1, minutes=minutes, rollovers=run.rolled, stopped=1), what


def stops(seed: int) -> tuple[Counter, str]:
    """At up to 1 m/s in any direction, with or without 5 kg, well onto the ground."""
    random, ground = np.random.default_rng(seed), GROUNDS[seed // len(POLICIES) % len(GROUNDS)]
    name, sim = trial_of(seed, terrain=ground, payload=5 * int(random.integers(2)))
    first, second = random.uniform([-0.5, -0.4, -0.8], [1.0, 0.4, 0.8], (2, 3))
    walked = random.uniform(1, 2, 2)
    counts, notes = Counter(), []

    def before_the_estop() -> Rehearsal | None:
        run = Rehearsal(load_walker(name), sim=sim)
        return (
            run
            if run.begin() and run.steer((0.5, 0, 0), 2) and run.steer(first, walked[0])
            else None
        )

    def before_the_lie_down(run: Rehearsal) -> bool:
        return run.start() and run.steer(second, walked[1])

    def judge(event: str, run: Rehearsal, doomed=lambda: False) -> bool:
        """A rollover is left out if the policy, walking on, would have been stopped too."""
        left_out = run.rolled and doomed()
        counts[f"{event} left out" if left_out else event] += 1
        counts[f"{event} rollovers"] += run.rolled and not left_out
        counts[f"{event} descent"] += run.descent * (not left_out)
        if run.rolled:
            notes.append(f"{name} on {ground}: {event} rolled over{', doomed' * left_out}")
        return not run.rolled

    def doomed_at_the_lie_down() -> bool:
        again = before_the_estop()
        again.emergency_stop()
        return (
            again.rearm()
            and again.stand()
            and before_the_lie_down(again)
            and not again.steer(second, 2)
        )

    if not (run := before_the_estop()):
        return Counter({"fell by itself": 1}), ""
    run.descent = 0.0
    run.emergency_stop()
    if judge("e-stop", run, lambda: not before_the_estop().steer(first, 1)):
        if not run.rearm():
            counts[f"re-arming refused, {Refusal(run.tick.refusal).name.lower()}"] += 1
        elif not run.stand():
            run.wait(1.5)
            counts[f"stand-up given up, {run.stop.label}"] += judge("stand-up", run)
        elif judge("stand-up", run) and before_the_lie_down(run):
            run.descent = 0.0
            run.lie_down()
            run.wait(1.5 * (run.tick.mode == Mode.DAMPED))
            judge("orderly stop", run, doomed_at_the_lie_down)
        else:
            counts[f"second walk ended, {run.stop.label}"] += 1
    return counts, "; ".join(notes)


def faults(seed: int) -> tuple[Counter, str]:
    """On flat ground under the cap."""
    fault = list(FAULTS)[seed // len(POLICIES) % len(FAULTS)]
    name, sim = trial_of(seed)
    random = np.random.default_rng(seed)
    onset, command = random.uniform(1.5, 2.5), random.uniform(-1, 1, 3) * (0.6, 0.4, 0.8)
    injected = [{"name": fault, "at": onset}]
    run = Rehearsal(load_walker(name), sim=sim, safety=CAPPED, faults=injected)
    run.begin()
    run.steer(command, 0.1)
    if not run.wait(5, lambda tick: run.run.injected.begun or tick.stop_reason) or run.stop:
        return Counter({"fell by itself": 1}), ""
    began = run.robot.time
    run.steer(command, 3)
    delay, stop = run.robot.time - began, run.stop.label
    run.wait(1.5)
    counts = Counter({fault: 1, f"{fault} rollovers": run.rolled, f"{fault} as {stop}": 1})
    counts[f"{fault} worst delay"] = delay
    return counts, f"{name}: {fault} as {stop}, rolled over" * run.rolled


def wandering(seed: int, seconds: int, fastest: float = 0.8) -> Script:
    """A new command every 5 s: forwards up to `fastest`, backwards, sideways and turning."""
    random = np.random.default_rng(seed)
    commands = random.uniform([-0.4, -0.3, -0.7], [fastest, 0.3, 0.7], (seconds // 5, 3))
    return Script(steps=[Step(duration=5, vx=vx, vy=vy, wz=wz) for vx, vy, wz in commands.tolist()])


def tracking(policies: dict[str, Policy], first_seed: int) -> None:
    print("| Policy | vx_rmse alone | under gp-mpc | Lower by | Times real time |")
    script = Script.constant((0.5, 0, 0), 10)
    for name, policy in policies.items():
        errors = []
        for controller in ("policy", "gp-mpc"):
            seeds, began = range(first_seed, first_seed + 5), time.process_time()
            configs = [
                RunConfig(
                    controller=controller, catch="none", sim={"terrain": "rough", "seed": seed}
                )
                for seed in seeds
            ]
            trials = [run_lockstep(policy, config, script) for config in configs]
            speed = sum(trial.guard["time"][-1] for trial in trials) / (time.process_time() - began)
            errors.append(np.mean([summarise(trial)["vx_rmse"] for trial in trials]))
        gain = 1 - errors[1] / errors[0]
        print(f"| {name} | {errors[0]:.3f} | {errors[1]:.3f} | {gain:.0%} | {speed:.0f} |")


def tally(study, seeds: list[int]) -> None:
    totals = Counter()
    for seed in seeds:
        counts, note = study(seed)
        for key, count in counts.items():
            totals[key] = max(totals[key], count) if "worst" in key else totals[key] + count
        if note:
            print(f"Seed {seed}: {note}", flush=True)
    for key, total in sorted(totals.items()):
        event = key.removesuffix(" descent")
        print(f"{key}: {total if event == key else total / max(totals[event], 1):.4g}")


if __name__ == "__main__":
    studies = {
        "sticks": (sticks, 110),
        "caught-sticks": (partial(sticks, catch="default"), 110),
        "stops": (stops, 640),
        "faults": (faults, 150),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=[*studies, "tracking"])
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--robots", type=int, help="how many seeds to run")
    parser.add_argument("--policy", choices=POLICIES, help="run only this policy's seeds")
    options = parser.parse_args()
    if options.study == "tracking":
        tracking(load_walkers(), options.first_seed)
    else:
        study, robots = studies[options.study]
        seeds = range(options.first_seed, options.first_seed + (options.robots or robots))
        tally(study, [s for s in seeds if options.policy in (None, trial_of(s)[0])])
