"""A USB gamepad through SDL, read as Unitree's remote. SDL knows the layout of most."""

import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.latch import Latch
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.manual import gamepad_input
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.go2 import remote as keys
from surefoot.go2.remote import Remote
from surefoot.safety.faults import Fault
from surefoot.trials import channels

with warnings.catch_warnings(action="ignore"):  # it announces which copy of SDL it found
    import sdl2

PERIOD = 0.02  # s between readings
SLACK = 0.15  # of a stick's travel. A worn one rests further off centre than the remote's.
_FULL = 32767
_BUTTONS = {
    sdl2.SDL_CONTROLLER_BUTTON_A: keys.A,
    sdl2.SDL_CONTROLLER_BUTTON_B: keys.B,
    sdl2.SDL_CONTROLLER_BUTTON_X: keys.X,
    sdl2.SDL_CONTROLLER_BUTTON_Y: keys.Y,
    sdl2.SDL_CONTROLLER_BUTTON_BACK: keys.SELECT,
    sdl2.SDL_CONTROLLER_BUTTON_START: keys.START,
    sdl2.SDL_CONTROLLER_BUTTON_LEFTSHOULDER: keys.L1,
    sdl2.SDL_CONTROLLER_BUTTON_RIGHTSHOULDER: keys.R1,
    sdl2.SDL_CONTROLLER_BUTTON_DPAD_UP: keys.UP,
    sdl2.SDL_CONTROLLER_BUTTON_DPAD_DOWN: keys.DOWN,
    sdl2.SDL_CONTROLLER_BUTTON_DPAD_LEFT: keys.LEFT,
    sdl2.SDL_CONTROLLER_BUTTON_DPAD_RIGHT: keys.RIGHT,
}
_TRIGGERS = {
    sdl2.SDL_CONTROLLER_AXIS_TRIGGERLEFT: keys.L2,
    sdl2.SDL_CONTROLLER_AXIS_TRIGGERRIGHT: keys.R2,
}
_STICKS = (  # in the order of `Remote`. SDL's y points down.
    (sdl2.SDL_CONTROLLER_AXIS_LEFTX, 1),
    (sdl2.SDL_CONTROLLER_AXIS_RIGHTX, 1),
    (sdl2.SDL_CONTROLLER_AXIS_RIGHTY, -1),
    (sdl2.SDL_CONTROLLER_AXIS_LEFTY, -1),
)


class Gamepad:
    """The first gamepad that is plugged in. Raises InputError if there is none now."""

    def __init__(self) -> None:
        sdl2.SDL_SetHint(sdl2.SDL_HINT_NO_SIGNAL_HANDLERS, b"1")  # Ctrl-C stays the e-stop
        sdl2.SDL_SetHint(sdl2.SDL_HINT_JOYSTICK_ALLOW_BACKGROUND_EVENTS, b"1")
        if sdl2.SDL_InitSubSystem(sdl2.SDL_INIT_GAMECONTROLLER):
            raise InputError(f"--gamepad: SDL could not start: {sdl2.SDL_GetError().decode()}")
        self._device: Any = None
        if self.read() is None:
            unknown = sdl2.SDL_NumJoysticks() > 0
            self.close()
            raise InputError(
                "--gamepad: SDL does not know this one's layout. Put a mapping for it in "
                "SDL_GAMECONTROLLERCONFIG."
                if unknown
                else "--gamepad: none was found. Plug one in, and check that you may read "
                "/dev/input/event* (the group `input`)."
            )

    def read(self) -> Remote | None:
        """None while it is unplugged."""
        sdl2.SDL_GameControllerUpdate()
        sdl2.SDL_FlushEvents(sdl2.SDL_FIRSTEVENT, sdl2.SDL_LASTEVENT)
        if self._device and not sdl2.SDL_GameControllerGetAttached(self._device):
            sdl2.SDL_GameControllerClose(self._device)
            self._device = None
            return None  # at least once, even if another is there
        if not self._device:
            known = filter(sdl2.SDL_IsGameController, range(sdl2.SDL_NumJoysticks()))
            self._device = next(map(sdl2.SDL_GameControllerOpen, known), None)
            sdl2.SDL_GameControllerUpdate()
        return self._remote() if self._device else None

    @contextmanager
    def polling(self, deliver: Callable[[Remote | None], None]) -> Iterator[None]:
        """Pass each reading on, from a thread: looking for new devices can take a while."""
        done = threading.Event()

        def repeat() -> None:
            with closing(self):
                while not done.wait(PERIOD):
                    deliver(self.read())

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join(1.0)

    def feeding(
        self, mission: Mission, exchange: Exchange, latch: Latch
    ) -> AbstractContextManager[None]:
        """Write a run's gamepad channel."""
        plays_remote = mission.target == Target.SPAWNED

        def deliver(remote: Remote | None) -> None:
            if remote and remote.holds(keys.L2 | keys.B) and not plays_remote:
                latch.raise_alarm(Fault.OPERATOR_STOP)  # which works even if the guard does not
            exchange.publish(channels.GAMEPAD, gamepad_input(exchange.now(), remote))

        return self.polling(deliver)

    def close(self) -> None:
        if self._device:
            sdl2.SDL_GameControllerClose(self._device)
        sdl2.SDL_QuitSubSystem(sdl2.SDL_INIT_GAMECONTROLLER)

    def _remote(self) -> Remote:
        def axis(number: int) -> float:
            return max(int(sdl2.SDL_GameControllerGetAxis(self._device, number)) / _FULL, -1.0)

        button = sdl2.SDL_GameControllerGetButton
        held = sum(key for number, key in _BUTTONS.items() if button(self._device, number))
        held += sum(key for number, key in _TRIGGERS.items() if axis(number) > 0.3)
        sticks = (sign * axis(number) for number, sign in _STICKS)
        return Remote(
            held, *(math.copysign(max(abs(s) - SLACK, 0) / (1 - SLACK), s) for s in sticks)
        )
