"""The short-lived process that speaks to the robot's services. `handover` starts it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.link.endpoints import LOWSTATE_TOPIC
from surefoot.deploy.link.handover import require_silent_bus
from surefoot.deploy.link.listening import wait_for_state
from surefoot.deploy.link.network import Network
from surefoot.deploy.link.sdk import join_with_sdk
from surefoot.deploy.processes.child import exit_with_parent
from surefoot.errors import SurefootError

CALL_TIMEOUT_S = 1.0
POLL_S = 0.25
ATTEMPTS = 3  # requests and replies travel best-effort, so one may be lost
LIE_DOWN_POLLS = 12  # 3 s for each attempt
SWITCH_POLLS = 16  # 4 s; a restore has been seen to take 3.3 s
LYING_KNEE = -2.4  # rad. Standing is near -1.5, and the trunk is down from about -2.65.
STILL = 0.03  # rad, the most that a joint at rest moves between two polls

_CODES = {
    3102: "the service is not on the network",
    3104: "timed out",
    7001: "bad parameter",
    7002: "busy",
    7004: "no such mode",
    7006: "check failed",
    7007: "select failed",
    7008: "release failed",
}


def _explain(code: int) -> str:
    return f"code {code}, {_CODES.get(code, 'unknown')}" if code else "the request was accepted"


@dataclass
class Switching:
    """The hand-over's requests. It trusts what the robot then reports, never a reply."""

    switcher: Any  # the SDK's MotionSwitcherClient
    sport: Any  # its SportClient
    joint_angles: Callable[[], Array]
    sleep: Callable[[float], None]

    def release(self, interrupted: Callable[[], bool] = bool) -> str:
        """Lay the robot down and switch the active mode off. Returns its name, "" if none."""
        saved = self._mode("Nothing was switched off.")
        if not saved:
            return ""
        for _ in range(ATTEMPTS):
            self._lie_down(interrupted)  # each time, since a mode that restarts may stand up again
            if interrupted():
                raise SurefootError(
                    f"Interrupted. The stock controller, mode {saved!r}, is still running, and "
                    "the robot obeys its remote as usual. It may have been told to lie down."
                )
            code, _ = self.switcher.ReleaseMode()
            if self._becomes(active=False, doubt=f"Mode {saved!r} may or may not be running."):
                return saved
        raise SurefootError(
            f"The robot's stock controller, mode {saved!r}, is still running after {ATTEMPTS} "
            f"requests to release it ({_explain(code)}). Close Unitree's app, or restart the robot."
        )

    def restore(self, name: str) -> None:
        """Switch mode `name` on. The robot may stand up."""
        for _ in range(ATTEMPTS):
            code, _ = self.switcher.SelectMode(name)  # a slow switch leaves this unanswered
            if self._becomes(active=True, doubt=f"Mode {name!r} may or may not be running."):
                return
        raise SurefootError(
            f"The robot's stock controller, mode {name!r}, did not start ({_explain(code)}). "
            "Restart the robot to bring it back."
        )

    def _mode(self, doubt: str) -> str:
        for _ in range(ATTEMPTS + 1):
            code, answer = self.switcher.CheckMode()
            if code == 0:
                name: str = answer["name"]
                return name
            self.sleep(POLL_S)
        raise SurefootError(
            f"The robot's motion switcher did not say which mode is running ({_explain(code)}). "
            f"{doubt} Check the cable and restart the robot. It needs firmware 1.0.24 or later."
        )

    def _becomes(self, active: bool, doubt: str) -> bool:
        for _ in range(SWITCH_POLLS):
            self.sleep(POLL_S)
            if bool(self._mode(doubt)) == active:
                return True
        return False

    def _lie_down(self, interrupted: Callable[[], bool]) -> None:
        """A release cuts the torque, so the joints must show the robot down and at rest."""
        for _ in range(ATTEMPTS):
            if interrupted():
                return
            code = self.sport.StandDown()
            angles = self.joint_angles()
            for _ in range(LIE_DOWN_POLLS):
                self.sleep(POLL_S)
                before, angles = angles, self.joint_angles()
                if (angles[2::3] < LYING_KNEE).all() and (np.abs(angles - before) < STILL).all():
                    return
        raise SurefootError(
            f"The robot did not lie down when asked ({_explain(code)}), so its stock controller "
            "was left running. Lay it down with the remote and try again."
        )


def switch(network: Network, mode: str, interrupted: Callable[[], bool]) -> str:
    """Restore `mode`, or release if it is empty. Returns the mode concerned."""
    with join_with_sdk(network) as link:
        from unitree_sdk2py.comm.motion_switcher.motion_switcher_client import MotionSwitcherClient
        from unitree_sdk2py.go2.sport.sport_client import SportClient

        states = link.reader(LOWSTATE_TOPIC)
        wait_for_state(link, states)
        switcher, sport = MotionSwitcherClient(), SportClient()
        for client in (switcher, sport):
            client.SetTimeout(CALL_TIMEOUT_S)
            client.Init()
        switching = Switching(switcher, sport, lambda: wait_for_state(link, states).q, time.sleep)
        if not mode:
            return switching.release(interrupted)
        require_silent_bus(link)
        switching.restore(mode)
        return mode


def main(connection: Connection) -> None:
    exit_with_parent(connection)
    try:
        network, mode = connection.recv()
        connection.send(switch(network, mode, connection.poll))
    except SurefootError as error:
        connection.send(error)
