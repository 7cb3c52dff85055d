"""The hand-packed messages, read back by the bindings' own deserialiser."""

import numpy as np
import pytest
from cyclonedds.idl._type_normalize import get_extended_type_hints
from scipy.spatial.transform import Rotation

from surefoot.deploy.ros import messages
from surefoot.deploy.ros.telemetry import Notes, diagnostics_message, tf_message
from surefoot.estimation.odometry import Odometry
from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials import channels


def placed(transform):
    shift, turn = transform.transform.translation, transform.transform.rotation
    return np.array([shift.x, shift.y, shift.z]), Rotation.from_quat(
        [turn.x, turn.y, turn.z, turn.w]
    )


def test_the_footprint_lies_level_on_the_ground_under_the_base():
    turn = Rotation.from_euler("ZYX", [2.0, 0.3, -0.2])
    quaternion, unused = turn.as_quat(scalar_first=True), np.zeros(3)
    odometry = Odometry(np.array([1.0, 2.0, 0.3]), quaternion, *[unused] * 4)
    base, foot = messages.TFMessage.deserialize(tf_message((7, 9), odometry, None)).transforms
    frames = [(each.header.frame_id, each.child_frame_id) for each in (base, foot)]
    assert frames == [("odom", "base_link"), ("base_link", "base_footprint")]
    assert (foot.header.stamp.sec, foot.header.stamp.nanosec) == (7, 9)
    (position, rotation), (offset, levelling) = placed(base), placed(foot)
    assert position + rotation.apply(offset) == pytest.approx([1, 2, 0])
    assert (rotation * levelling).as_euler("ZYX") == pytest.approx([2, 0, 0])


def test_no_type_has_a_field_that_can_crash_the_robots_dds():
    def spelt(kind):
        if hasattr(kind, "__idl__"):
            return " ".join(map(spelt, get_extended_type_hints(kind).values()))
        return spelt(kind.subtype) if hasattr(kind, "subtype") else str(kind)

    every = " ".join(map(spelt, messages.TYPE_HASHES))
    assert "byte" in every and "int8" not in every


def test_the_diagnostics_give_the_slowest_speeds(walker):
    with Walk(Scenario(walker, RunConfig(controller="policy"))) as walk:
        walk.wait(0.1)
        state = walk.run.bus[channels.LOWSTATE].value
        notes = Notes("walker", "", {"forward": 0.08, "turn_left": None})
        message = diagnostics_message((7, 9), walk.tick, state, notes)
    (status,) = messages.DiagnosticArray.deserialize(message).status
    values = {pair.key: pair.value for pair in status.values}
    assert (values["slowest_forward"], values["slowest_turn_left"]) == ("0.08", "")
