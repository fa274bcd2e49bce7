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


def find(preset: str | Path) -> tuple[str, list[dict[str, Any]]]:
    """The name of a preset or TOML file, and its layers of settings: later ones override."""
    name, path = standard_name(str(preset)), Path(preset).expanduser()
    if name in _tables():
        return name, _layers(_tables()[name])
    if path.is_file():
        return path.stem, _layers(_read(path))
    if path.suffix or len(path.parts) > 1:
        raise UsageError(f"There is no config file {path}. Check the path, or name a preset.")
    raise _unknown(str(preset))


def _unknown(name: str) -> UsageError:
    return UsageError(
        f"There is no preset '{name}'. {nearest(name, _tables())} `rlcourse presets` lists them."
    )


def _layers(table: dict[str, Any]) -> list[dict[str, Any]]:
    layer = {key.lower(): value for key, value in table.items()}
    layer.pop("description", None)
    if (base := layer.pop("base", None)) is None:
        return [layer]
    if standard_name(str(base)) not in _tables():
        raise _unknown(str(base))
    return [*_layers(_tables()[standard_name(base)]), layer]


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{path} is over 1 MB, the limit for a config. Check the path.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except RecursionError:
        raise UsageError(f"{path} nests its lists or tables too deeply. Flatten them.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Write lines such as lr = 0.001, "
            'env = "CartPole-v1" and double = true, with quotes on text and true in lower case.'
        ) from None
