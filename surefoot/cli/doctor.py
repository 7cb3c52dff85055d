"""`surefoot doctor`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import options

if TYPE_CHECKING:
    from surefoot.deploy.doctor.host import HealthCheck


def doctor(
    policies: Annotated[
        list[Path] | None,
        typer.Option(
            "--policy", metavar="PATH", help="Prepare this one, and check its pass; repeatable."
        ),
    ] = None,
    robot: options.Robot = None,
    attach: options.Attach = None,
    as_json: options.Json = False,
) -> None:
    """Check this computer and the link to a robot, and compile ahead. Never commands a motor."""
    from surefoot.deploy.doctor.host import Health

    checks = []
    for finding in _examine(policies or [], robot, attach):
        checks.append({**finding._asdict(), "passed": finding.status != Health.FAILED})
        if not as_json:
            print(f"{finding.status:8} {finding.name:12} {finding.detail}", flush=True)
    passed = all(check["passed"] for check in checks)
    if as_json:
        print(json.dumps({"passed": passed, "checks": checks}))
    raise typer.Exit(0 if passed else 1)


def _examine(
    policies: list[Path], robot: str | None, attach: int | None
) -> "Iterator[HealthCheck]":
    from surefoot.deploy.doctor.host import Health, examine, examine_computer

    network, sound = options.network_of(robot, attach), True
    for finding in examine_computer():
        yield finding
        if finding.status == Health.FAILED:
            network, sound = None if finding.name == "DDS" else network, False
    if sound:  # or these would only fail again, less clearly
        from surefoot.sim2real.health import check_pass, try_walk

        for path in policies or [options.DEFAULT_POLICY]:
            yield (walk := examine("walk", partial(try_walk, path)))
            if policies and walk.status != Health.FAILED:
                yield examine("pass", partial(check_pass, path))
    if network:
        from surefoot.deploy.doctor.link import examine_link

        yield from examine_link(network)
