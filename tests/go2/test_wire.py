"""Our bytes against those of unitree_sdk2py, which is what a Go2 is known to accept."""

import dataclasses
import sys

import numpy as np
import pytest
from unitree_sdk2py.idl.default import unitree_go_msg_dds__LowCmd_ as sdk_command
from unitree_sdk2py.idl.default import unitree_go_msg_dds__LowState_ as sdk_state
from unitree_sdk2py.utils.crc import CRC

from surefoot.go2 import remote
from surefoot.go2.command import (
    DQ,
    KD,
    KP,
    TAU,
    decode_command,
    encode_command,
    only_damps,
    position_command,
)
from surefoot.go2.layout import LOW_CMD, LOW_STATE, Checksum
from surefoot.go2.state import RobotState, ticks_between

MESSAGES = 200
TYPES = [
    pytest.param(LOW_CMD, sdk_command, id="LowCmd"),
    pytest.param(LOW_STATE, sdk_state, id="LowState"),
]


def fill_alike(theirs, ours, rng):
    """Give the same random values to every field of an SDK message and of our struct."""
    assert tuple(field.name for field in dataclasses.fields(theirs)) == ours.dtype.names
    for name in ours.dtype.names:
        field = ours[name]
        if field.dtype.names and field.shape:
            for index, element in enumerate(getattr(theirs, name)):
                fill_alike(element, field[index, ...], rng)
        elif field.dtype.names:
            fill_alike(getattr(theirs, name), field, rng)
        else:
            if field.dtype.kind == "f":
                field[...] = rng.normal(0, 100, field.shape)
            else:
                # The SDK's CRC cannot pack a temperature below zero or a fan speed above 32767.
                low = 0 if field.dtype == np.int8 else np.iinfo(field.dtype).min
                high = 32767 if name == "fan_frequency" else np.iinfo(field.dtype).max
                field[...] = rng.integers(low, high, field.shape, endpoint=True)
            setattr(theirs, name, field.tolist())


def random_pairs(layout, make_theirs, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        theirs, ours = make_theirs(), layout.blank()
        fill_alike(theirs, ours, rng)
        yield theirs, ours


@pytest.mark.parametrize(("layout", "make_theirs"), TYPES)
def test_bytes_and_crc_are_the_sdks_for_random_messages(layout, make_theirs):
    checksum = Checksum(layout)
    for theirs, ours in random_pairs(layout, make_theirs, MESSAGES):
        data = theirs.serialize()
        assert layout.matches(data)
        assert layout.to_wire(ours) == data
        assert layout.to_structs(data).tobytes() == ours.tobytes()
        assert int.from_bytes(checksum.of(data), "little") == CRC().Crc(theirs)


def test_a_command_is_the_one_that_the_sdk_would_send():
    rng = np.random.default_rng(1)
    theirs = sdk_command()
    theirs.head, theirs.level_flag = [0xFE, 0xEF], 0xFF
    for motor in theirs.motor_cmd:
        motor.mode = 1
    for command in rng.normal(0, 30, (MESSAGES, 5, 12)):
        for motor, column in zip(theirs.motor_cmd, command.T, strict=False):
            motor.q, motor.dq, motor.tau, motor.kp, motor.kd = column
        theirs.crc = CRC().Crc(theirs)
        assert encode_command(command) == theirs.serialize()
        assert np.array_equal(decode_command(theirs.serialize()), command.astype(np.float32))


@pytest.mark.parametrize(("row", "value"), [(DQ, 1), (TAU, -1), (KP, 1), (KD, 0)])
def test_a_command_only_damps_if_every_motor_brakes_and_none_drives(row, value):
    command = position_command(0.5, 0.0, 0.3)
    assert only_damps(encode_command(command)) and not only_damps(encode_command(command)[:-1])
    command[row, 7] = value
    assert not only_damps(encode_command(command))


def test_a_passive_motor_is_asked_for_nothing():
    theirs = sdk_command()
    for index, motor in enumerate(theirs.motor_cmd):
        motor.mode, motor.tau = index % 2, 5.0
    theirs.crc = CRC().Crc(theirs)
    assert decode_command(theirs.serialize())[2].tolist() == [0.0, 5.0] * 6


def test_a_command_with_a_flipped_bit_or_another_length_is_corrupt():
    data = encode_command(position_command(0.5, 25.0, 0.5))
    for index in set(LOW_CMD.wire_index.tolist()):
        damaged = bytearray(data)
        damaged[index] ^= 1 << index % 8
        assert decode_command(bytes(damaged)) is None
    assert decode_command(data[:-4]) is decode_command(b"") is None


def test_a_state_reads_as_it_does_in_the_sdk():
    for theirs, _ in random_pairs(LOW_STATE, sdk_state, 20):
        ours, imu, motors = RobotState(theirs.serialize()), theirs.imu_state, theirs.motor_state
        assert ours.quaternion.tolist() == imu.quaternion
        assert ours.gyro.tolist() == imu.gyroscope
        assert ours.accelerometer.tolist() == imu.accelerometer
        assert ours.q.tolist() == [motor.q for motor in motors[:12]]
        assert ours.dq.tolist() == [motor.dq for motor in motors[:12]]
        assert ours.tau.tolist() == [motor.tau_est for motor in motors[:12]]
        assert ours.foot_force.tolist() == theirs.foot_force
        assert ours.tick == theirs.tick
        assert ours.struct()["bms_state"]["soc"] == theirs.bms_state.soc


def test_a_frosty_motor_reads_below_zero():
    theirs = sdk_state()
    theirs.motor_state[0].temperature = 251
    assert RobotState(theirs.serialize()).struct()["motor_state"]["temperature"][0] == -5


def test_another_encoding_is_not_mistaken_for_ours():
    assert not LOW_STATE.matches(sdk_state().serialize(use_version_2=True))
    assert not LOW_STATE.matches(b"\0\0" + sdk_state().serialize()[2:])


def test_ticks_are_counted_across_the_wrap():
    assert ticks_between(2**32 - 1, 1) == 2
    assert ticks_between(1, 2**32 - 1) == -2


@pytest.fixture
def joystick(monkeypatch):
    """The SDK's decoder. Its module imports pygame for gamepads, which decoding does not use."""
    monkeypatch.setitem(sys.modules, "pygame", object())
    from unitree_sdk2py.utils.joystick import Joystick

    return Joystick()


SDK_BUTTONS = {"R1": "RB", "L1": "LB", "START": "start", "SELECT": "back", "R2": "RT", "L2": "LT"}
SDK_BUTTONS |= {key: key for key in "ABXY"}
SDK_BUTTONS |= {key.upper(): key for key in ("up", "right", "down", "left")}


@pytest.mark.parametrize(("ours", "theirs"), SDK_BUTTONS.items())
def test_each_key_is_the_one_that_the_sdk_sees(joystick, ours, theirs):
    joystick.extract(remote.Remote(getattr(remote, ours)).encode())
    assert [name for name in SDK_BUTTONS.values() if getattr(joystick, name).data] == [theirs]


def test_each_stick_is_the_one_that_the_sdk_sends(joystick):
    joystick.lx.data, joystick.rx.data, joystick.ry.data, joystick.ly.data = 0.25, -0.5, 0.75, -1.0
    theirs = sdk_state()
    theirs.wireless_remote = joystick.combine()
    expected = remote.Remote(left_x=0.25, right_x=-0.5, right_y=0.75, left_y=-1.0)
    assert RobotState(theirs.serialize()).remote == expected
    assert RobotState(sdk_state().serialize()).remote is None
