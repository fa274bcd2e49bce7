"""Options that commands share, and values as people type them."""

import ast
import itertools
import math
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

from typer import Exit, Option

from rlcourse.errors import UsageError
from rlcourse.settings import standard_key
from rlcourse.sweeps.jobs import MOST_RUNS
from rlcourse.training.plan import collect_settings


def parse_value(text: str) -> Any:
    """Read a value as people type it: in TOML, in Python, or as bare text."""
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        return tomllib.loads(f"value = {text}")["value"]
    with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
        return ast.literal_eval(text.strip())
    return text.strip()


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    pairs = []
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, such as --set lr=0.001, not '{setting}'.")
        pairs += [(key, parse_value(value))]
    return collect_settings(pairs)


def number(help: str) -> Any:
    return Option(parser=lambda text: parse_value(str(text)), metavar="N", help=help)


Steps = Annotated[Any, number("The total budget in steps.")]
Episodes = Annotated[Any, number("The total budget in episodes.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Task = Annotated[
    str | None, Option(metavar="ID", help="Another environment: Acrobot-v1, or MODULE:ID.")
]
Module = Annotated[
    str | None, Option("--import", metavar="MODULE", help="What registers the run's environment.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]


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
    """Return every combination of the values."""
    choices: dict[str, list[Any]] = {}
    for variation in variations or []:
        key, _, text = variation.partition("=")
        values = parse_value(f"[{text}]")
        if not text.strip():
            raise UsageError(f"--vary takes KEY=A,B, such as --vary n_step=1,3, not '{variation}'.")
        if standard_key(key) in map(standard_key, choices):
            raise UsageError(f"--vary names {key} twice. Give all its values at once: {key}=A,B,C.")
        choices[key] = values if isinstance(values, list) else [*map(parse_value, text.split(","))]
    if math.prod(map(len, choices.values())) > MOST_RUNS:
        raise UsageError(f"A sweep has at most {MOST_RUNS:,} runs. Give --vary fewer values.")
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise Exit(130) from None
