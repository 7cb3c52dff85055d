"""The live terminal panel. It draws on its own thread, so a stalled terminal stalls only that."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from surefoot.arrays import Array
from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.latch import Latch
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator import keyboard
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Evidence, Fault, explain, faults_in
from surefoot.safety.modes import Mode, Refusal
from surefoot.trials import channels
from surefoot.trials.records import CATCHER, GuardTick

REFRESH = 0.25  # s
_RATES: dict[str, str] = {
    "guard": channels.GUARD,
    "policy": channels.POLICY,
    "supervisor": channels.SUPERVISOR,
}
_NEXT_STEP = {
    Mode.IDLE: "L2+A stands the robot up",
    Mode.STANDING: "Start walks, with the sticks centred; L2+A lies down",
    Mode.BALANCING: "A fixed pose would tip, so the legs balance. Start walks; L2+A lies down",
    Mode.WALKING: "L2+A stops walking; L2+B is the e-stop",
}


class StatusView:
    def __init__(self, mission: Mission, exchange: Exchange) -> None:
        self._mission = mission
        self._exchange = exchange
        self._counts: deque[tuple[float, list[int]]] = deque(maxlen=round(2 / REFRESH))

    def render(self) -> Panel:
        bus = self._exchange.bus
        guard, policy, state = (
            bus[channels.GUARD].latest()[1],
            bus[channels.POLICY].latest()[1],
            bus[channels.LOWSTATE].latest()[1],
        )
        if guard is None or policy is None or state is None:
            return Panel("Waiting for the robot's state", title="surefoot", width=80)
        rows = Table.grid(padding=(0, 2))
        rows.add_column(style="dim")
        mode = "slowing" if guard.slowing else Mode(guard.mode).label
        rows.add_row("mode", Text(mode, "bold red" if guard.stop_reason else "bold green"))
        if policy.driver == CATCHER:
            rows.add_row("policy", Text("CAUGHT", "bold yellow"))
        elif self._mission.others:
            name = self._mission.policies[policy.driver].name
            rows.add_row("policy", Text(f"{name} (Left and Right switch)"))
        rows.add_row("", Text("vx m/s  vy m/s  wz rad/s", "dim"))
        rows.add_row("wanted", _velocity(*guard.wanted))
        rows.add_row("applied", _velocity(*policy.applied))
        rows.add_row("estimated", _velocity(guard.velocity[0], guard.velocity[1], state.gyro[2]))
        rows.add_row("rates", self._rates())
        rows.add_row("robot", _condition(state))
        if guard.stop_reason:
            why = explain(Fault(guard.stop_reason), Evidence(guard.stop_joint, guard.stop_value))
            rows.add_row("stopped", Text(why, "bold red"))
        if guard.paused or guard.stopped:
            rows.add_row(
                "held", Text("by a program, until it resumes or you press Start", "yellow")
            )
        if guard.refusal:
            rows.add_row("refused", Text(Refusal(guard.refusal).explanation, "yellow"))
        for fault in faults_in(guard.faults & ~(1 << guard.stop_reason)):
            rows.add_row("warning", Text(fault.explanation, "yellow"))
        if not self._mission.unattended:
            rows.add_row("remote", self._next_step(guard))
        rows.add_row("keys", keyboard.HELP)
        return Panel(rows, title="surefoot", width=80)

    def _rates(self) -> str:
        rings = self._exchange.rings
        self._counts.append((self._exchange.now(), [rings[t].head for t in _RATES.values()]))
        (then, before), (now, after) = self._counts[0], self._counts[-1]
        return "   ".join(
            f"{name} {(b - a) / max(now - then, REFRESH):.0f} Hz"
            for name, a, b in zip(_RATES, before, after, strict=True)
        )

    def _next_step(self, guard: GuardTick) -> str:
        if not guard.estop_proven:
            return "Press L2+B once, to prove the e-stop"
        if guard.stop_reason:
            return "L2+Select re-arms: cause gone, robot upright, sticks centred"
        if guard.faults >> Fault.BLOCKED & 1:
            return "Back away or turn, or press Start to try again"
        if guard.mode == Mode.WALKING and self._mission.planned:
            return "Hold R1 to follow the script or waypoints; L2+B is the e-stop"
        if guard.programs_drive:
            return "A PROGRAM DRIVES. Any stick takes over; L2+B is the e-stop"
        if guard.mode == Mode.WALKING and self._mission.drivers.programs:
            return "L2+Start hands over to programs (and hold R1, if that is not enough)"
        return _NEXT_STEP.get(Mode(guard.mode), "L2+B is the e-stop")


def _velocity(*components: float | Array) -> str:
    return "  ".join(f"{value:+6.2f}" for value in components)


def _condition(state: RobotState) -> str:
    struct = state.struct()
    heat = struct["motor_state"]["temperature"][:12]
    hottest = JOINT_NAMES[int(heat.argmax())].removesuffix("_joint")
    return (
        f"motors {heat.min()} to {heat.max()} \N{DEGREE SIGN}C ({hottest})   "
        f"battery {struct['bms_state']['soc']}%, {struct['power_v']:.1f} V"
    )


@contextmanager
def panel(mission: Mission, exchange: Exchange, latch: Latch) -> Iterator[None]:
    def draw() -> None:
        view, terminal = StatusView(mission, exchange), Console(stderr=True)
        live = Live(console=terminal, auto_refresh=False, transient=True, redirect_stdout=False)
        with suppress(OSError), live:  # the terminal may be gone
            while not latch.ended:
                live.update(view.render(), refresh=True)
                time.sleep(REFRESH)

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        thread.join(1.0)
