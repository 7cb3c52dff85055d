"""The simulators under test, as `SimConfig` fields."""

import os

import pytest

needs_isaac = [
    pytest.mark.isaac,
    pytest.mark.skipif(not os.environ.get("TEST_ISAAC"), reason="`make test-isaac` runs these"),
]
ISAAC_BACKENDS = [
    pytest.param(
        {"backend": "isaaclab", "isaac": {"engine": engine}},
        id=engine,
        marks=[*needs_isaac, pytest.mark.xdist_group(engine)],  # one worker for each engine
    )
    for engine in ("newton", "physx")
]
BACKENDS = [pytest.param({}, id="mujoco"), *ISAAC_BACKENDS]
