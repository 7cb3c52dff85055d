import math
import os
import time
from functools import partial

import pytest

from surefoot.errors import SurefootError
from surefoot.workers import Workers


def test_workers_outlast_a_batch_and_an_error_and_end_an_abandoned_job():
    with Workers(2) as workers:
        roots = [partial(math.sqrt, each) for each in (4, 9, 16, 25, 36)]
        assert list(workers.in_order(roots, "Roots")) == [2, 3, 4, 5, 6]
        with pytest.raises(ValueError, match="domain"):
            list(workers.in_order([partial(math.sqrt, -1)], "Roots"))
        pids = {pid for _ in range(3) for pid in workers.in_order([os.getpid] * 4, "Ids")}
        assert len(pids) <= 2 and os.getpid() not in pids
        next(workers.in_order([partial(time.sleep, 0.05), partial(time.sleep, 1e6)], "Sleep"))


def test_a_dead_worker_is_reported_and_not_waited_for():
    with Workers(2) as workers, pytest.raises(SurefootError, match="worker process died"):
        list(workers.in_order([partial(os._exit, 1)] * 2, "Exits"))
