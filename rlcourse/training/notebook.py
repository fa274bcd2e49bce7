"""The notebook cell that is running, if there is one."""

import dis
import sys
from functools import cache
from types import FrameType
from typing import Any


def shell() -> Any:
    """The IPython shell of this kernel, or None outside a notebook."""
    found = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return found if hasattr(found, "kernel") else None


def print_once(text: str) -> None:
    """Once in each run of a cell, however many runs the cell trains."""
    _print_in_cell(text, shell().execution_count)


@cache
def _print_in_cell(text: str, execution_count: int) -> None:
    print(text, flush=True)


def finish_assignment(caller: FrameType, value: object) -> None:
    """If `caller` is at `name = call()`, assign `value`, although the call is about to raise."""
    steps = dis.get_instructions(caller.f_code)
    following = (s for s in steps if s.offset > caller.f_lasti and s.opname != "EXTENDED_ARG")
    if (step := next(following, None)) and step.opname in ("STORE_NAME", "STORE_GLOBAL"):
        caller.f_globals[step.argval] = value


def name_of(value: object) -> str | None:
    """What the notebook calls `value`."""
    names = (name for name, each in shell().user_ns.items() if each is value and name[0] != "_")
    return next(names, None)
