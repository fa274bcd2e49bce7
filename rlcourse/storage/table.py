"""A run's curves: tables of numbers, each kept in a CSV file."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlcourse.errors import UsageError, nearest
from rlcourse.storage.files import replacing, writing

STAMP = ("step", "episode", "seconds")


class Table:
    """`table["return"]` is a column, as an array. A missing value is NaN, and blank in the file.

    `dict(table)` gives the columns, and a loop over it the rows. `pandas.DataFrame` takes either.
    """

    def __init__(self, path: Path, columns: Iterable[str] = ()) -> None:
        self.path = path
        self.columns: dict[str, list[float]] = {name: [] for name in (*STAMP, *columns)}
        self.listeners: list[Callable[[Mapping[str, float]], None]] = []  # each gets each new row
        if path.exists():
            self._read()

    def __len__(self) -> int:
        return len(self.columns["step"])

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.columns:
            raise UsageError(
                f"{self.path.name} has no column '{name}'. {nearest(str(name), self.columns)}"
            )
        return np.array(self.columns[name], int if name in ("step", "episode") else float)

    def __iter__(self) -> Iterator[dict[str, float]]:
        columns = (self[name].tolist() for name in self.columns)
        return (dict(zip(self.columns, row, strict=True)) for row in zip(*columns, strict=True))

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def keys(self) -> KeysView[str]:
        return self.columns.keys()

    def __repr__(self) -> str:
        return f"<{len(self)} rows of {', '.join(self.columns)}>"

    def last(self) -> dict[str, float]:
        """Return the newest row, without its missing values."""
        row = {name: values[-1] for name, values in self.columns.items() if values}
        return {name: value for name, value in row.items() if not math.isnan(value)}

    def ends_at(self, step: int) -> bool:
        return self.last().get("step") == step

    def append(self, row: Mapping[str, float]) -> None:
        count = len(self)
        added = {name: [math.nan] * count for name in row if name not in self.columns}
        self.columns |= added
        for name, values in self.columns.items():
            values.append(row.get(name, math.nan))
        if added or not count:
            self.write()
        else:
            with writing(self.path), self.path.open("a", newline="", encoding="utf-8") as file:
                file.write(self._line(count))
        for listener in self.listeners:
            listener(self.last())

    def keep_until(self, step: int) -> None:
        """Drop the rows that a killed run wrote after its last checkpoint."""
        count = int((self["step"] <= step).sum())
        self.columns = {name: values[:count] for name, values in self.columns.items()}
        self.write()

    def write(self) -> None:
        with replacing(self.path) as path, path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerow(self.columns)
            file.writelines(self._line(index) for index in range(len(self)))

    def _line(self, index: int) -> str:
        return ",".join(_format(values[index]) for values in self.columns.values()) + "\n"

    def _read(self) -> None:
        try:
            text = self.path.read_text(encoding="utf-8-sig")
            self.columns = _parse(text, required=self.columns)
        except (ValueError, csv.Error) as error:
            raise UsageError(
                f"{self.path} is damaged: {error}. Save it as comma-separated UTF-8 with one row "
                "of headings, restore it from a copy, or move it away to open the run without it."
            ) from None


def _parse(text: str, required: Iterable[str]) -> dict[str, list[float]]:
    """Read the columns. Sorting, blank rows and unnamed columns from a spreadsheet do no harm.

    pandas would fill up a row that was cut off in mid-write, and take it for data.
    """
    lines = csv.reader(io.StringIO(text), skipinitialspace=True)
    header, *rows = [row for row in lines if any(row)] or [[]]
    if wrong := [name for name in (*required, *header) if name and header.count(name) != 1]:
        raise ValueError(f"its first row should have the heading '{wrong[0]}' once")
    if rows and not text.endswith("\n") and len(rows[-1]) < len(header):
        rows.pop()  # it was cut off in mid-write
    if uneven := [row for row in rows if len(row) != len(header)]:
        raise ValueError(f"the row {uneven[0]} does not have {len(header)} values")
    rows.sort(key=lambda row: float(row[header.index("step")]))
    named = [(index, name) for index, name in enumerate(header) if name]
    columns = {name: [float(row[index] or "nan") for row in rows] for index, name in named}
    counts, steps = np.array([columns["step"], columns["episode"]]), columns["step"]
    if (counts % 1 != 0).any() or len(set(steps)) < len(steps):
        raise ValueError("each row needs a whole number of episodes, and a step of its own")
    return columns


def _format(value: float) -> str:
    return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")


class Tables(NamedTuple):
    episodes: Table
    evaluations: Table
    metrics: Table

    @classmethod
    def open(cls, folder: Path) -> "Tables":
        return cls(
            Table(folder / "episodes.csv", ["return", "length", "decisions"]),
            Table(folder / "evaluations.csv", ["return"]),
            Table(folder / "metrics.csv"),
        )
