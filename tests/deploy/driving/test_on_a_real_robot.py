"""The rules for a real robot, with the virtual one standing in for it in lockstep."""

from contextlib import suppress

import pytest

from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.mission import Drivers, Mission
from surefoot.deploy.operator.manual import gamepad_input
from surefoot.deploy.programs.command_input import CommandInput
from surefoot.deploy.route import Route
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.go2.remote import L2, R1, START, A, B, Remote
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import Lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials import channels


class Bench:
    """`meanwhile` is what a program or a gamepad does every 20 ms."""

    def __init__(self, policy, robot, **drivers):
        mission = Mission(
            facts_of(policy),
            RunConfig(catch="none"),
            target=Target.REAL,
            drivers=Drivers(**drivers),
        )
        self.robot, self.run = robot, Lockstep(policy, mission, robot)
        self.program = CommandInput(channels.CLIENT, mission, self.run, None)
        self._steps, self.meanwhile = self.run.steps(self), lambda: None
        next(self._steps)

    def write(self, *_):
        """As the run's sink."""

    def wait(self, seconds, remote=Remote()):  # noqa: B008
        self.robot.remote = remote
        for step in range(round(seconds / 0.002)):
            if step % 10 == 0:
                self.meanwhile()
                self.program.flush()
            next(self._steps)
        return self.run.bus[channels.GUARD].value

    def press(self, keys, then=0.1):
        self.wait(0.1, Remote(keys))
        return self.wait(then)

    def stand(self):
        self.wait(1.2)
        self.press(L2 | B)
        assert self.press(L2 | A, then=4).mode == Mode.STANDING


@pytest.fixture
def robot():
    with VirtualGo2(RunConfig().virtual_robot()) as robot:
        yield robot


def test_a_program_never_stands_starts_or_rearms_and_drives_only_when_handed_over(walker, robot):
    bench = Bench(walker, robot, listen=True)
    program = bench.program

    def try_everything():
        program.stop(), program.take_back_stop(None), program.drive((0.3, 0, 0))
        with suppress(InputError):
            program.resume()

    bench.meanwhile = try_everything
    bench.wait(1.2)
    assert bench.press(L2 | B, then=1).mode == Mode.IDLE
    assert bench.press(L2 | A, then=4).mode == Mode.STANDING
    bench.meanwhile = lambda: program.drive((4.0, 0, 0))
    assert bench.press(L2 | START, then=1).mode == Mode.STANDING
    tick = bench.press(START, then=1)
    assert tick.mode == Mode.WALKING and not tick.wanted.any() and not tick.programs_drive

    assert bench.press(L2 | START, then=1).wanted[0] == 0.5  # the speed cap
    assert bench.wait(1, Remote(right_x=0.5)).wanted[2] < 0
    assert not bench.wait(1).wanted.any()
    assert bench.press(L2 | START, then=1).programs_drive
    program.stop(), program.resume()
    assert bench.wait(4).mode in (Mode.STANDING, Mode.BALANCING)
    tick = bench.press(START, then=1)
    assert tick.mode == Mode.WALKING and not tick.wanted.any()


def test_a_route_is_followed_only_while_r1_is_held(walker, robot):
    bench = Bench(walker, robot, route=Route(waypoints=[{"x": 9, "y": 0, "speed": 0.3}]))
    bench.stand()
    assert not bench.press(START, then=1).wanted.any()
    assert bench.wait(1, Remote(R1)).wanted[0] == pytest.approx(0.3, abs=0.02)
    assert bench.wait(1, Remote(R1, left_y=-0.5)).wanted[0] < 0
    assert not bench.wait(1).wanted.any()


def test_a_gamepad_is_a_second_remote_and_unplugging_it_zeroes_the_command(walker, robot):
    bench = Bench(walker, robot, gamepad=True, listen=True)

    def hold(reading, seconds):
        bench.meanwhile = lambda: bench.run.publish(
            channels.GAMEPAD, gamepad_input(robot.time, reading)
        )
        return bench.wait(seconds)

    hold(Remote(), 1)
    assert hold(Remote(L2 | A), 0.2).mode == Mode.IDLE  # the robot's own e-stop is not proven
    bench.stand()
    assert hold(Remote(START), 0.2).mode == Mode.WALKING
    hold(Remote(), 0.1)
    assert not hold(Remote(L2 | START), 0.2).programs_drive
    assert hold(Remote(left_y=1.0), 1).wanted[0] == 0.5
    tick = hold(None, 1)
    assert not tick.wanted.any() and faults_in(tick.faults) == [Fault.DRIVER_LOST]
    assert not hold(Remote(left_y=1.0), 0.5).wanted.any()
    hold(Remote(), 0.1)
    assert hold(Remote(left_y=1.0), 1).wanted[0] == 0.5
    bench.meanwhile = lambda: None  # its reader hangs
    assert not bench.wait(1.2).wanted.any()


def test_a_program_pauses_and_resumes_a_real_robot_but_cannot_undo_its_stop(walker, robot):
    bench = Bench(walker, robot, listen=True)
    bench.stand()
    bench.press(START), bench.press(L2 | START)
    bench.meanwhile = lambda: bench.program.drive((0.3, 0, 0))
    assert bench.wait(0.5).wanted[0] == 0.3
    bench.program.pause()
    tick = bench.wait(0.5)
    assert tick.mode == Mode.WALKING and not tick.wanted.any()
    bench.program.resume()
    assert bench.wait(0.5).wanted[0] == 0.3
    bench.program.stop()
    bench.wait(2)
    with pytest.raises(InputError, match="the operator does"):
        bench.program.resume()
    tick = bench.press(START)
    assert tick.mode == Mode.WALKING and not (tick.stopped or tick.programs_drive)
