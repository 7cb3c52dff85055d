"""The manual's lines for Isaac Lab, run in Isaac Lab on its stock task with the noise on."""

import os
import subprocess
import textwrap

from benchmarks.policy_check import misdescribed
from surefoot.policy_export.checking.rollout import read_rollout
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.physics.backends import isaac_python
from surefoot.sim2real.physics.isaac.client import _environment
from tests.backends import needs_isaac
from tests.cli.command_line import invoke
from tests.manual.pages import DOCS, ROOT, blocks

pytestmark = needs_isaac


def test_its_rollout_corrects_a_guessed_joint_order_and_names_each_misdescription(tmp_path):
    # They are fenced as `py`, since tests/manual runs each `python` block without a trainer.
    (tmp_path / "record.py").write_text(blocks(DOCS / "reference/rollout.md", "py")[0])
    environment = os.environ | _environment(tmp_path) | {"PYTHONPATH": str(ROOT)}
    program = [isaac_python(), ROOT / "tests/programs/isaac_rollout.py"]
    subprocess.run(program, cwd=tmp_path, env=environment, check=True, timeout=1200)
    rollout, own = tmp_path / "rollout.npz", tmp_path / "surefoot.yaml"

    own.write_text("joints: urdf")
    status, printed = invoke("policy", "check", tmp_path, rollout)
    assert status == 1 and "first in: joint order." in printed
    own.write_text(textwrap.dedent(printed.split("check again.\n")[1]))
    status, printed = invoke("policy", "check", tmp_path, rollout)
    assert status == 0 and printed.endswith("AGREES with the trainer.\n")

    policy = load_policy(tmp_path)
    cases = [c for c in misdescribed(policy, read_rollout(rollout, policy)) if not c.refused]
    assert len(cases) > 10 and [case for case in cases if not (case.named and case.mended)] == []
