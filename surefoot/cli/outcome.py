"""A run's summary, for a person."""

import json
import shlex
import sys
from contextlib import suppress

from surefoot.deploy.run import RunResult
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Refusal
from surefoot.trials.endings import UNKNOWN, Ending, where_blocked
from surefoot.trials.summary import SETTLING, Summary

_FALLS = {"rollover": "ROLLED OVER", "collapse": "COLLAPSED"}
_UNEVENTFUL = {
    Ending.FINISHED: "ended normally",
    Ending.STOPPED: "failed",
    Ending.UNKNOWN: "its log cannot say how it ended",
}


def conclude(outcome: RunResult, as_json: bool) -> None:
    with suppress(OSError):  # the run may have ended because its terminal was lost
        print(json.dumps(outcome.summary) if as_json else _describe(outcome.summary))
        for error in outcome.errors:
            print(f"surefoot: {error}", file=sys.stderr)


def _describe(summary: Summary) -> str:
    def figure(key: str, style: str = ".3f") -> str:
        return "-" if summary[key] is None else format(summary[key], style)

    reason = summary["stop_reason"]
    fall = next((text for kind, text in _FALLS.items() if summary[kind]), None)
    stop = reason and f"stopped ({reason}): {summary['stop_detail'] or _explain(reason)}"
    ending = ", and ".join(filter(None, (fall, stop))) or _UNEVENTFUL[summary["ending"]]
    if summary["ending"] == Ending.BLOCKED:
        ending = f"was BLOCKED: {summary['stop_detail']}"
    rows = [("Run", f"walked {summary['walk_seconds']:.1f} s and {ending}")]
    if summary["blocked"]:
        rows.append(("Blocked", where_blocked(summary)))
    if summary["scrape"]:
        rows.append(("Also seen", "the trunk touched the ground or an obstacle, and did not fall"))
    rows += [("Refused", Refusal[name.upper()].explanation) for name in summary["refusals"]]
    if summary["hint"]:
        rows.append(("Hint", summary["hint"]))
    if catches := summary["catches"]:
        rows.append(("Catches", f"{catches}: {Fault.CAUGHT.explanation}"))
    told = reason, Fault.CAUGHT.label, Fault.BLOCKED.label
    rows += [("Also seen", _explain(fault)) for fault in summary["faults"] if fault not in told]
    if summary["vx_mean"] is None:
        rows.append(("Speed", f"not scored: a walk's first {SETTLING:g} s do not count"))
    else:
        source = "true" if summary["speed_source"] == "truth" else "estimated"
        rows.append(("Speed", f"{figure('vx_mean')} m/s forward on average ({source})"))
        errors = f"{figure('vx_rmse')} m/s RMS, {figure('vx_rmse_stride')} without stride ripple"
        rows.append(("Speed error", errors))
    if summary["estimate_vx_rmse"] is not None:
        errors = f"{figure('estimate_vx_rmse')} m/s RMS, bias {figure('estimate_vx_bias', '+.3f')}"
        rows.append(("Estimator error", errors))
    loops = {"policy": "policy_hz", "supervisor": "supervisor_hz", "motors": "lowcmd_hz"}
    if rates := [f"{name} {summary[key]:.1f} Hz" for name, key in loops.items() if summary[key]]:
        rows.append(("Rates", ", ".join(rates)))
    if summary["log_dropped"]:
        rows.append(("Lost", f"{summary['log_dropped']} messages: these figures are partial"))
    rows.append(("Log", summary["log"]))
    rows.append(("Next", f"surefoot report {shlex.quote(summary['log'])}"))
    return "\n".join(f"{name:17}{text}" for name, text in rows)


def _explain(label: str) -> str:
    return "the log does not show" if label == UNKNOWN else Fault[label.upper()].explanation
