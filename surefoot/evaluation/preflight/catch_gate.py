"""Whether a real robot has the catch. A poor catcher makes things worse, so it must be proven."""

import sys
from collections.abc import Sequence

from surefoot.deploy.bringup.shove import proof_path, proofs_of
from surefoot.deploy.config import NO_CATCH
from surefoot.deploy.link.network import Network
from surefoot.deploy.run import Deployment
from surefoot.errors import InputError
from surefoot.evaluation.preflight.passes import Pass, digest
from surefoot.policy_export.policy import Policy


def clear_catch(run: Deployment, passes: Sequence[Pass | None]) -> None:
    """Turns off a catch that is not proven, or refuses the run if it was asked for by name.

    `passes` are those of the run's policies; None where there is none.
    """
    catcher, name = run.lineup.catcher, run.config.catcher
    if catcher is None or run.clearance.proving_catcher:
        return
    assert run.network is not None
    option = f" --catch {name}" if run.config.catch else ""
    if not _is_proven(catcher, run.network):
        step = f"surefoot bringup catch --robot {run.network.interface}{option}"
        reason = f"the catcher has not taken a shove on this robot. Run `{step}`"
    elif any(held and held.catcher != digest(catcher.to_bytes()) for held in passes):
        reason = f"the pass does not cover this catcher. Run `surefoot preflight{option}` again"
    else:
        return
    if run.config.catch:
        raise InputError(f"catch: {reason}, or give --catch {NO_CATCH}.")
    print(f"The catch is off: {reason}.", file=sys.stderr)
    run.drop_catch()


def _is_proven(catcher: Policy, network: Network) -> bool:
    if network.interface is None or not proofs_of(catcher).is_dir():
        return False
    from surefoot.deploy.bringup.listening import states_from
    from surefoot.deploy.link.endpoints import Link

    with Link(network) as link:  # it only listens
        serial = next(states_from(link, 1.0))[1].struct()["sn"]
    return proof_path(catcher, network.interface, serial).is_file()
