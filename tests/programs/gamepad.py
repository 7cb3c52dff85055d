"""SDL's virtual joystick. As a program it runs `surefoot ARGUMENTS`, with one plugged in.

Each line of its input is then evaluated, such as `pad.hold(L2=1, B=1)`.
"""

import sys
import threading

from surefoot.deploy.operator.sdl import sdl2

_BUTTONS = {"A": 0, "B": 1, "X": 2, "Y": 3, "SELECT": 4, "START": 6, "L1": 9, "R1": 10, "UP": 11}
_AXES = {"left_x": 0, "left_y": 1, "right_x": 2, "right_y": 3, "L2": 4, "R2": 5}


class VirtualPad:
    def __init__(self):
        sdl2.SDL_InitSubSystem(sdl2.SDL_INIT_JOYSTICK)
        self.plug()

    def plug(self):
        self._index = sdl2.SDL_JoystickAttachVirtual(
            sdl2.SDL_JOYSTICK_TYPE_GAMECONTROLLER, 6, 15, 0
        )
        self._device = sdl2.SDL_JoystickOpen(self._index)
        self.hold()

    def unplug(self):
        sdl2.SDL_JoystickClose(self._device)
        sdl2.SDL_JoystickDetachVirtual(self._index)

    def hold(self, **held):
        """Sticks in SDL's sense: y is down."""
        for name, number in _AXES.items():
            value = held.get(name, 0) if name.islower() else 2 * held.get(name, 0) - 1
            sdl2.SDL_JoystickSetVirtualAxis(self._device, number, round(32767 * value))
        for name, number in _BUTTONS.items():
            sdl2.SDL_JoystickSetVirtualButton(self._device, number, held.get(name, 0))


if __name__ == "__main__":
    from surefoot.cli.main import main

    pad = VirtualPad()
    threading.Thread(
        target=lambda: [eval(line, globals()) for line in sys.stdin], daemon=True
    ).start()
    main()
