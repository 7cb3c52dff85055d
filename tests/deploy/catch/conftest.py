from tests.networks import computer, robot, start  # noqa: F401
