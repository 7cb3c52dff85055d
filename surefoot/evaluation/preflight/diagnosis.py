"""One sentence of cause for a no-go, and the next thing to check."""

from typing import NamedTuple

from surefoot.evaluation.preflight import hunt
from surefoot.evaluation.preflight.examination import Examination
from surefoot.evaluation.preflight.tour_checks import (
    NEVER_STOPS,
    NEVER_WALKS,
    WRONG_WAY,
    judge_tours,
)
from surefoot.evaluation.preflight.verdicts import refuses

_COMPARE = "Compare `surefoot policy show` with the training config:"
_STRAIN = (
    "It is too hard on the motors",
    f"{_COMPARE} the gains and the action scale. If they agree, train with a cost on torque.",
)
_STATIC = "Its description is unlike that of any sound Go2 policy", f"{_COMPARE} that value."
# By the name of the first check that failed, or by words in its detail.
_CAUSES = {
    NEVER_WALKS: (
        "It stands but never walks",
        f"{_COMPARE} the command's place and scale, and any gait clock. Then see whether this "
        "checkpoint walks in its own trainer.",
    ),
    WRONG_WAY: ("It goes the wrong way", f"{_COMPARE} the joint order and the command's signs."),
    NEVER_STOPS: ("It will not stand still", f"{_COMPARE} the default pose and the command."),
    "stand": ("It cannot stand", f"{_COMPARE} the joint order, the terms' order and their scales."),
    "lie down": ("It does not lie down safely", "Repeat the walk and look at its end in a report."),
    **dict.fromkeys(("description", "period", "kp"), _STATIC),
    **dict.fromkeys(("torque", "saturation", "chatter"), _STRAIN),
    "normaliser": ("It sees inputs far from its training", f"{_COMPARE} the named term."),
    "estimate and solver": (
        "Its gait defeats the estimator or the supervisor",
        "Try `--controller policy`, and look at the footfalls in a report of the walk.",
    ),
    "e-stop": ("An e-stop does not bring it down safely", "Try a lower safety.max_speed."),
    "delay margin": ("It cannot bear a real robot's delay", "Train it with randomised latency."),
    "strength margin": (
        "It cannot walk on motors as weak as real ones",
        "Train it with randomised motor strength, or carry less.",
    ),
    hunt.NAME: (
        "It falls on field robots at every speed at which it walks",
        "Train it with randomised delay, strength and friction, with changing commands, and with "
        "some standing still.",
    ),
    "real time": (
        "This computer cannot run it in time",
        "Close other programs, and run `surefoot doctor`.",
    ),
}


class Diagnosis(NamedTuple):
    cause: str
    advice: str


def diagnose(examination: Examination) -> Diagnosis:
    """Of an examination that has failures."""
    first_tour, first = examination.first_tour, examination.failures[0]
    if first_tour and (slip := first_tour.slip):
        return Diagnosis(
            f"It looks misread: it walks well with {slip.remedy}.",
            f"Check the {slip.kind} against the training config. Nothing was changed: if the "
            "guess is right, correct the description and run pre-flight again.",
        )
    said = next((words for words in _CAUSES if first.detail.endswith(f": {words}")), None)
    other = f"It fails at '{first.name}'", "Repeat that walk, and open its report."
    cause, advice = _CAUSES.get(said or first.name, other)
    if first_tour and first_tour.untrained:
        return Diagnosis(
            f"{cause}, and it looks untrained: its weights are still those of a new network.",
            "Export a checkpoint from the end of training. A trainer also saves one at the start.",
        )
    toured = judge_tours([first_tour.tour], examination.suite.limits) if first_tour else []
    if first_tour and first_tour.tried and refuses(toured):
        advice += f" None of {first_tour.tried} usual slips mends it."
    return Diagnosis(f"{cause}." if said else f"{cause}: {first.detail.rstrip('.')}.", advice)
