"""How the checks of exercises and workshops compare results, and say what is wrong."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch import Tensor


class Mistake(Exception):
    """An error whose message tells the learner what their code does wrong."""


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Mistake(otherwise)


def judge(matches: Callable, right: Any, mistakes: Mapping[str, Any], otherwise: str) -> None:
    """Require that the learner's result `matches` the right one, or name the mistake that it does.

    `mistakes` maps a message to the wrong result that it explains. Any other gets `otherwise`.
    """
    if not matches(right):
        raise Mistake(next((say for say, wrong in mistakes.items() if matches(wrong)), otherwise))


def expect(answer: Any, right: Any, mistakes: Mapping[str, Any], given: str) -> None:
    """Judge an answer that consists of numbers. `given` describes the input that it is for."""
    require(answer is not None, "it returns nothing.")
    otherwise = f"{given}, it gives {rounded(answer)}, and should give {rounded(right)}."
    judge(lambda other: same(answer, other), right, mistakes, otherwise)


def _as_array(value: Any) -> np.ndarray:
    return np.asarray(value.detach() if isinstance(value, Tensor) else value, float)


def rounded(numbers: Any) -> str:
    return str(np.round(_as_array(numbers), 3).tolist())


def same(a: Any, b: Any, tolerance: float = 1e-4) -> bool:
    """Return whether `a` has the shape of `b` and nearly its values, item by item."""
    if isinstance(b, str | set):
        return a == b
    if isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key], tolerance) for key in b)
    if isinstance(b, tuple | list):
        fits = hasattr(a, "__len__") and len(a) == len(b)
        return fits and all(same(x, y, tolerance) for x, y in zip(a, b, strict=True))
    a, b = _as_array(a), _as_array(b)
    return a.shape == b.shape and np.allclose(a, b, rtol=tolerance, atol=tolerance)


def kind_of(value: Any) -> str:
    return "nothing" if value is None else f"a value of type {type(value).__name__}"


def array(value: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    """Require a NumPy array of this shape, and return it."""
    require(isinstance(value, np.ndarray), f"{what} should be a NumPy array, not {kind_of(value)}.")
    require(value.shape == shape, f"{what} should have shape {shape}, not {value.shape}.")
    return value


def tensor(value: Any, shape: tuple[int, ...], what: str = "its result") -> Tensor:
    """Require a tensor of this shape, and return it."""
    require(isinstance(value, Tensor), f"{what} should be a torch tensor, but is {kind_of(value)}.")
    require(value.shape == shape, f"{what} should have shape {shape}, not {tuple(value.shape)}.")
    return value


def several(value: Any, names: str) -> Any:
    """Require one item for each of the comma-separated `names`, and return them."""
    fits = isinstance(value, tuple | list) and len(value) == len(names.split(","))
    require(fits, f"it should return the tuple ({names}).")
    return value
