"""The machine under a run: its device, threads and memory."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import psutil
import torch
from torch import nn

from rlcourse.agents import Agent
from rlcourse.errors import UsageError, nearest

# For processes that share the cores.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def available_devices() -> list[str]:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return ["cpu", *(["cuda"] if gpus else []), *gpus, *apple]


def pick_device(device: str | torch.device) -> torch.device:
    """`auto` takes a CUDA GPU where there is one. Apple's MPS must be asked for by name."""
    name, available = str(device).strip().lower(), available_devices()
    if name == "auto":
        return torch.device("cuda" if "cuda" in available else "cpu")
    if name == "mps" and name in available and (fault := _mps_fault()):
        warnings.warn(f"Apple's MPS cannot train here, so the CPU will: {fault}", stacklevel=2)
        return torch.device("cpu")
    if name in available:
        return torch.device(name)
    if re.fullmatch(r"cuda(:\d+)?|mps|gpu", name):
        raise UsageError(
            f"torch finds no device '{device}' on this machine. Use 'auto', or one of: "
            f"{', '.join(available)}. `rlcourse doctor` shows what torch can see."
        )
    raise UsageError(f"There is no device '{device}'. {nearest(name, ['auto', *available])}")


@cache
def _mps_fault() -> str | None:
    """Which operations MPS has varies with macOS, so try one update with each kind of layer."""
    try:
        with torch.random.fork_rng(devices=[]):
            layers = nn.ModuleList([nn.Conv2d(1, 2, 2), nn.LayerNorm(2), nn.LSTM(2, 2)]).to("mps")
        features = layers[1](layers[0](torch.ones(2, 1, 2, 2, device="mps")).flatten(1))
        layers[2](features)[0].sum().backward()
        torch.optim.Adam(layers.parameters(), fused=True).step()
    except (RuntimeError, TypeError) as error:
        return str(error).splitlines()[0]
    return None


def build_on_device(
    build: Callable[[torch.device], Agent], device: str | torch.device
) -> tuple[Agent, str]:
    """The agent on its device, and what to tell the user if `auto` passed over a GPU."""
    chosen = pick_device(device)
    if chosen.type == "cpu" or str(device).strip().lower() != "auto":
        return build(chosen), ""
    if (agent := build(torch.device("cpu"))).gains_from_gpu():
        return build(chosen), ""
    return agent, 'So small an agent stays on the CPU. To use the GPU, pass device="cuda".'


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
