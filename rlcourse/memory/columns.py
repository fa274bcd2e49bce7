"""Tables kept as an array for each column. A layout gives each column's shape and type by name."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def zeroed_columns(rows: int, layout: Mapping[str, tuple]) -> dict[str, np.ndarray]:
    return {name: np.zeros((rows, *shape), dtype) for name, (shape, dtype) in layout.items()}


def row_bytes(layout: Mapping[str, tuple]) -> int:
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout.values())


def ring_state(columns: Mapping[str, np.ndarray], written: int) -> dict[str, Any]:
    """The filled part of a ring of rows."""
    return {"written": written, **{name: column[:written] for name, column in columns.items()}}


def load_ring(columns: Mapping[str, np.ndarray], state: Mapping[str, Any]) -> int:
    """Returns how many rows had been written."""
    for name, column in columns.items():
        column[: state["written"]] = state[name]
    return state["written"]
