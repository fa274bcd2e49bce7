"""Tables kept as an array for each column. A layout gives each column's shape and type by name."""

import math
from collections.abc import Mapping

import numpy as np


def zeroed_columns(rows: int, layout: Mapping[str, tuple]) -> dict[str, np.ndarray]:
    return {name: np.zeros((rows, *shape), dtype) for name, (shape, dtype) in layout.items()}


def row_bytes(layout: Mapping[str, tuple]) -> int:
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout.values())
