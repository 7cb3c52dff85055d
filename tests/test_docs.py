"""The manual's tables, commands and links against the code. tests/manual runs its examples."""

import inspect
import math
import pkgutil
import re
from unittest.mock import MagicMock

import pytest
import yaml

from surefoot.client import Robot, State
from surefoot.deploy.gate.suite import Condition
from surefoot.deploy.ros.bridge import Bridge
from surefoot.deploy.ros.settings import RosSettings
from surefoot.deploy.route import read_route
from surefoot.deploy.script import Script, read_script
from surefoot.evaluation.experiments.description import read_experiment
from surefoot.evaluation.experiments.metrics import METRICS
from surefoot.evaluation.scenario import Scenario, walk
from surefoot.policy_export.description import PolicyDescription, Term
from surefoot.policy_export.importers.user_file import UserFile, read_user_file
from surefoot.policy_export.terms import is_user_term, known_terms
from surefoot.safety.faults import Fault, Response
from surefoot.sim2real.run_config import RunConfig
from surefoot.training.config import read_recipe
from surefoot.trials.channels import TOPICS
from surefoot.trials.endings import Ending
from tests.manual.pages import (
    COMMANDS_PAGE,
    DOCS,
    PAGES,
    ROOT,
    blocks,
    commands,
    commands_page,
    options_of,
)


def quoted(text):
    return re.findall("`(.*?)`", text)


def table(page, heading):
    """The cells after the first, for each name in the first column under a reference's heading."""
    text = (DOCS / f"reference/{page}.md").read_text()
    section = text.split(f"# {heading}\n")[1].split("\n#")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return {
        name: [cell.strip() for cell in cells]
        for first, *cells in rows
        for name in quoted(first)
        if name != "ending" or heading != "Endings"  # that column's title
    }


def flattened(section, prefix=""):
    for key, value in section.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def test_every_config_key_is_listed_with_its_default():
    documented, prefix = {}, ""
    for line in (DOCS / "reference/config.md").read_text().splitlines():
        if line.startswith("## "):
            prefix = f"{line[3:]}."
        elif line.startswith("| `"):
            keys, defaults = map(quoted, line.split("|")[1:3])
            for key, default in zip(keys, defaults, strict=True):
                documented[prefix + key] = yaml.safe_load(default)
    assert documented == dict(flattened(RunConfig().model_dump(mode="json")))


def test_the_page_of_commands_is_current():
    assert COMMANDS_PAGE.read_text() == commands_page(), "run `python -m tests.manual.pages`"


def test_every_fault_is_listed_with_its_responses():
    def word(response):
        return "lie" if response == Response.LIE_DOWN else response.name.lower()

    def cells(rule):
        others = [word(each) for each in (rule.standing_up, rule.standing, rule.lying_down)]
        then = "" if math.isinf(rule.escalate_after) else f"{rule.escalate_after:g}"
        return [word(rule.walking), ", ".join(others if len(set(others)) > 1 else others[:1]), then]

    documented = {name: row[1:] for name, row in table("faults", "Faults").items()}
    assert documented == {fault.label: cells(fault.rule) for fault in Fault if fault}


def test_every_ending_summary_key_and_metric_is_listed(walker):
    assert set(table("logs", "Endings")) == set(Ending)
    keys = {
        key.replace("LOOP", loop)
        for key in table("logs", "Summary keys")
        for loop in ("guard", "policy", "supervisor")
    }
    scenario = Scenario(walker, RunConfig(controller="policy"), Script.constant((0.3, 0, 0), 0.5))
    assert keys == {*walk(scenario).summary, "log"}
    assert set(table("logs", "Experiment metrics")) == set(METRICS) - keys


def test_every_channel_is_listed_with_its_rate():
    documented = {name: rate for name, (rate, _) in table("logs", "Channels").items()}
    assert documented == {topic: str(topic.rate) for topic in TOPICS} | {"/events": ""}


def test_every_client_call_and_field_of_its_state_is_listed():
    calls = {
        f"{name}({', '.join(list(inspect.signature(call).parameters)[1:])})"
        for name, call in vars(Robot).items()
        if not name.startswith("_")
    }
    assert set(table("programs", "Client calls")) == calls
    assert set(table("programs", "The state")) == set(State._fields)


def test_every_ros_topic_is_listed_with_its_types():
    node, topics = MagicMock(settings=RosSettings(domain=0)), {}
    Bridge(node, MagicMock(**{"outside.sizes": {"height_scan": 187}}))
    for call in node.subscription.call_args_list + node.publisher.call_args_list:
        topics.setdefault(call.args[0], []).append(call.args[1].__name__.rstrip("_"))
    for name, kinds in (call.args for call in node.subscription_to_any.call_args_list):
        topics[name] = [kind.__name__.rstrip("_") for kind in kinds]
    rows = table("programs", "ROS 2 topics")
    assert {name: quoted(types) for name, (types, _) in rows.items()} == topics


def test_every_policy_key_and_term_is_listed():
    assert set(table("policy", "Keys")) == {*UserFile.model_fields, *PolicyDescription.model_fields}
    assert set(table("policy", "Term options")) == set(Term.model_fields)
    assert set(table("policy", "Terms")) == {t for t in known_terms() if not is_user_term(t)}


def test_every_key_of_a_suites_condition_is_listed():
    (listed,) = re.findall(
        r"A condition\s+takes (.*?)\.", (DOCS / "pass-preflight.md").read_text(), re.S
    )
    assert set(quoted(listed)) == set(Condition.model_fields)


@pytest.mark.parametrize(
    ("page", "language", "index", "read"),
    [
        ("import-a-policy", "yaml", 0, lambda path: read_user_file(path).observations),
        ("drive-from-code", "csv", 0, lambda path: read_script(path).steps),
        ("drive-from-code", "csv", 1, lambda path: read_route(path).waypoints),
        ("run-an-experiment", "yaml", 0, lambda path: read_experiment(path).variants),
        ("training", "yaml", 0, lambda path: read_recipe(path).refine),
    ],
)
def test_example_files_are_read(page, language, index, read, tmp_path):
    path = tmp_path / f"example.{language}"
    path.write_text(blocks(DOCS / f"{page}.md", language)[index])
    assert read(path)


def test_commands_are_shown_only_with_their_own_options():
    text = "".join(page.read_text() for page in PAGES)
    shown = []
    for name, command in commands().items():
        known = {spelling for option in options_of(command) for spelling in option.opts}
        steps = "|".join(getattr(command, "commands", ["$"]))  # which have options of their own
        for arguments in re.findall(rf"surefoot {name} (?!{steps})([^`#\n]*)", text):
            shown += [(name, each, each in known) for each in re.findall(r"--[\w-]+", arguments)]
    assert shown and [each for each in shown if not each[2]] == []


def test_python_names_and_source_files_exist():
    text = "".join(page.read_text() for page in PAGES)
    names = set(re.findall(r"`(surefoot(?:\.\w+){2,})", text))
    assert names and all(map(pkgutil.resolve_name, names))
    files = re.findall(r"`(\w+/[\w/]+\.py)`", (DOCS / "architecture.md").read_text())
    assert files and [name for name in files if not (ROOT / "surefoot" / name).exists()] == []


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
