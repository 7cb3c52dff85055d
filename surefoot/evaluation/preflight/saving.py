"""Writing a pre-flight's folder."""

import json
import math
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

import yaml

from surefoot.deploy.config import DEFAULT_CATCHER, ControlConfig
from surefoot.deploy.gate import folder as layout
from surefoot.deploy.gate.passes import WORLD, Pass, Verdict, issue_pass, term_files
from surefoot.deploy.route import Route
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.checks import Check, CheckKind
from surefoot.evaluation.preflight.conditions import UNITS
from surefoot.evaluation.preflight.examination import Examination
from surefoot.evaluation.preflight.hunt import Hunt, Rung
from surefoot.evaluation.preflight.page import WayForward, diagnose, report_page, way_forward
from surefoot.evaluation.preflight.retraining import file_text, randomisation
from surefoot.evaluation.preflight.traits import TRAITS
from surefoot.trials.disk import creating, unused_path

Result = dict[str, Any]  # what `preflight --json` prints


def save(
    examination: Examination,
    suite_path: Path,
    output: Path | None,
    policy: Path | None = None,
    config: Path | None = None,
) -> Result:
    """`policy` and `config` are the user's arguments. Without them, the folder stands for both."""
    folder = output or unused_path(layout.RESULTS, examination.candidate.name)
    way = way_forward(examination, policy or folder, config)
    with creating(folder) as draft:
        return _fill(examination, suite_path, way, draft, folder)


def _fill(
    examination: Examination, suite_path: Path, way: WayForward | None, draft: Path, folder: Path
) -> Result:
    candidate = examination.candidate
    (draft / layout.TRIALS).mkdir(parents=True)
    (draft / layout.POLICY).write_bytes(candidate.policy.to_bytes())
    settings = _travelling_config(candidate)
    if settings["catch"] not in (None, DEFAULT_CATCHER) and (catcher := candidate.catcher):
        settings["catch"] = "catch/catcher.onnx"  # not beside the policy, which must be alone
        (draft / "catch").mkdir()
        (draft / settings["catch"]).write_bytes(catcher.to_bytes())
    _write_yaml(draft / layout.CONFIG, settings)
    shutil.copyfile(suite_path, draft / layout.SUITE)
    for number, path in enumerate(term_files(candidate.policy), 1):
        (draft / layout.TERMS).mkdir(exist_ok=True)
        shutil.copyfile(path, draft / layout.TERMS / f"{number}_{path.name}")
    result = _result(examination, suite_path.stem, _Reproducer(draft, folder))
    result["way_forward"] = way and way._asdict()
    # A busy computer says nothing against the policy, so that failure outranks no earlier pass.
    failures = [check for check in examination.failures if check is not examination.real_time]
    # Nor does a failure on the user's scene, so one on a flat floor is recorded in its place.
    causes = [*failures, *filter(None, [examination.lowered_for])]
    if failure := min(causes, key=lambda each: each.kind is CheckKind.OWN_SCENE, default=None):
        failed = candidate.limited_as(failure.walk) if failure.walk else candidate
        refusal = _pass(examination, failed, suite_path, "no-go")
        if failure.kind is CheckKind.OWN_SCENE:
            scene = candidate.config.sim.scene or candidate.config.sim.model
            refusal = refusal.model_copy(update={"scene": str(scene)})
        layout.record_refusal(
            refusal, draft / (layout.REFUSAL if failures else layout.FAILED_LIMITS)
        )
    if not examination.failures:
        held = _pass(examination, candidate, suite_path, examination.verdict)
        paired = any(check.passed for check in examination.checks if check.kind is CheckKind.CATCH)
        if paired and (catcher := candidate.catcher):
            held = held.model_copy(update={"catcher": catcher.digest})
        (draft / layout.PASS).write_text(held.model_dump_json(indent=2) + "\n", "utf-8")
    if result["randomisation"]:
        (draft / layout.RANDOMISATION).write_text(file_text(result["randomisation"]), "utf-8")
    (draft / layout.RESULT).write_text(json.dumps(result, indent=2) + "\n", "utf-8")
    (draft / layout.REPORT).write_text(report_page(result, examination.tours), "utf-8")
    return result


def _pass(examination: Examination, limited: Candidate, suite_path: Path, verdict: Verdict) -> Pass:
    simulator, margin = " and ".join(examination.findings), examination.delay_margin
    held = issue_pass(
        limited.policy, limited.config, examination.suite, suite_path.stem, simulator, margin
    )
    found = {
        "verdict": verdict,
        "disagreements": tuple(each.name for each in examination.disagreements),
        "min_strength": examination.population.strength,
    }
    return held.model_copy(update=found)


class _Reproducer:
    """Stores each walk once, as a config and a script or waypoints."""

    def __init__(self, draft: Path, folder: Path) -> None:
        self.folder = folder
        self._draft = draft
        self._stored: list[object] = []

    def command(self, check: Check) -> str | None:
        walk, policy = check.walk, str(self.folder)
        if walk is None:
            return None if check.passed else shlex.join(["surefoot", "policy", "show", policy])
        if (key := (walk.name, walk.config, walk.plan)) not in self._stored:
            self._stored.append(key)
        stem = re.sub(r"[^a-z0-9]+", "_", f"{self._stored.index(key) + 1} {walk.name.lower()}")
        option = "waypoints" if isinstance(walk.plan, Route) else "script"
        config, plan = (Path(layout.TRIALS, f"{stem[:60]}{end}.yaml") for end in ("", f"_{option}"))
        # A config's paths are read relative to it.
        moved = walk.config.overridden({"sim": walk.config.sim.written(Path.cwd())}, stem)
        settings = moved.model_dump(mode="json", exclude_unset=True)
        _write_yaml(self._draft / config, settings)
        assert walk.plan
        _write_yaml(self._draft / plan, walk.plan.model_dump(mode="json"))
        words = ["surefoot", "run", "--policy", policy, "--config", str(self.folder / config)]
        words += [f"--{option}", str(self.folder / plan)]
        return shlex.join(words + ["--lockstep"] * walk.lockstep)


def _result(examination: Examination, suite_name: str, reproducer: _Reproducer) -> Result:
    def entry(check: Check) -> dict[str, Any]:
        fields = {"name": check.name, "passed": check.passed, "detail": check.detail}
        return fields | {"reproduce": reproducer.command(check)}

    candidate, checks = examination.candidate, examination.checks
    envelope, searched = candidate.envelope, [margin.check for margin in examination.margins]
    first, lowered_for = examination.first_tour, examination.lowered_for
    failures, hunted = examination.failures, examination.hunted
    mistake = first.mistake if first else None
    return {
        "verdict": examination.verdict,
        "passed": not failures,
        "diagnosis": diagnose(examination)._asdict() if failures else None,
        "slip": mistake and {"kind": mistake.kind, "remedy": mistake.remedy},
        "limits": _limits(candidate),
        "lowered_for": lowered_for and entry(lowered_for),
        "hunt": hunted and _hunt(hunted),
        "decides": [
            {"trait": each.trait, "begins": each.begins, "holds": each.holds}
            | {"unit": TRAITS[each.trait].unit, "given": each.given, "detail": each.text}
            for each in (hunted.onsets if hunted else ())
        ],
        "randomisation": randomisation(examination.traits_to_train, candidate.config.sim.payload),
        "slowest": examination.slowest
        and {way: each and each._asdict() for way, each in examination.slowest.items()},
        "checks": [entry(check) for check in checks if check.required],
        "margins": [
            {"name": name, "holds": holds, "fails": fails, "unit": UNITS[name]}
            | {"detail": check.detail, "reproduce": reproducer.command(check)}
            for name, holds, fails, check, _ in examination.margins
        ],
        "reported": [entry(each) for each in checks if not each.required and each not in searched],
        "disagreements": [each._asdict() for each in examination.disagreements],
        "warnings": examination.warnings,
        "policy": candidate.name,
        "suite": suite_name,
        "simulator": " and ".join(examination.findings),
        "simulators": list(examination.findings),
        "seed": candidate.config.sim.seed,
        "controller": candidate.config.controller.value,
        "payload": candidate.config.sim.payload,
        "speeds": {
            axis: [float(low) + 0.0, float(high)]
            for axis, low, high in zip(("vx", "vy", "wz"), envelope.low, envelope.high, strict=True)
        },
        "folder": str(reproducer.folder),
        "report": str(reproducer.folder / layout.REPORT),
    }


def _limits(candidate: Candidate) -> dict[str, float]:
    envelope, safety = candidate.envelope, candidate.config.safety
    return {
        "max_speed": envelope.max_speed,
        "max_yaw_rate": float(max(envelope.high[2], -envelope.low[2])),
        "max_acceleration": safety.max_acceleration,
        "max_yaw_acceleration": safety.max_yaw_acceleration,
    }


def _hunt(hunted: Hunt) -> dict[str, Any]:
    """The figures within the result's limits, and under `tried` those within each set of limits."""

    def figures(rung: Rung) -> dict[str, Any]:
        return {
            "falls_per_hour": round(rung.stated.per_hour, 2),
            "falls_per_hour_upper": math.ceil(100 * rung.upper) / 100,
            "falls": rung.stated.falls,
            "minutes": round(60 * rung.stated.hours, 2),
            "scrapes": rung.scrapes,
            "robots": len(rung.counted),
            "whole_stack_minutes": round(60 * rung.stack_rate.hours, 2),
        }

    return figures(hunted.rung) | {
        "minutes_per_fall": round(60 / hunted.rung.upper, 2),
        "population": hunted.rung.population._asdict(),
        "tried": [{"limits": _limits(each.candidate), **figures(each)} for each in hunted.rungs],
    }


def _travelling_config(candidate: Candidate) -> dict[str, Any]:
    control = candidate.config.model_dump(mode="json", include=set(ControlConfig.model_fields))
    sim = candidate.config.sim
    world = sim.model_dump(mode="json", include={*WORLD, "payload_at"}, exclude_unset=True)
    return control | {"faults": [], "sim": {"payload": sim.payload, **world}}


def _write_yaml(path: Path, data: dict[str, Any]) -> None:
    path.write_text(yaml.safe_dump(data, sort_keys=False), "utf-8")
