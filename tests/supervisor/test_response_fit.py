import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.factory import make_supervisor
from surefoot.supervisor.response_fit import fit_response
from tests.supervisor.plant import HIGH, LOW, PERIOD, Plant, walk

STEPS = [[0.6, 0, 0.5], [0.1, 0, -0.4], [0.7, 0, 0.3], [0, 0, -0.5], [0.5, 0, 0]] * 2


def record(plant, commands, supervisor=None):
    walks = [walk(supervisor, plant, command, 1.6) for command in commands]
    twist = np.array([sample.twist for part in walks for sample in part.samples])
    times = PERIOD * np.arange(len(twist))
    twist[:, 0] += 0.05 * np.sin(2 * np.pi * 4.3 * times)  # stride ripple
    return times, np.concatenate([part.applied for part in walks]), twist


@pytest.mark.parametrize("time_constant", [0.1, 0.4])
@pytest.mark.parametrize("supervised", [False, True])
def test_finds_the_lag_of_the_axes_that_varied_and_keeps_the_rest(time_constant, supervised):
    supervisor = supervised and make_supervisor(Controller.MPC, SupervisorConfig(), LOW, HIGH)
    plant = Plant(0.75, time_constant, delay=0, offset=-0.03, noise=0.02)
    fit = fit_response(*record(plant, STEPS, supervisor))
    assert set(fit.axes) == {"vx", "wz"}
    assert fit.axes["vx"].gain == pytest.approx(0.75, rel=0.05)
    found = fit.config.time_constants
    assert [found.vx, found.wz] == pytest.approx([time_constant] * 2, rel=0.15)
    assert (found.vy, found.vz) == (0.30, 0.18)


def test_pauses_and_lost_samples_do_not_disturb_it():
    times, applied, twist = record(Plant(0.8, 0.2, delay=0), STEPS)
    times[200:] += 3600
    twist[50] = np.nan
    assert fit_response(times, applied, twist).axes["wz"].time_constant == pytest.approx(0.2, 0.1)


def test_refuses_a_steady_command_even_when_a_supervisor_stirs_it():
    supervisor = make_supervisor(Controller.GP_MPC, SupervisorConfig(), LOW, HIGH)
    with pytest.raises(InputError, match="never varied"):
        fit_response(*record(Plant(0.8, noise=0.05), [[0.5, 0, 0]] * 20, supervisor))


def test_refuses_an_empty_record():
    with pytest.raises(InputError, match="never varied"):
        fit_response(np.zeros(0), np.zeros((0, 3)), np.zeros((0, 6)))


def test_refuses_a_robot_that_did_not_follow():
    with pytest.raises(InputError, match="did not follow its vx or wz"):
        fit_response(*record(Plant(gain=0.0, noise=0.02), STEPS))
