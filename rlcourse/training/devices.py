"""The machine under a run: its device, threads and memory."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from torch import nn

from rlcourse.agents import Agent
from rlcourse.errors import UsageError, nearest, require_memory

# For processes that share the cores.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
CUDA_ADVICE = "Update the driver, or try an older CUDA build: `python start.py --torch cu126`."


def available_devices() -> list[str]:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    return ["cpu", *(["cuda"] if gpus else []), *gpus, *apple]


def check_device(device: str | torch.device) -> str:
    """Return a device's standard name. RLCOURSE_DEVICE, if it is set, stands in for "auto"."""
    name, available, origin = str(device).strip().lower(), available_devices(), ""
    if name == "auto" and (default := os.environ.get("RLCOURSE_DEVICE", "").strip()):
        name, origin = default.lower(), ", which RLCOURSE_DEVICE names"
    if name in ("auto", *available):
        return name
    if re.fullmatch(r"cuda(:\d+)?|mps|gpu", name):
        raise UsageError(
            f"torch finds no device '{name}' on this machine{origin}. Use 'auto', or one of: "
            f"{', '.join(available)}. `rlcourse doctor` shows what torch can see."
        )
    raise UsageError(f"There is no device '{name}'{origin}. {nearest(name, ['auto', *available])}")


def pick_device(device: str | torch.device) -> torch.device:
    """Choose the device. "auto" takes a CUDA GPU that can train, and MPS must be named."""
    asked = name = check_device(device)
    if asked == "auto":
        name = "cuda" if "cuda" in available_devices() else "cpu"
    if name == "cpu" or not (fault := training_fault(name)):
        return torch.device(name)
    advice = "" if name == "mps" else f" {CUDA_ADVICE}"
    if asked.startswith("cuda"):
        raise UsageError(f"The device '{name}' cannot train: {fault}{advice} Or use 'cpu'.")
    warnings.warn(f"The GPU cannot train here, so the CPU will: {fault}{advice}", stacklevel=1)
    return torch.device("cpu")


@cache
def training_fault(device: str) -> str | None:
    """Try one update on a device and return its error, as torch also lists unusable GPUs."""
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            layers = nn.ModuleList([nn.Conv2d(1, 2, 2), nn.LayerNorm(2), nn.LSTM(2, 2)]).to(device)
            features = layers[1](layers[0](torch.ones(2, 1, 2, 2, device=device)).flatten(1))
            layers[2](features)[0].sum().backward()
            torch.optim.Adam(layers.parameters(), fused=True).step()
            # Reading waits for the GPU, and so for its errors.
            finite = all(weights.isfinite().all().item() for weights in layers.parameters())
    except Exception as error:  # drivers, builds and libraries each have errors of their own
        return (str(error).strip() or repr(error)).splitlines()[0].rstrip(".") + "."
    return None if finite else "a trial update gave weights that are not finite."


def build_on_device(
    build: Callable[[torch.device], Agent], device: str | torch.device
) -> tuple[Agent, list[str]]:
    """Build the agent on its device, with a remark if "auto" passed over a GPU."""
    if check_device(device) != "auto" or "cuda" not in available_devices():
        return build(pick_device(device)), []
    if not (agent := build(torch.device("cpu"))).gains_from_gpu():
        return agent, ['This agent stays on the CPU, which suits it. For a GPU: device="cuda".']
    chosen = pick_device(device)
    return agent if chosen.type == "cpu" else build(chosen), []


def check_memory(agent: Agent) -> None:
    """Refuse a run whose buffers and batches would not fit in the machine's memory."""
    size = sum((needed := agent.memory_needed()).values())
    large = [name for name, each in needed.items() if 10 * each > size]
    require_memory(size, "This run", f"Lower {' or '.join(large)}.")


@contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    """Set torch up for a run, and afterwards put back the caller's threads and random state."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    np.finfo(np.float32), np.finfo(np.float64)  # NumPy 2.1 warns if it first looks while we flush
    np.empty(2**24, np.uint8)  # once it has freed a large block, glibc keeps each batch's memory
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are very slow
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
