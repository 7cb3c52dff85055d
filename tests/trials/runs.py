"""A made-up run whose every figure can be worked out by hand."""

import contextlib
import resource

import numpy as np

from surefoot.go2.command import encode_command, position_command
from surefoot.go2.joints import STANDING_POSE
from surefoot.safety.faults import Fault, Response
from surefoot.safety.modes import Mode
from surefoot.trials import channels
from surefoot.trials.header import Header
from surefoot.trials.recorder import Recorder
from surefoot.trials.records import GuardTick, OperatorInput, PolicyTick, SupervisorTick, Truth
from surefoot.trials.trial import MemorySink
from tests.states import make_state

POLICY_FILE = b"not really a network"
CODECS = channels.codecs(5, 12)


def make_header(**fields):
    basics = {"source": "mujoco", "policy_name": "toy", "observation_size": 5, "action_size": 12}
    return Header(**basics | {"started": 1.8e9} | fields)


def rolled(angle):
    return np.array([np.cos(angle / 2), np.sin(angle / 2), 0, 0])


def messages(seconds=6.0, walks=((1.0, 5.0),), stop=None, truth=True, roll=lambda time: 0.1):
    """(topic, sequence, time, bytes). Told 0.5 m/s, the robot does 0.4 with a 2 Hz ripple of 0.1,
    and estimates 0.02 too much. At `stop` it is damped for tilt."""
    command = encode_command(position_command(STANDING_POSE + 0.05, 25.0, 0.5))
    zero, feet = np.zeros(3), np.ones(4)
    for n in range(round(seconds * 500)):
        time = n / 500
        stopped = stop is not None and time >= stop
        walking = not stopped and any(start <= time < end for start, end in walks)
        mode = Mode.DAMPED if stopped else Mode.WALKING if walking else Mode.STANDING
        alarm = (1 << Fault.TILT, Response.DAMP, Fault.TILT) if stopped else (0, 0, 0)
        wanted = np.array([0.5 * walking, 0, 0])
        velocity = np.array([(0.4 + 0.1 * np.sin(4 * np.pi * time)) * walking, 0, 0])
        estimate = velocity + np.array([0.02, 0, 0])
        contacts = np.array([1.0, 0, 0, 1] if n // 125 % 2 else [0.0, 1, 1, 0]) if walking else feet
        attitude = rolled(roll(time))
        state = make_state(2 * n, attitude, dq=1.0, tau=5.0, temperature=-3)
        yield channels.LOWSTATE, n, time, state.data
        yield channels.LOWCMD, n, time, command
        status = (mode, False, True, *alarm)
        guard = GuardTick(time, n, n // 10, 0, 0, *status, wanted, estimate, contacts, 0.3, 1.0)
        records = [(channels.GUARD, n, guard._replace(compute=1e-4))]
        if n == 0:
            records.append((channels.OPERATOR, 0, OperatorInput(time, zero, 1, 1)))
        if n % 5 == 0 and truth:
            true = Truth(time, zero, attitude, velocity, zero, 40 * contacts, False)
            records.append((channels.TRUTH, n // 5, true))
        applied = wanted + np.array([0.01, 0, 0.02]) * (n // 20 % 2)
        if n % 10 == 0:
            joints = STANDING_POSE, np.full(12, 25.0), np.full(12, 0.5)
            network = np.arange(5.0) + n, np.zeros(12)
            policy = PolicyTick(
                time, n, n // 20, 2 * n, True, 0, wanted, applied, *joints, *network
            )
            records.append((channels.POLICY, n // 10, policy))
        if n % 20 == 0:
            twists = [np.full(6, value) for value in (0.4, 0.03 * (-1) ** (n // 20), 0.01, 0.02)]
            tick = SupervisorTick(time, n, n // 10, walking, wanted, applied, *twists, 0.9, 0)
            records.append((channels.SUPERVISOR, n // 20, tick._replace(compute=0.002)))
        for topic, sequence, record in records:
            yield topic, sequence, time, CODECS[topic].encode(record)


def trial_of(stream):
    sink = MemorySink(make_header())
    for message in stream:
        sink.write(*message)
    return sink.trial()


def record(path, stream, **header):
    """Flushing every quarter second, as a run does."""
    recorder = Recorder(path, make_header(**header), POLICY_FILE)
    for topic, sequence, time, data in stream:
        if topic == channels.LOWSTATE and sequence % 125 == 0:
            recorder.flush()
        recorder.write(topic, sequence, time, data)
    recorder.close()
    return path


def record_trial(path, trial, **header):
    """A log of a trial's tables, which may have been edited."""
    stream = [
        (topic, *row)
        for topic, table in trial.tables.items()
        for row in zip(
            table["sequence"].tolist(), table["time"], trial.messages(topic), strict=True
        )
    ]
    return record(path, sorted(stream, key=lambda message: message[2]), **header)


@contextlib.contextmanager
def disk_of(size):
    """The kernel refuses to grow any file past `size`, as when a disk fills."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
