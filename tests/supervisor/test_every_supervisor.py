import numpy as np
import pytest

from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.factory import make_supervisor
from tests.supervisor.plant import HIGH, LOW, Plant, walk

WANTED = [0.5, 0.1, -0.3]


@pytest.fixture(params=[each for each in Controller if each != Controller.POLICY])
def supervisor(request):
    return make_supervisor(request.param, SupervisorConfig(), LOW, HIGH)


def test_a_reset_leaves_no_trace_of_the_last_walk(supervisor):
    first = walk(supervisor, Plant(0.8, noise=0.02, ripple=0.02), WANTED, 2.0).applied
    walk(supervisor, Plant(0.4, noise=0.1), LOW, 3.0)
    supervisor.reset()
    again = walk(supervisor, Plant(0.8, noise=0.02, ripple=0.02), WANTED, 2.0).applied
    np.testing.assert_array_equal(first, again)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_unusable_measurement_fails_in_silence_and_spoils_nothing(supervisor, value, capfd):
    plant = Plant(0.9, delay=0, noise=0.01)
    walk(supervisor, plant, WANTED, 2.0)
    output = supervisor.step(plant.sample(WANTED)._replace(twist=np.full(6, value)), plant.time)
    assert output.status != 0
    np.testing.assert_allclose(output.command, WANTED, atol=0.1)
    plant.advance(output.command)
    record = walk(supervisor, plant, WANTED, 2.0)
    assert not any(output.status for output in record.outputs)
    np.testing.assert_allclose(record.velocity[-25:].mean(axis=0), WANTED, atol=0.04)
    assert capfd.readouterr().out == ""
