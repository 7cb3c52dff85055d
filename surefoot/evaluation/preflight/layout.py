"""The folder that a pre-flight leaves, and that travels to the robot."""

from pathlib import Path

RESULTS = "results/preflight"
POLICY, CONFIG, SUITE, PASS = "policy.onnx", "config.yaml", "suite.yaml", "pass.json"
REFUSAL, FAILED_LIMITS = "no-go.json", "failed-limits.json"  # the second beside a `limited` pass
REPORT, RESULT, TRIALS, TERMS = "report.html", "result.json", "trials", "terms"


def folder_of(policy: Path) -> Path | None:
    """The pre-flight folder that `--policy` names, or whose policy file it names."""
    policy = policy.expanduser()
    folder = policy.parent if policy.name == POLICY else policy
    return folder if all((folder / name).is_file() for name in (POLICY, RESULT)) else None


def config_for(policy: Path, given: Path | None) -> Path | None:
    """`--config`, or else the config that travels with the policy."""
    folder = folder_of(policy)
    return given or (folder and folder / CONFIG)
