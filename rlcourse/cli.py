"""The `rlcourse` command."""

import ast
import io
import itertools
import json
import re
import sys
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rlcourse import api, doctor, presets, sweeps
from rlcourse.errors import UsageError
from rlcourse.training.config import Config
from rlcourse.training.run import Run

app = typer.Typer(
    help="Train and evaluate the course's agents.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def parse_value(text: str) -> Any:
    """A value as people type it: in TOML, in Python, or as bare text."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text.strip())
    return text.strip()


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    config = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, such as --set lr=0.001, not '{setting}'.")
        config[key] = parse_value(value)
    return config


def _number(help: str) -> Any:
    return Option(parser=lambda text: parse_value(str(text)), metavar="N", help=help)


Steps = Annotated[Any, _number("The total budget in steps.")]
Episodes = Annotated[Any, _number("The total budget in episodes.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Task = Annotated[str | None, Option(metavar="ID", help="Another task, such as Acrobot-v1.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a config key; repeatable.")
]


def _report(training: Callable[[], Run]) -> None:
    try:
        run = training()
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped at once. The last checkpoint is unharmed.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(repr(run).strip("<>"))
    if len(run.evaluations):
        print(f"Mean return in the last evaluation: {run.evaluations['return'][-1]:.2f}")
    print(f"Saved in {run.folder}")


@app.command()
def train(
    preset: Annotated[str, Argument(metavar="PRESET_OR_FILE")],
    env: Task = None,
    seed: Annotated[int | None, Option(help="The run's seed.")] = None,
    steps: Steps = None,
    episodes: Episodes = None,
    out: Annotated[Path | None, Option(help="A new folder; by default, one in runs/.")] = None,
    device: Device = "auto",
    settings: Settings = None,
    init: Annotated[
        str | None, Option(metavar="RUN", help="Start from this run folder or shipped agent.")
    ] = None,
    freeze: Annotated[int, Option(metavar="K", help="Freeze its first K convolutions.")] = 0,
    keep_head: Annotated[bool, Option("--keep-head", help="Keep its output layer too.")] = False,
) -> None:
    """Train a preset, or a TOML file of config keys."""
    if init is None and (freeze or keep_head):
        raise UsageError("--freeze and --keep-head act on a source. Name it with --init RUN.")
    start = None if init is None else api.Transfer(init, freeze, new_head=not keep_head)
    numbered = (Path("runs", f"{Path(preset).stem}-{number}") for number in itertools.count(1))
    out = out or next(folder for folder in numbered if not folder.exists())
    budget, config = {"steps": steps, "episodes": episodes}, parse_settings(settings)
    _report(
        lambda: api.train(
            preset, env=env, seed=seed, out=out, device=device, config=config, init=start, **budget
        )
    )


@app.command()
def resume(
    folder: Annotated[Path, Argument(metavar="DIR")],
    steps: Steps = None,
    episodes: Episodes = None,
    device: Device = "auto",
) -> None:
    """Go on with a run, to a new total or to its own budget."""
    _report(lambda: api.load(folder, device=device).resume(steps, episodes=episodes))


@app.command()
def evaluate(
    folder: Annotated[Path | None, Argument(metavar="[DIR]")] = None,
    pretrained: Annotated[str | None, Option(metavar="NAME", help="A shipped agent.")] = None,
    best: Annotated[bool, Option("--best", help="The run's best agent, not its latest.")] = False,
    episodes: Annotated[Any, _number("Games to play; 10 by default.")] = None,
    steps: Annotated[Any, _number("Steps to play, instead.")] = None,
    seed: Annotated[int, Option(help="The games' seed.")] = 1000,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    video: Annotated[Path | None, Option(metavar="FILE", help="Film it to an MP4 file.")] = None,
    render: Annotated[bool, Option("--render", help="Show it in a window.")] = False,
    env: Task = None,
    device: Device = "auto",
    settings: Settings = None,
) -> None:
    """Play a trained agent and report its returns."""
    if folder and not pretrained:
        run = api.load(folder, best=best, device=device)
    elif pretrained and not (folder or best):
        run = api.pretrained(pretrained, device=device)
    else:
        raise UsageError("Give either a run folder (with --best if you like) or --pretrained NAME.")
    config = parse_settings(settings)
    result = run.evaluate(
        episodes, seed, steps=steps, env=env, config=config, video=video, render=render
    )
    lists = {name: values.tolist() for name, values in asdict(result).items()}
    print(json.dumps(lists) if as_json else result)


def parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in filter(None, re.split(r"[,;\s]+", re.sub(r"\s*(-|–|\.\.)\s*", "-", text))):
        ends = re.fullmatch(r"(\d{1,10})(?:-(\d{1,10}))?", part)
        if not ends or not 0 <= int(ends[2] or ends[1]) - int(ends[1]) < 100_000:
            raise UsageError(
                f"--seeds takes numbers and ranges, such as 0-9 or 1,4,7, not '{text}'."
            )
        seeds += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    return seeds


def parse_variations(variations: list[str] | None) -> list[dict[str, Any]]:
    """Every combination of the values."""
    choices = {}
    for variation in variations or []:
        key, _, text = variation.partition("=")
        values = parse_value(f"[{text}]")
        if not text.strip():
            raise UsageError(f"--vary takes KEY=A,B, such as --vary n_step=1,3, not '{variation}'.")
        choices[key] = values if isinstance(values, list) else [*map(parse_value, text.split(","))]
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


@app.command()
def sweep(
    names: Annotated[list[str], Argument(metavar="PRESET_OR_FILE...")],
    seeds: Annotated[str, Option(help="Numbers and ranges, such as 0-9 or 1,4,7.")],
    out: Annotated[Path, Option(help="The sweep's folder. A rerun skips what has finished.")],
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Try each of these values; repeatable.")
    ] = None,
    settings: Settings = None,
    env: Task = None,
    steps: Steps = None,
    episodes: Episodes = None,
    workers: Annotated[int | None, Option(help="Processes; by default, one for each core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Train on Dask.")] = None,
    device: Device = "auto",
) -> None:
    """Train presets × settings × seeds, in parallel."""
    arms, shared = {}, {"env": env, "steps": steps, "episodes": episodes}
    for name, varied in itertools.product(names, parse_variations(vary)):
        label = ",".join([Path(name).stem, *(f"{key}={value}" for key, value in varied.items())])
        if label in arms:
            raise UsageError(f"'{label}' comes up twice. Leave one out, or rename its file.")
        arms[label] = {"preset": name, "config": parse_settings(settings) | varied, **shared}
    try:
        groups = sweeps.sweep(
            arms, parse_seeds(seeds), out, workers=workers, scheduler=scheduler, device=device
        )
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise typer.Exit(130) from None
    for label, runs in groups.items():
        if returns := [run.evaluations["return"][-1] for run in runs if len(run.evaluations)]:
            print(f"{label}: mean {fmean(returns):.4g} of", ", ".join(f"{r:.4g}" for r in returns))
    print(f"Saved in {out}")


@app.command("presets")
def show_presets(name: Annotated[str | None, Argument(metavar="[NAME]")] = None) -> None:
    """List the presets, or print one as a file that `train` accepts."""
    if name:
        print(Config.build(*presets.find(name)[1]).to_toml(), end="")
        return
    for preset, description in presets.descriptions().items():
        print(f"{preset:<24} {description}")


@app.command("doctor")
def run_doctor() -> None:
    """Check that this machine can run the course."""
    if not doctor.doctor():
        raise typer.Exit(1)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")  # redirected output on Windows cannot hold ε
    try:
        app(prog_name="rlcourse")
    except UsageError as error:
        print(f"rlcourse: {error}", file=sys.stderr)
        sys.exit(2)
