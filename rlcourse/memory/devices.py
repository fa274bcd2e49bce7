"""Getting what is remembered onto a GPU, without waiting for it."""

import gc

import numpy as np
import torch
from torch import Tensor

LARGEST_UPLOAD = 4_096  # rows at a time
_CPU = torch.device("cpu"), "cpu"


def fits(size: int, device: torch.device) -> bool:
    """Whether `size` bytes can live on `device`, and leave half of what is free for networks."""
    if device.type != "cuda":
        return False
    gc.collect()  # earlier runs in this notebook
    torch.cuda.empty_cache()
    return size < torch.cuda.mem_get_info(device.index)[0] / 2


def to_device(array: np.ndarray, device: torch.device | str) -> Tensor:
    """Make a tensor on `device`. Networks work in float32, and Apple's GPUs refuse float64."""
    tensor = torch.from_numpy(array.astype(np.float32) if array.dtype == np.float64 else array)
    if device in _CPU:
        return tensor
    if torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Mirror:
    """A ring of rows, copied to a device as it fills. Checkpoints read the original."""

    def __init__(self, rows: np.ndarray, device: torch.device | str) -> None:
        self.rows, self.device, self.copied = rows, device, 0
        self.copy: Tensor | None = None

    def read(self, slots: np.ndarray, written: int) -> Tensor:
        """The rows at `slots`, now that `written` have been written in all."""
        size = len(self.rows)
        if self.copy is None:
            self.copy = to_device(self.rows[:1], self.device).new_zeros(self.rows.shape)
        self.copied = max(self.copied, written - size)
        while self.copied < written:
            start = self.copied % size
            end = min(start + min(written - self.copied, LARGEST_UPLOAD), size)
            self.copy[start:end] = to_device(self.rows[start:end], self.device)
            self.copied += end - start
        return self.copy[to_device(slots, self.device)]
