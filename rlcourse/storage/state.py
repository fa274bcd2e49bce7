"""Nested state in one safetensors file, without pickle, replaced whole or not at all."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from rlcourse.agents import Decision, Step
from rlcourse.errors import UsageError
from rlcourse.storage.files import replacing

TAGS: dict[type, str] = {Step: "$step", Decision: "$decision"}  # other tuples come back plain


def save_state(path: Path, state: Mapping[str, Any]) -> None:
    """Save arrays as tensors that are named by their path, and the rest as JSON metadata."""
    tensors: dict[str, torch.Tensor] = {}
    storages: set[int] = set()

    def keep(name: str, tensor: torch.Tensor) -> str:
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        tensors[name] = tensor.clone() if storage in storages else tensor  # such as tied weights
        storages.add(storage)
        return name

    def pack(value: Any, name: str) -> Any:
        if isinstance(value, torch.Tensor):
            return {"$tensor": keep(name, value)}
        if isinstance(value, np.ndarray):
            writable = np.require(value, requirements=["C", "W"])
            return {"$array": keep(name, torch.from_numpy(writable))}
        if isinstance(value, Mapping) and not all(isinstance(key, str) for key in value):
            # JSON would turn these keys into text, and an optimiser would not know them again.
            return {"$items": [[pack(k, name), pack(v, f"{name}/{k}")] for k, v in value.items()]}
        if isinstance(value, Mapping):
            return {key: pack(inner, f"{name}/{key}".lstrip("/")) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            items = [pack(inner, f"{name}/{index}") for index, inner in enumerate(value)]
            tag = TAGS.get(type(value), "$tuple")
            return {tag: items} if isinstance(value, tuple) else items
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float | None):
            raise UsageError(
                f"'{name}' is a {type(value).__name__}, which a run folder cannot hold. Keep it as "
                "tensors, arrays, numbers and text, in lists and dictionaries."
            )
        return value

    outline = json.dumps(pack(state, ""))
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # safetensors would leave it readable by its owner alone
        save_file(tensors, partial, metadata={"state": outline})
        partial.chmod(mode)


def arrays_in(state: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each tensor and array in nested state, with its path."""
    if isinstance(state, torch.Tensor | np.ndarray):
        yield name, state
    elif isinstance(state, Mapping | list | tuple):
        for key, inner in state.items() if isinstance(state, Mapping) else enumerate(state):
            yield from arrays_in(inner, f"{name}/{key}")


def load_state(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, framework="pt") as file:

            def read(name: str) -> torch.Tensor:
                # A tensor maps the file, and Windows cannot replace a file that is still mapped.
                # Only what is too large to hold twice is left for the caller to copy.
                tensor = file.get_tensor(name)
                return tensor.clone() if tensor.nbytes < 100_000_000 else tensor

            def unpack(value: dict[str, Any]) -> Any:
                if "$tensor" in value:
                    return read(value["$tensor"])
                if "$array" in value:
                    return read(value["$array"]).numpy()
                if "$items" in value:
                    return dict(value["$items"])
                for kind, tag in TAGS.items():
                    if tag in value:
                        return kind(*value[tag])
                return tuple(value["$tuple"]) if "$tuple" in value else value

            return json.loads(file.metadata()["state"], object_hook=unpack)
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(
            f"{path} is damaged, or rlcourse did not write it ({error}). Restore it from a copy."
        ) from None


@contextmanager
def explaining_misfit(path: Path) -> Iterator[None]:
    """Turn an error in loading `path` into an agent into one that says what to do."""
    try:
        yield
    except (IndexError, KeyError, MemoryError, RuntimeError, TypeError, ValueError) as error:
        raise UsageError(
            f"{path} does not fit this run's agent: {' '.join(str(error).split())} "
            "Pass the network and agent that it was trained with, and keep a run's files together."
        ) from None
