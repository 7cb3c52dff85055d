"""`surefoot doctor`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from surefoot.cli import options

if TYPE_CHECKING:
    from surefoot.deploy.doctor.host import HealthCheck


def doctor(
    robot: options.Robot = None, attach: options.Attach = None, as_json: options.Json = False
) -> None:
    """Check this computer, and the link to a robot. Never commands a motor."""
    from surefoot.deploy.doctor.host import Health

    checks = []
    for finding in _examine(robot, attach):
        checks.append({**finding._asdict(), "passed": finding.status != Health.FAILED})
        if not as_json:
            print(f"{finding.status:8} {finding.name:12} {finding.detail}", flush=True)
    passed = all(check["passed"] for check in checks)
    if as_json:
        print(json.dumps({"passed": passed, "checks": checks}))
    raise typer.Exit(0 if passed else 1)


def _examine(robot: str | None, attach: int | None) -> "Iterator[HealthCheck]":
    from surefoot.deploy.doctor.host import Health, examine_computer

    network = options.network_of(robot, attach)
    for finding in examine_computer():
        yield finding
        if finding.name == "DDS" and finding.status == Health.FAILED:
            network = None
    if network:
        from surefoot.deploy.doctor.link import examine_link

        yield from examine_link(network)
