"""Independent random streams, all derived from one seed, and the state of torch's generators."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

GPU_KINDS = "cuda", "mps"


def derive_seed(seed: int, purpose: str, number: int = 0) -> int:
    entropy = [seed, zlib.crc32(purpose.encode()), number]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def random_state(device: torch.device) -> dict[str, torch.Tensor]:
    """Return the state of torch's generators that a run on `device` draws from."""
    state = {"torch_rng": torch.get_rng_state()}
    if device.type in GPU_KINDS:
        state[f"{device.type}_rng"] = getattr(torch, device.type).get_rng_state(device)
    return state


def set_random_state(state: Mapping[str, Any], device: torch.device) -> None:
    torch.set_rng_state(state["torch_rng"])
    if (name := f"{device.type}_rng") in state:  # not if the run was saved on another device
        getattr(torch, device.type).set_rng_state(state[name], device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators, and afterwards put back the caller's state."""
    before = random_state(device)
    torch.default_generator.manual_seed(seed)
    if device.type in GPU_KINDS:
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            getattr(torch, device.type).manual_seed(seed)
    try:
        yield
    finally:
        set_random_state(before, device)
