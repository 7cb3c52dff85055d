"""The signals that would end or suspend a process, as alarms."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from surefoot.safety.faults import Fault

ALARMS: dict[int, Fault] = {
    signal.SIGINT: Fault.OPERATOR_STOP,
    signal.SIGQUIT: Fault.OPERATOR_STOP,
    signal.SIGTSTP: Fault.OPERATOR_STOP,
    signal.SIGTERM: Fault.HANG_UP,
    signal.SIGHUP: Fault.HANG_UP,
}


@contextmanager
def signals_as_alarms(raise_alarm: Callable[[Fault], None]) -> Iterator[None]:
    before = {each: signal.signal(each, lambda got, _: raise_alarm(ALARMS[got])) for each in ALARMS}
    try:
        yield
    finally:
        for number, usual in before.items():
            signal.signal(number, usual)
