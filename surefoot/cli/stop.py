"""`surefoot stop`: the e-stop from another shell."""

import sys

import typer

from surefoot.cli import options
from surefoot.errors import SurefootError


def stop(attach: options.Attach = None, robot: options.Robot = None) -> None:
    """Damp the robot of every run on this computer, even if the run has died.

    With --attach or --robot, damp that one robot, whoever is driving it. Exits 1 if any robot was
    not seen to be damped.
    """
    from surefoot.deploy.ipc.latch import claimed_networks, request_stop

    alive, chosen = claimed_networks(), robot or attach
    # First, before anything that is slow or may fail: a live guard acts on this within 2 ms.
    for network in alive:
        if chosen in (None, network.interface or network.domain):
            request_stop(network)

    from surefoot.deploy.processes import undamped
    from surefoot.deploy.processes.damping import stop_robot

    named = options.network_of(robot, attach)
    networks = {named} if named else alive | undamped.noted()
    if not networks:
        print(
            "No run is alive, and none left its robot undamped. To damp a robot anyway, give "
            "--robot INTERFACE or --attach DOMAIN."
        )
    failed = False
    for network in sorted(networks, key=lambda each: (each.interface is None, each.key)):
        try:
            print(stop_robot(network, network in alive, bool(named)), flush=True)
        except SurefootError as error:
            failed = True
            print(f"surefoot: {error}", file=sys.stderr)
            if network in undamped.noted():
                note = undamped.note_of(network)
                print(f"If it has been switched off since, delete {note}", file=sys.stderr)
    raise typer.Exit(1 if failed else 0)
