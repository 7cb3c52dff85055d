"""The `surefoot` command."""

import errno
import gc
import os
import sys
from typing import Annotated

import typer

from surefoot import __version__
from surefoot.cli import (
    bringup,
    compare,
    demo,
    doctor,
    evaluate,
    fit,
    logs,
    pack,
    policy,
    preflight,
    refine,
    rehearse,
    run,
    sim,
    stop,
    train,
)
from surefoot.errors import SurefootError

app = typer.Typer(
    help="Take a locomotion policy from any trainer to a Unitree Go2, safely.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(policy.app, name="policy")
app.add_typer(bringup.app, name="bringup")
app.command()(demo.demo)
app.command()(compare.compare)
app.command()(preflight.preflight)
app.command()(refine.refine)
app.command()(rehearse.rehearse)
app.command()(run.run)
app.command()(sim.sim)
app.command()(stop.stop)
app.command()(logs.replay)
app.command()(evaluate.evaluate)
app.command()(logs.report)
app.command()(logs.view)
app.command()(logs.export)
app.command()(fit.fit)
app.command()(train.train)
app.command()(pack.pack)
app.command()(doctor.doctor)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"surefoot {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # A second BLAS thread can stall a control loop for 100 ms. Set before numpy loads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # The default, 700, has the collector search the libraries again and again as they load.
    gc.set_threshold(100_000)
    try:
        app(prog_name="surefoot")
    except SurefootError as error:
        print(f"surefoot: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in pack.LEFT_OUT:
            raise
        print(
            f"surefoot: This needs {package}, which the robot's bundle leaves out. Run it on the "
            "workstation.",
            file=sys.stderr,
        )
        sys.exit(1)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES):
            raise
        where = error.filename or "this folder, the home folder, /tmp and /dev/shm"
        print(f"surefoot: {error.strerror}. Check {where}.", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # and once more on the way out
