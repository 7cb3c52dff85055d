"""`surefoot train`: make a policy from a recipe, on the CPU."""

import importlib.util
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.errors import InputError, SurefootError

if TYPE_CHECKING:
    from surefoot.training.config import TrainingConfig
    from surefoot.training.trainer import Trainer


def train(
    recipe: Annotated[
        Path,
        typer.Argument(help="A YAML recipe, or a shipped one: default, catcher, paper or smoke."),
    ] = Path("default"),
    output: Annotated[
        Path | None, typer.Option(help="Folder for the results. [default: runs/RECIPE]")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="In place of the recipe's.")
    ] = None,
    threads: Annotated[
        int | None,
        typer.Option(
            min=1, max=1024, help="Threads for each worker. [default: the cores, shared out]"
        ),
    ] = None,
    workers: Annotated[
        int, typer.Option(min=1, max=256, help="Processes that share the recipe's robots.")
    ] = 1,
    provoker: Annotated[
        list[Path] | None,
        typer.Option(help="A policy whose stumbles to catch, besides the recipe's. Repeatable."),
    ] = None,
) -> None:
    """Train a walking policy and export it as a self-describing ONNX file."""
    from surefoot.training.config import read_recipe

    config = read_recipe(recipe)
    if seed is not None:
        config = config.model_copy(update={"seed": seed})
    config = config.model_copy(update={"provokers": (*config.provokers, *(provoker or ()))})
    if config.robots % workers or config.robots < 2 * workers:
        raise InputError(f"--workers: must share {config.robots} robots evenly, two or more each.")
    folder = output or Path("runs", recipe.stem)
    require_training()
    try:
        if resume and not (folder / "checkpoint.pt").exists():
            raise InputError(f"{folder}: has no checkpoint.pt to resume from. Check --output.")
        if not resume and any(
            (folder / n).exists() for n in ("checkpoint.pt", "policy.onnx", "policy.json")
        ):
            raise InputError(f"{folder}: holds an earlier run. Pass --resume, or another --output.")

        from surefoot.training.learners import Rank, assisted
        from surefoot.training.student_trainer import StudentTrainer
        from surefoot.training.trainer import assist
        from surefoot.workers import cores

        threads = threads or max(cores() // workers, 1)
        make = partial(StudentTrainer, config, folder, threads)
        trainer = make(Rank(0, workers))  # refuses bad input first
        with assisted(workers, partial(assist, make)):
            _run(trainer, config, folder)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written ({error.strerror}). Check --output."
        ) from None
    except KeyboardInterrupt:
        raise SurefootError(
            "Interrupted. Add --resume to go on from the last checkpoint."
        ) from None
    print(f"Trained for {trainer.steps:,} steps in {trainer.cpu_seconds / 60:.1f} CPU-minutes.")
    print(f"Try it: surefoot run --policy {folder / 'policy.onnx'} --command 0.5,0,0 --duration 10")


def require_training() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "rsl_rl", "tensorboard"))):
        raise InputError("Training needs an extra: pip install '.[train]' in a clone.")


def _run(trainer: "Trainer", config: "TrainingConfig", folder: Path) -> None:
    from rich.progress import Progress, TextColumn

    print(f"Curves: tensorboard --logdir {folder}", flush=True)
    with Progress(*Progress.get_default_columns(), TextColumn("{task.fields[note]}")) as bars:
        rows = {
            name: bars.add_task(
                name, total=stage.iterations, completed=trainer.done.get(name, 0), note=""
            )
            for name, stage in config.stages().items()
        }
        for stage, iteration, figures in trainer.run():
            note = (
                f"reward {figures['task/reward per s']:.2f}, "
                f"{figures['task/steps per s']:,.0f} steps/s"
            )
            bars.update(rows[stage], completed=iteration, note=note)
