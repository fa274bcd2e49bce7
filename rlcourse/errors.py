"""The errors that a user can fix, and help with wording them."""

import difflib
import importlib.metadata
import importlib.util
import math
import numbers
import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import psutil


class UsageError(ValueError):
    """A wrong call or input. The message names the cause and the fix."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through the package.
        return [f"{type(self).__name__}: {self}", *getattr(self, "__notes__", ())]


class DivergedError(UsageError):
    """Training met a number that is not finite."""


class UsageWarning(UserWarning):
    """Something that runs, but probably not as the user meant."""


def warn(message: str) -> None:
    """Issue a `UsageWarning` with no file or line, as those would not point at the cause."""
    warnings.warn_explicit(message, UsageWarning, "rlcourse", 0)


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """Return the argument `name` as an int, or refuse it."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value % 1 == 0):
        end = "up" if most == math.inf else f"to {most:,}"
        raise UsageError(f"{name} must be a whole number from {least} {end}, not {value!r}.")
    return int(value)


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse `size` bytes before they are filled, as the system would then kill the process."""
    if size > 0.9 * (total := psutil.virtual_memory().total):
        raise UsageError(
            f"{what} would fill {min(size, 10**30) / 1e9:,.1f} GB, and the machine has "
            f"{total / 1e9:,.1f} GB of memory. {advice}"
        )


def nearest(name: str, choices: Iterable[str], offers: Mapping[str, str] | None = None) -> str:
    """Suggest the choice most like `name`, or a few choices if none is close.

    `offers` gives what to say for a choice, where that is not the choice itself.
    """
    by_lower = {choice.lower(): (offers or {}).get(choice, choice) for choice in choices}
    if close := difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.55):
        return f"Did you mean '{by_lower[close[0]]}'?"
    if len(by_lower) <= 8:
        return f"Choose from: {', '.join(dict.fromkeys(by_lower.values()))}."
    closest = difflib.get_close_matches(name.lower(), by_lower, n=3, cutoff=0)
    return f"The nearest are: {', '.join(dict.fromkeys(by_lower[each] for each in closest))}."


def require_extra(module: str, extra: str) -> None:
    """Refuse to go on without `module`, and give the command that installs the extra that has it.

    The command names the extra's own requirements. There may be no course folder to install from,
    and `rlcourse[extra]` could fetch a stranger's package, because the course is not on PyPI.
    """
    if importlib.util.find_spec(module):
        return
    listed = (line.partition("; ") for line in importlib.metadata.requires("rlcourse") or ())
    needed = " ".join(f'"{name}"' for name, _, marker in listed if marker == f"extra == '{extra}'")
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    raise UsageError(
        f"This needs the '{extra}' extra. Install it with: {python} -m pip install {needed}"
    )
