"""`surefoot view`."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

LOOPBACK = "127.0.0.1"
FRAME_PERIOD = 0.05  # s
NICENESS = 10  # so that control loops on the same computer come first


def view(
    log: Annotated[
        Path | None, typer.Argument(metavar="[LOG]", help="Without one, this user's live run.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Whoever can reach this address can watch.")
    ] = LOOPBACK,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="[default: 8080, or the next free one]")
    ] = None,
) -> None:
    """Show the robot in 3D in a browser, live or from a log. The page cannot command it."""
    os.nice(NICENESS)
    from surefoot.report.viewer.following import Following
    from surefoot.report.viewer.playback import Playback, read_film
    from surefoot.report.viewer.window import Window

    film = read_film(log) if log else None
    with closing(Window(host, port)) as window, suppress(KeyboardInterrupt):
        source = Playback(window, film) if film else Following(window)
        print(f"http://{f'[{host}]' if ':' in host else host}:{window.port}", flush=True)
        if host == LOOPBACK and "SSH_CONNECTION" in os.environ:
            tunnel = f"ssh -N -L {window.port}:{LOOPBACK}:{window.port} USER@THIS_COMPUTER"
            print(f"To open it on your own computer, first run there: {tunnel}", flush=True)
        while True:
            due = time.monotonic() + FRAME_PERIOD
            source.step()
            time.sleep(max(due - time.monotonic(), 0.0))
