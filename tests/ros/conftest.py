from tests.networks import computer, old_sdk, robot, start  # noqa: F401
