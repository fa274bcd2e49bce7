"""Tables kept as an array for each column. A layout gives each column's shape and type by name."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def zeroed_columns(rows: int, layout: Mapping[str, tuple]) -> dict[str, np.ndarray]:
    return {name: np.zeros((rows, *shape), dtype) for name, (shape, dtype) in layout.items()}


def row_bytes(layout: Mapping[str, tuple]) -> int:
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout.values())


def first_rows(columns: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    """Return the filled part of a table, for a checkpoint."""
    return {name: column[:count] for name, column in columns.items()}


def load_rows(columns: Mapping[str, np.ndarray], count: int, state: Mapping[str, Any]) -> None:
    """Put back what `first_rows` returned."""
    for name, column in columns.items():
        column[:count] = state[name]
