"""Time one whole GP-MPC update beside the same method on plain numpy, scipy and acados's wrapper.

    python -m benchmarks.supervisor_update

The window is full and refits are included. Both get the same inputs, in alternating blocks, and
must give the same commands. The default supervisor is timed in the same way, on a recorded walk.
"""

import json
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from pathlib import Path

import acados
import casadi
import numpy as np
from acados.acados_template import AcadosOcp, AcadosOcpSolver
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from surefoot.arrays import Array
from surefoot.deploy.script import Script
from surefoot.evaluation import scenario
from surefoot.evaluation.scenario import Scenario
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.run_config import RunConfig
from surefoot.supervisor.config import SUPERVISOR_PERIOD, Controller, SupervisorConfig
from surefoot.supervisor.factory import make_supervisor
from surefoot.supervisor.interface import COMMANDED, SupervisorInput

LOW, HIGH = np.array([-1.0, -0.5, -1.0]), np.array([1.0, 0.5, 1.0])
TAU = np.array([0.24, 0.30, 0.18, 0.20, 0.20, 0.22])
PAPER_MICROSECONDS = 112
FILL, BACK_TO_BACK, PACED = 250, 3000, 150  # updates
BLOCKS = 10  # of each, taken in turn


class PlainGpMpc:
    """The paper's equations, written the way the libraries' examples are. It runs in a folder."""

    def __init__(self) -> None:
        os.environ["ACADOS_SOURCE_DIR"] = acados.DIR
        os.environ["ACADOS_PYTHON_INTERFACE_PATH"] = acados.TEMPLATE_DIR
        x, u, p = casadi.SX.sym("x", 6), casadi.SX.sym("u", 3), casadi.SX.sym("p")
        ocp = AcadosOcp()
        ocp.model.name, ocp.model.x, ocp.model.u, ocp.model.p = "plain", x, u, p
        ocp.model.xdot = casadi.SX.sym("xdot", 6)
        ocp.model.f_expl_expr = (casadi.vertcat(u[0], u[1], 0, 0, 0, u[2]) - x) / TAU
        ocp.model.f_expl_expr[0] += p / SUPERVISOR_PERIOD
        ocp.dims.N, ocp.solver_options.tf, ocp.parameter_values = (
            10,
            10 * SUPERVISOR_PERIOD,
            np.zeros(1),
        )
        q = [25.0, 10.0, 5.0, 8.0, 8.0, 12.0]
        ocp.cost.W, ocp.cost.W_e = np.diag([*q, 5, 5, 3]) / SUPERVISOR_PERIOD, 4 * np.diag(q)
        ocp.cost.Vx, ocp.cost.Vu, ocp.cost.Vx_e = np.eye(9, 6), np.eye(9, 3, -6), np.eye(6)
        ocp.cost.yref, ocp.cost.yref_e = np.zeros(9), np.zeros(6)
        ocp.constraints.x0, ocp.constraints.idxbu = np.zeros(6), np.arange(3)
        ocp.constraints.lbu, ocp.constraints.ubu = LOW, HIGH
        # SQP-RTI, partially condensing HPIPM, Gauss-Newton and ERK are acados's defaults.
        ocp.solver_options.qp_solver_warm_start = 1
        ocp.solver_options.levenberg_marquardt = 1e-6
        self.solver = AcadosOcpSolver(ocp, verbose=False)
        self.inputs: deque[Array] = deque(maxlen=200)
        self.outputs: deque[Array] = deque(maxlen=200)
        self.added = 0
        self.state: Array | None = None

    def fit(self) -> None:
        z, y = np.array(self.inputs), np.array(self.outputs)
        self.z_mean, self.z_std = z.mean(axis=0), z.std(axis=0)
        self.z_std[self.z_std < 1e-6] = 1.0
        self.y_mean, self.y_std = y.mean(axis=0), y.std(axis=0)
        self.z = (z - self.z_mean) / self.z_std
        self.factor = cho_factor(self.kernel(self.z) + 1e-3 * np.eye(len(z)), lower=True)
        self.alpha = cho_solve(self.factor, (y - self.y_mean) / self.y_std)

    def kernel(self, z: Array) -> Array:
        return np.exp(-0.5 * cdist(z, self.z, "sqeuclidean") / 0.8**2)

    def step(self, sample: SupervisorInput, now: float) -> Array:
        desired = np.zeros(6)
        if self.state is not None:
            desired[COMMANDED] = sample.applied
            nominal = self.state[6:] + SUPERVISOR_PERIOD * (desired - self.state[6:]) / TAU
            self.inputs.append(np.concatenate([self.state, sample.applied, np.zeros(4)]))
            self.outputs.append(np.clip(sample.twist - nominal, -0.5, 0.5))
            self.added += 1
            if self.added >= 12 and (self.added - 12) % 5 == 0:
                self.fit()
        roll, pitch, _ = roll_pitch_yaw(sample.quaternion)
        self.state = np.concatenate([[0, 0, sample.height, roll, pitch, 0], sample.twist])
        correction = 0.0
        if self.added >= 12:
            z = np.concatenate([self.state, sample.applied, np.zeros(4)])
            k = self.kernel(((z - self.z_mean) / self.z_std)[None])[0]
            mean = k @ self.alpha * self.y_std + self.y_mean
            deviation = np.sqrt(max(1.0 - k @ cho_solve(self.factor, k), 0.0)) * self.y_std
            correction = np.clip(1.5 * np.exp(-2 * deviation.mean()) * mean[0], -0.15, 0.15)
        desired[COMMANDED] = sample.wanted
        for stage in range(10):
            self.solver.set(stage, "p", np.array([0.8**stage * correction]))
            self.solver.set(stage, "yref", np.concatenate([desired, sample.wanted]))
        self.solver.set(10, "yref", desired)
        best = self.solver.solve_for_x0(sample.twist)
        limit = np.array([0.03, 0.03, 0.05])
        return sample.applied + np.clip(best - sample.applied, -limit, limit)


def walk(updates: int) -> list[SupervisorInput]:
    """A closed-loop walk of a noisy, sluggish robot whose operator keeps moving the stick."""
    random = np.random.default_rng(0)
    supervisor = make_supervisor(Controller.GP_MPC, SupervisorConfig(), LOW, HIGH)
    twist, applied, samples = np.zeros(6), np.zeros(3), []
    for tick in range(updates):
        wanted = np.array([0.5 + 0.2 * np.sin(0.02 * tick), 0.0, 0.3 * np.sin(0.03 * tick)])
        twist = 0.8 * twist + random.normal(0.0, [0.03, 0.03, 0.06, 0.2, 0.2, 0.06])
        twist[COMMANDED] += 0.15 * applied
        quaternion = np.array([1.0, *random.normal(0.0, 0.015, 3)])
        height = random.normal(0.3, 0.01)
        samples.append(
            SupervisorInput(wanted, applied, twist, quaternion, height, np.ones(4), np.zeros(12), 1)
        )
        applied = supervisor.step(samples[-1], tick * SUPERVISOR_PERIOD).command
    return samples


def default_update_us() -> float:
    """Mean microseconds of CPU time for an update of the default supervisor, at 25 Hz."""
    config, policy = RunConfig(sim={"terrain": "rough"}), load_policy(Path("default"))
    script = Script.constant((0.5, 0, 0.2), (FILL + PACED + 1) * SUPERVISOR_PERIOD)
    trial = scenario.walk(Scenario(policy, config, script, wire=True)).trial
    supervisor, spent = make_supervisor(config.controller, config.supervisor, LOW, HIGH), []
    for tick in trial.supervisor[trial.supervisor["active"]][: FILL + PACED]:
        guard = trial.guard[tick["guard_seq"]]
        state = trial.lowstate[guard["state_seq"]]
        sample = SupervisorInput(
            wanted=tick["wanted"],
            applied=trial.policy["applied"][tick["policy_seq"]],
            twist=tick["measured"],
            quaternion=state["imu_state"]["quaternion"].astype(float),
            height=float(guard["height"]),
            contacts=guard["contacts"],
            q=state["motor_state"]["q"][:12].astype(float),
            health=float(guard["estimate_health"]),
            heading=float(guard["pose"][2]),
        )
        time.sleep(SUPERVISOR_PERIOD * (len(spent) >= FILL))
        now, start = float(tick["time"]), time.thread_time()
        command = supervisor.step(sample, now).command
        spent.append(time.thread_time() - start)
        assert np.isfinite(command).all()
    return 1e6 * float(np.mean(spent[FILL:]))


def measure() -> dict[str, dict[str, float]]:
    """Mean microseconds of CPU time per update, and their ratio, back to back and at 25 Hz."""
    samples = walk(FILL + BACK_TO_BACK + PACED)
    supervisor = make_supervisor(Controller.GP_MPC, SupervisorConfig(), LOW, HIGH)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr):
        plain = PlainGpMpc()
    steps: dict[str, Callable[[SupervisorInput, float], Array]] = {
        "ours_us": lambda sample, now: supervisor.step(sample, now).command,
        "plain_us": plain.step,
    }

    def run(first: int, count: int, pause: float) -> dict[str, float]:
        means = dict.fromkeys(steps, 0.0)
        size = count // BLOCKS
        for block in range(first, first + count, size):
            commands: dict[str, list[Array]] = {name: [] for name in steps}
            for name, step in steps.items():
                for tick in range(block, block + size):
                    if pause:
                        time.sleep(pause)
                    start = time.thread_time()
                    commands[name].append(step(samples[tick], tick * SUPERVISOR_PERIOD))
                    means[name] += (time.thread_time() - start) * 1e6 / count
            np.testing.assert_allclose(commands["ours_us"], commands["plain_us"], atol=1e-4)
        return {**means, "speedup": means["plain_us"] / means["ours_us"]}

    run(0, FILL, 0.0)
    return {
        "back_to_back": run(FILL, BACK_TO_BACK, 0.0),
        "paced_25_hz": run(FILL + BACK_TO_BACK, PACED, SUPERVISOR_PERIOD),
    }


if __name__ == "__main__":
    others = {"default_paced_us": default_update_us(), "paper_us": PAPER_MICROSECONDS}
    print(json.dumps({**measure(), **others}, indent=2))
