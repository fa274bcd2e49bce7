"""Named configs. A preset gives an algorithm its size: a lesson's, or with `-paper`, a paper's."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from rlcourse.errors import UsageError, nearest

LARGEST_FILE = 1_000_000  # bytes


@cache
def _tables() -> dict[str, dict[str, Any]]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {name: table for file in files for name, table in _read(file).items()}


def descriptions() -> dict[str, str]:
    return {name: table["description"] for name, table in _tables().items()}


def standard_name(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def find(preset: str | Path) -> tuple[str, list[dict[str, Any]], dict[str, Any]]:
    """Return a preset's or TOML file's name, the presets that it builds on, and a file's settings.

    Of those layers of settings, later ones override earlier ones.
    """
    name, path = standard_name(str(preset)), Path(preset).expanduser()
    if name not in _tables() and path.is_file():
        *shipped, file = _layers(_read(path))
        return path.stem, shipped, file
    if name not in _tables() and (path.suffix or len(path.parts) > 1):
        raise UsageError(f"There is no config file {path}. Check the path, or name a preset.")
    return name, _layers({"base": preset})[:-1], {}


def _layers(table: dict[str, Any]) -> list[dict[str, Any]]:
    layer = {key.lower(): value for key, value in table.items() if key.lower() != "description"}
    if (base := layer.pop("base", None)) is None:
        return [layer]
    if (name := standard_name(str(base))) not in _tables():
        hint = nearest(name, _tables())
        raise UsageError(f"There is no preset '{base}'. {hint} `rlcourse presets` lists them.")
    return [*_layers(_tables()[name]), layer]


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{path} is over 1 MB, the limit for a config. Check the path.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML in UTF-8: {error}. Write lines such as lr = 0.001, "
            'env = "CartPole-v1" and double = true, with quotes on text and true in lower case.'
        ) from None
