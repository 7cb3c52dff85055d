import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from surefoot.deploy.gate.passes import read_pass
from surefoot.errors import InputError
from surefoot.evaluation.preflight.checks import Check, Margin
from surefoot.evaluation.preflight.findings import Findings
from surefoot.evaluation.preflight.saving import save
from surefoot.evaluation.preflight.tour import Tour
from tests.backends import needs_isaac
from tests.cli.command_line import invoke


def in_both(examination, change):
    """With a second simulator, whose findings are the first's after `change`."""
    first = examination.findings["mujoco"]
    second = Findings(first.limits, list(map(change, first.found)))
    return replace(examination, findings={"mujoco": first, "isaaclab": second})


def test_simulators_that_agree_give_the_result_of_one(examination):
    both = in_both(examination, lambda finding: finding)
    assert (both.checks, both.disagreements) == (examination.checks, [])


def test_a_failure_in_either_refuses_and_is_shown_beside_the_other(examination):
    fell = Check("e-stop", False, "fell")
    both = in_both(examination, lambda each: fell if each[0] == "e-stop" else each)
    assert both.failures == [Check("e-stop", False, "in isaaclab, fell")]
    ((name, details),) = both.disagreements
    assert (name, details["isaaclab"]) == ("e-stop", "fell")
    assert details["mujoco"].startswith("damped after")


def test_the_pass_holds_the_weaker_margin_and_names_what_differed(
    examination, suite_path, tmp_path
):
    def change(each):
        if isinstance(each, Margin):
            return each._replace(holds=0.004, rank=each.rank - 2)
        if isinstance(each, Tour):
            return each._replace(speeds=each.speeds | {"turn left": np.array([0, 0, 0.5])})
        return each

    result = save(in_both(examination, change), suite_path, tmp_path / "both")
    held = read_pass(tmp_path / "both/pass.json")
    assert (held.simulator, held.delay_margin) == ("mujoco and isaaclab", 0.004)
    assert held.disagreements == ("turn left", "delay margin")
    assert set(result["disagreements"][0]["details"]) == {"mujoco", "isaaclab"}
    assert "Disagreements" in Path(result["report"]).read_text()


def test_an_unknown_simulator_is_refused():
    with pytest.raises(InputError, match="mujoco, isaaclab or both"):
        invoke("preflight", "--sim", "gazebo")


@pytest.mark.parametrize("sim", [pytest.param("both", marks=needs_isaac)])
@pytest.mark.xdist_group("newton")
def test_a_preflight_passes_in_both(sim, suite_path, tmp_path, monkeypatch):
    suite = yaml.safe_load(suite_path.read_text())
    suite |= {"conditions": {}, "hunt": {"minutes": 0.3, "hours": 0.1, "falls_per_hour": 50}}
    suite["margins"] = {"delay": {"levels": [0.032]}}  # so that a busy computer passes too
    monkeypatch.chdir(tmp_path)
    Path("suite.yaml").write_text(yaml.safe_dump(suite))
    options = "--suite", "suite.yaml", "--controller", "policy", "--catch", "none", "--workers", 1
    _, output = invoke("preflight", "--sim", sim, *options, "-o", "out")
    result = json.loads(Path("out/result.json").read_text())
    # The other engine's tests run beside this one, so the real-time check may fail.
    assert {check["name"] for check in result["checks"] if not check["passed"]} <= {"real time"}
    assert (result["simulator"], result["disagreements"]) == ("mujoco and isaaclab", [])
    assert result["hunt"]["whole_stack_minutes"] > 0.6
    assert "The simulators agree" in output
