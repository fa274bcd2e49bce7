"""Stores the options that decide marks in options.json, so that a rerun gives the same marks."""

import os
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from rlcourse.errors import UsageError, nearest
from rlcourse.storage.files import write_text
from rlcourse_teaching.kernel import Limits
from rlcourse_teaching.lateness import EXTENSIONS
from rlcourse_teaching.reports import last_rows
from rlcourse_teaching.roster import ROSTER
from rlcourse_teaching.sheets import IGNORE, clean_cell, simplify

FILE = "options.json"
MEANINGS = [*ROSTER, *EXTENSIONS, IGNORE]
# Early folders have no options.json. These patterns in grades.csv show that an option was used.
TRACES = {
    "late_penalty": ("penalty", r"\d"),
    "roster": ("late", r"^\d"),
    "extensions": ("late", r"extension|^\d+ days? late"),
}


class Options(BaseModel, extra="forbid"):
    """Each field is the option of `rlcourse grade` with the same name."""

    roster: Path | None = None
    groups: Path | None = None
    extensions: Path | None = None
    heading: list[str] = []
    column: str | None = None
    late_penalty: float = 0
    seconds: float = Limits().seconds
    memory: float = Limits().gigabytes

    @property
    def custom_headings(self) -> dict[str, str]:
        """Return the meaning that --heading gives to each column, by its title in lower case."""
        pairs = (text.rpartition("=") for text in self.heading)
        return {clean_cell(title).casefold(): meaning for title, _, meaning in pairs}

    def save(self, folder: Path) -> None:
        """Write options.json. Its paths are relative, so the folder can move with its tables."""
        paths = {
            name: Path(os.path.relpath(value.parent.resolve() / value.name, folder.resolve()))
            for name, value in self
            if isinstance(value, Path)
        }
        stored = self.model_copy(update=paths).model_dump_json(indent=1, exclude_unset=True)
        write_text(folder / FILE, stored)


def load_options(folder: Path, given: Mapping[str, Any], forget: Collection[str]) -> Options:
    """Combine the `given` options with those that `folder` remembers, less the ones to `forget`."""
    given = {name: value for name, value in given.items() if value is not None}
    decided = {*given} - {"heading"} | {*map(_field, forget)}
    kept = {name: value for name, value in _stored(folder, decided).items() if name not in decided}
    for name, value in kept.items():
        if isinstance(value, Path):
            kept[name] = path = Path(os.path.normpath(folder.resolve() / value))
            if not path.exists():
                raise UsageError(
                    f"{folder} was last graded with {_flag(name)} {path}, which is gone. Give "
                    f"{_flag(name)} with its new path, or do without it by --forget {name}."
                )
    if kept:
        print(f"Remembered: {_as_typed(kept)}. Give an option to change it, or --forget its name.")
    options = Options(**kept | given)
    if "heading" in kept and "heading" in given:
        options.heading = [h for h in kept["heading"] if h not in options.heading] + options.heading
    _check(options)
    return options


def _stored(folder: Path, decided: set[str]) -> dict[str, Any]:
    """Read options.json. If there is none, refuse to drop a penalty or an extension silently."""
    if (path := folder / FILE).exists():
        try:
            return Options.model_validate_json(path.read_bytes()).model_dump(exclude_unset=True)
        except (ValidationError, OSError):
            raise UsageError(
                f"{path} cannot be read. Delete it, and grade again with every option."
            ) from None
    rows = last_rows(folder)
    lacking = [
        _flag(name)
        for name, (column, trace) in TRACES.items()
        if name not in decided and any(re.search(trace, row.get(column) or "") for row in rows)
    ]
    if lacking:
        raise UsageError(
            f"{folder} does not record its options, but its grades.csv shows late work that seems "
            f"to have been graded with {' and '.join(lacking)}. Give each once more, or do without "
            f"one by an option such as --forget {lacking[0][2:]}."
        )
    return {}


def _check(options: Options) -> None:
    if (options.groups or options.extensions) and not options.roster:
        raise UsageError("--groups and --extensions name students of a roster. Give --roster too.")
    if not 0 <= (penalty := options.late_penalty) <= 100:
        raise UsageError(f"--late-penalty is a percentage from 0 to 100, and not {penalty:g}.")
    for title, meaning in options.custom_headings.items():
        if not (title and simplify(meaning) in map(simplify, MEANINGS)):
            raise UsageError(
                '--heading takes a column\'s title, = and its meaning, as in "Student No.=id". '
                f"The meanings are: {', '.join(MEANINGS)}."
            )


def _flag(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def _field(option: str) -> str:
    if (field := option.lstrip("-").replace("-", "_")) not in Options.model_fields:
        hint = nearest(option, [_flag(each)[2:] for each in Options.model_fields])
        raise UsageError(f"'{option}' is not an option that a folder remembers. {hint}")
    return field


def _as_typed(options: Mapping[str, Any]) -> str:
    return " ".join(
        f"{_flag(name)} {shlex.quote(f'{each:g}' if isinstance(each, float) else str(each))}"
        for name, value in options.items()
        for each in (value if isinstance(value, list) else [value])
    )
