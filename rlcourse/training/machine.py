"""The machine under a run: its device, threads and memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from rlcourse.agents import Agent
from rlcourse.errors import UsageError, nearest


def available_devices() -> list[str]:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return ["cpu", *(["cuda"] if gpus else []), *gpus, *apple]


def pick_device(device: str | torch.device) -> torch.device:
    """`auto` takes a CUDA GPU where there is one. Apple's MPS must be asked for by name."""
    name, available = str(device).strip().lower(), available_devices()
    if name == "auto":
        return torch.device("cuda" if "cuda" in available else "cpu")
    if name in available:
        return torch.device(name)
    if re.fullmatch(r"cuda(:\d+)?|mps|gpu", name):
        raise UsageError(
            f"torch finds no device '{device}' on this machine. Use 'auto', or one of: "
            f"{', '.join(available)}. `rlcourse doctor` shows what torch can see."
        )
    raise UsageError(f"There is no device '{device}'. {nearest(name, ['auto', *available])}")


@contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    """Set torch up for a run, and afterwards put back the caller's threads and random state."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are very slow
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


def check_memory(agent: Agent) -> None:
    needed, total = agent.memory_needed(), psutil.virtual_memory().total
    if sum(needed.values()) > 0.9 * total:
        raise UsageError(
            f"This run would fill {sum(needed.values()) / 1e9:,.1f} GB, and the machine has "
            f"{total / 1e9:,.1f} GB of memory. Lower {' or '.join(needed)}."
        )
