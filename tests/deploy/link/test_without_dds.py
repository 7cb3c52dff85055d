import os
import subprocess

from tests.networks import SUREFOOT


def test_lockstep_and_analysis_work_where_dds_does_not_load(tmp_path):
    (tmp_path / "cyclonedds.py").write_text("raise ImportError('no DDS here')")
    run = ["run", "--controller", "policy"]
    run += ["--lockstep", "--command", "0.3,0,0", "--duration", "0.5", "--log", "run.mcap"]
    for arguments in (run, ["export", "run.mcap"]):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        result = subprocess.run(
            [*SUREFOOT, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
