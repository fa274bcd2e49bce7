"""The running sums of what updates report, and the watch for numbers that are not finite."""

import math
from collections.abc import Mapping
from typing import Any

import torch

from rlcourse.errors import DivergedError

MOST_WAITING = 500


def diverged(what: str, step: int) -> DivergedError:
    return DivergedError(
        f"{what} at step {step:,}. Likely causes: lr is too high, the observations or "
        "rewards are huge, or a rule divides by zero. The last checkpoint is unharmed."
    )


class Metrics:
    """Numbers are added at once. Tensors wait on their device, to be fetched many at a time."""

    def __init__(self) -> None:
        self.sums: dict[str, tuple[float, int]] = {}
        self.waiting: list[tuple[int, str, torch.Tensor]] = []

    def add(self, step: int, metrics: Mapping[str, Any]) -> None:
        for name, value in metrics.items():
            if type(value) is not float and isinstance(value, torch.Tensor):
                self.waiting.append((step, name, value.detach().float().reshape(())))
            else:
                self._add(step, name, value)
        if len(self.waiting) >= MOST_WAITING:
            self.settled()

    def settled(self) -> dict[str, tuple[float, int]]:
        """Return each metric's sum and count, with nothing left waiting."""
        waiting, self.waiting = self.waiting, []
        if waiting:
            device = waiting[0][2].device
            values = torch.stack([value.to(device) for *_, value in waiting]).tolist()
            for (step, name, _), value in zip(waiting, values, strict=True):
                self._add(step, name, value)
        return self.sums

    def take_means(self) -> dict[str, float]:
        sums, self.sums = self.settled(), {}
        return {name: total / count for name, (total, count) in sums.items()}

    def _add(self, step: int, name: str, value: float) -> None:
        if not math.isfinite(value):
            raise diverged(f"'{name}' became {value}", step)
        total, count = self.sums.get(name, (0.0, 0))
        self.sums[name] = total + float(value), count + 1
