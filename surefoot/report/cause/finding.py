"""What a diagnosis is given, and what it finds."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from surefoot.go2.joints import SHORT_NAMES
from surefoot.report.charts import Chart
from surefoot.safety.faults import Evidence, Fault, explain
from surefoot.trials.events import label_of

JOINT_LABELS = [name.replace("_", " ") for name in SHORT_NAMES]


class Stop(NamedTuple):
    """The guard's first tick with a latched stop; or a catch, a fall or an obstacle."""

    time: float  # s
    reason: int  # a `Fault`
    evidence: Evidence = Evidence()

    @property
    def explanation(self) -> str:
        known = self.reason in list(Fault)
        return explain(Fault(self.reason), self.evidence) if known else label_of(Fault, self.reason)


class Kind(StrEnum):
    SHOVE = "shove"
    SLIP = "slip"
    CAUGHT_FOOT = "caught foot"
    OVERLOAD = "overload"  # a saturated motor, or legs that give way
    LATE_LINK = "late link"
    GROUND = "ground"
    LIFTED = "lifted"
    SENSOR = "sensor"
    MOTOR = "motor"
    BATTERY = "battery"
    REMOTE = "lost driver"
    POLICY = "policy"
    SOFTWARE = "software"
    OPERATOR = "operator"
    INJECTED = "injected fault"
    UNCLEAR = "unclear"


class Cause(NamedTuple):
    """Why a stop came about."""

    kind: Kind
    title: str  # completes "Likely cause: "
    evidence: Sequence[str]  # sentences, with figures from the log
    onset: float  # s
    charts: Sequence[Chart] = ()  # that show the evidence
    toppled: bool = False  # the robot rolled over


class Incident(NamedTuple):
    """A stop or a catch, and what led to it."""

    stop: Stop
    cause: Cause
