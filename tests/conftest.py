import os

# As the command line does, before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = ["tests.stalled_host"]

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True, scope="session")
def own_state_folder(tmp_path_factory):
    """So that no test leaves the user a note of an undamped robot."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def shared():
    """Other people's policies and reference data, which the project may not contain."""
    if not SHARED.is_dir():
        reason = "outside test data is absent: no ../shared beside the repository"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED


@pytest.fixture(scope="session")
def walker_path():
    """The bundled policy."""
    return Path("default")


@pytest.fixture(scope="session")
def walker(walker_path):
    from surefoot.policy_export.loading import load_policy

    return load_policy(walker_path)
