"""Getting what is remembered onto a GPU, without waiting for it."""

import gc

import numpy as np
import torch
from torch import Tensor

LARGEST_UPLOAD = 4_096  # rows at a time
_CPU = torch.device("cpu"), "cpu"


def fits(size: int, device: torch.device) -> bool:
    """Say whether `size` bytes fit on `device`, and leave half of its free memory for networks."""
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
    """Rows that are copied to a device as they change. Checkpoints read the original."""

    def __init__(self, rows: np.ndarray, device: torch.device | str) -> None:
        self.rows, self.device = rows, device
        self.stale = np.zeros(len(rows), bool)  # whoever writes a row marks it here
        self.copy: Tensor | None = None

    def read(self, slots: np.ndarray) -> Tensor:
        """Return the rows at `slots`, on the device."""
        if self.copy is None:
            self.copy = to_device(self.rows[:1], self.device).new_zeros(self.rows.shape)
        stale = np.flatnonzero(self.stale)
        for start in range(0, len(stale), LARGEST_UPLOAD):
            part = stale[start : start + LARGEST_UPLOAD]
            self.copy[to_device(part, self.device)] = to_device(self.rows[part], self.device)
        self.stale[stale] = False
        return self.copy[to_device(slots, self.device)]
