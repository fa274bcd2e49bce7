"""The episode in progress, for agents that learn from it only once it is over."""

from typing import Any

import numpy as np


class Trajectory:
    def __init__(self) -> None:
        self.columns: dict[str, list[Any]] = {}

    def __bool__(self) -> bool:
        return bool(self.columns)

    def add(self, first: bool, **row: Any) -> None:
        """Add a step. `first` marks the one after a reset, which drops an unfinished episode."""
        if first:
            self.columns = {}
        for name, value in {"first": first, **row}.items():
            self.columns.setdefault(name, []).append(value)

    def take(self) -> dict[str, np.ndarray]:
        """Return each column as an array. The trajectory is then empty."""
        arrays, self.columns = self.state_dict(), {}
        return arrays

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: np.array(values) for name, values in self.columns.items()}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        self.columns = {name: list(np.array(values)) for name, values in state.items()}
