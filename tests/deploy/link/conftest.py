from tests.networks import computer, network, old_sdk, robot, start  # noqa: F401
