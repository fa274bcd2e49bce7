"""A run's curves: tables of numbers, each kept in a CSV file."""

import csv
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlcourse.errors import UsageError, nearest
from rlcourse.files import replacing, writing

STAMP = ("step", "episode", "seconds")


class Table:
    """`table["return"]` is a column, as an array. A missing value is NaN, and blank in the file."""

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
                f"{self.path.name} has no column '{name}'. {nearest(name, self.columns)}"
            )
        return np.array(self.columns[name], int if name in ("step", "episode") else float)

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
            # Whatever follows the last newline is a row that was cut off in mid-write.
            header, *rows = csv.reader(self.path.read_text(encoding="utf-8-sig").split("\n")[:-1])
            if missing := self.columns.keys() - set(header):
                raise ValueError(f"it lacks the column '{min(missing)}'")
            self.columns = {name: [] for name in header}
            for row in filter(None, rows):
                if len(row) != len(header):
                    raise ValueError(f"a row has {len(row)} values for {len(header)} columns")
                for values, text in zip(self.columns.values(), row, strict=True):
                    values.append(float(text or "nan"))
        except (ValueError, csv.Error) as error:
            raise UsageError(
                f"{self.path} is damaged: {error}. Restore it from a copy, or move it away to open "
                "the run without that curve."
            ) from None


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
