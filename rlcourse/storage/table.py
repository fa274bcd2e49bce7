"""A run's curves: tables of numbers, each kept in a CSV file."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, KeysView, Mapping
from itertools import pairwise
from operator import itemgetter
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
        """The newest row, without its missing values."""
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
            cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
            raise UsageError(
                f"{self.path} is damaged: {cause}. Save it as comma-separated UTF-8 with one row "
                "of headings, restore it from a copy, or move it away to open the run without it."
            ) from None


def _parse(text: str, required: Iterable[str]) -> dict[str, list[float]]:
    """Sorting, blank rows and unnamed columns, as a spreadsheet leaves them, change nothing."""
    lines = enumerate(csv.reader(io.StringIO(text)), 1)
    rows = {number: row for number, row in lines if "".join(row).strip()}
    if not rows:
        raise ValueError("it is empty")
    header = [name.strip() for name in rows.pop(min(rows))]
    for mark, marks in {";": "semicolons", "\t": "tabs"}.items():
        if len(header) == 1 and mark in header[0]:
            raise ValueError(f"its columns are separated by {marks}")
    if missing := [name for name in required if name not in header]:
        raise ValueError(f"its first row lacks the heading '{missing[0]}'")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"it has two columns named '{twice[0]}'")
    if rows and not text.endswith("\n") and len(rows[max(rows)]) < len(header):
        rows.popitem()  # cut off in mid-write
    parsed = [_numbers(header, row, number) for number, row in rows.items()]
    parsed.sort(key=itemgetter("step"))
    for row, following in pairwise(parsed):
        if row["step"] == following["step"]:
            raise ValueError(f"it has two rows for step {row['step']:.0f}")
    return {name: [row[name] for row in parsed] for name in header if name}


def _numbers(header: list[str], row: list[str], line: int) -> dict[str, float]:
    if len(row) != len(header):
        raise ValueError(f"line {line} has {len(row)} values for {len(header)} columns")
    numbers = {}
    for name, text in zip(header, row, strict=True):
        try:
            numbers[name] = float(text) if name and text.strip() else math.nan
        except ValueError:
            raise ValueError(f"line {line} has {text!r} for '{name}', which is no number") from None
        if name in ("step", "episode") and not numbers[name].is_integer():
            raise ValueError(f"line {line} has {text!r} for '{name}', which is no whole number")
    return numbers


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
