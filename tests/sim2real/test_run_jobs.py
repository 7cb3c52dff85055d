import math
import os

import pytest

from surefoot.errors import SurefootError
from surefoot.workers import run_jobs


def test_a_jobs_error_reaches_the_caller():
    with pytest.raises(ValueError, match="domain"):
        list(run_jobs(math.sqrt, [4, -1, 9], 2, "Roots"))


def test_a_dead_worker_is_reported_and_not_waited_for():
    with pytest.raises(SurefootError, match="worker process died"):
        list(run_jobs(os._exit, [1, 1], 2, "Exits"))
