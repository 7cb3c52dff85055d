"""`surefoot stop`: the e-stop from another shell."""

import time

import typer

from surefoot.cli import options

DAMP_TIME = 0.5  # s of damping commands; the motors then hold the last one
MATCH_TIMEOUT = 3.0  # s to find the robot


def stop(attach: options.Attach = None, robot: options.Robot = None) -> None:
    """Damp the robot of every run that you started on this computer, even if the run has died.

    With --attach or --robot, damp that one robot, whoever is driving it.
    """
    from surefoot.deploy.ipc.latch import open_latches
    from surefoot.safety.faults import Fault

    named, latches = options.network_of(robot, attach), open_latches()
    networks = [named] if named else list(latches)
    # First, before anything slow is imported: a live guard acts on this within 2 ms.
    for network in set(networks) & set(latches):
        latches[network].raise_alarm(Fault.OPERATOR_STOP)

    from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link
    from surefoot.deploy.processes.damping import damp

    if not networks:
        print(
            "No run was found. To damp a robot anyway, give --robot INTERFACE or --attach DOMAIN."
        )
    unreached = 0
    # A real robot comes first.
    for network in sorted(networks, key=lambda each: each.interface is None):
        with Link(network) as link:
            writer, states = link.writer(LOWCMD_TOPIC), link.reader(LOWSTATE_TOPIC)
            deadline = time.monotonic() + MATCH_TIMEOUT
            while not (states.matched and writer.matched) and time.monotonic() < deadline:
                damp(writer, 0.02)
            reached = bool(states.matched and writer.matched)
            damp(writer, DAMP_TIME)
        latch = latches.get(network)
        ended_itself = latch is not None and latch.ended
        abandoned = latch is not None and not latch.in_use
        if latch is not None and abandoned:
            latch.end()
        if reached or ended_itself:
            print(f"Damped the robot on {network}.")
        elif abandoned and network.interface is None:
            print(f"The run on {network} is dead, and so is its virtual robot.")
        else:
            unreached += 1
            print(f"No robot answers on {network}. If it is moving, switch it off.")
    raise typer.Exit(1 if unreached else 0)
