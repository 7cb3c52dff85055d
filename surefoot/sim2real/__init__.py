"""The virtual Go2 and all that runs on it."""

SIMULATOR = (
    "surefoot.sim2real.robot.simulator_process"  # the child that plays the robot in real time
)
