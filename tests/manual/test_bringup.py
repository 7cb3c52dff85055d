"""`surefoot bringup --robot`, typed by a person, with the virtual Go2 at the far end of a cable."""

import os
import time

import pytest

from surefoot.deploy.bringup.profile import read_profile
from tests.networks import SUREFOOT, ask, computer, eventually, program, robot, start  # noqa: F401


@pytest.mark.realtime
def test_bringup_goes_on_where_it_stopped(start, computer, robot, tmp_path):  # noqa: F811
    go2 = start([*robot.enter, *program("go2", "eth0", "--stock")])
    eventually(lambda: float(ask(go2, "height()")) > 0.28, 120)
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    command = [*SUREFOOT, "bringup", "--robot", "eth0"]

    def bringup(typed, *options):
        line = [*command, "--skip-preflight", *options]
        return computer.run(line, stdin=None, input=typed, env=environment)

    refused = computer.run(command, env=environment)
    assert refused.returncode == 2 and "Run `surefoot preflight" in refused.stderr
    assert "give the --policy of your runs" in refused.stderr

    first = bringup("\nquit\n")
    assert first.returncode == 1 and "Calm" in first.stdout
    (path,) = tmp_path.glob("surefoot/robots/eth0-*.yaml")
    assert read_profile(path).remaining[0] == "remote"

    alone = start([*computer.enter, *SUREFOOT, "bringup", "remote", *command[-2:]], env=environment)
    assert alone.stdout.readline()  # the instructions
    time.sleep(6)
    ask(go2, "setattr(robot, 'remote', remote.Remote(left_y=1.0))")
    time.sleep(2)
    ask(go2, "setattr(robot, 'remote', None)")
    assert alone.wait(30) == 0 and read_profile(path).idle_remote == "sends"

    rest = bringup("\n" + "skip\n" * 5, "--catch", "none")
    assert "shadow: passed before" in rest.stdout and "remote: passed before" in rest.stdout
    assert "You skipped wiggle, silence, stops, feet, tape." in rest.stdout
    assert rest.returncode == 1 and "stock controller stays off" in rest.stderr
    assert float(ask(go2, "height()")) < 0.15

    again = bringup("\n", "--restart")  # the robot now lies, and this step needs it standing
    assert again.returncode == 1 and "The shadow step failed" in again.stderr
    assert read_profile(path).idle_remote == "auto"
    assert not read_profile(path).steps["shadow"].passed
