"""Stop, Ctrl-C and SIGTERM: work is saved first, and then the cell or the program ends."""

import dis
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from rlcourse.storage.places import as_typed, is_temporary

DOUBLE_CLICK = 1.0  # seconds within which two presses of a notebook's Stop count as one


def notebook() -> Any:
    """Return the IPython shell of this kernel, or None outside a notebook."""
    found = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return found if hasattr(found, "kernel") else None


def _finish_assignment(value: object) -> str | None:
    """Assign `value` if the package was called as `name = call()`, and return that name.

    Only an error cancels a notebook's queued cells, and an error would skip the assignment.
    """
    caller: Any = sys._getframe(2)
    while caller.f_globals.get("__name__") in ("rlcourse.api", "rlcourse.run"):
        caller = caller.f_back
    steps = dis.get_instructions(caller.f_code)
    step = next(s for s in steps if s.offset > caller.f_lasti and s.opname != "EXTENDED_ARG")
    if step.opname not in ("STORE_NAME", "STORE_GLOBAL"):
        return None
    caller.f_globals[step.argval] = value
    return step.argval


class Stopped(KeyboardInterrupt):
    """Its message says what is kept, and where."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()  # IPython shows this in place of a traceback


def stopped(run: Any, own_parts: list[str]) -> Stopped:
    """Return the error that ends a stopped run's cell or program, which says how to go on."""
    kept = f"It is saved in {run.folder}"
    if is_temporary(run.folder):
        kept = "With keep=False, it is not kept once Python exits."
    lines = [f"Stopped at step {run.step:,}. {kept}"]
    if notebook():
        name = _finish_assignment(run) or f"run = rl.load({as_typed(run.folder)!r})"
        lines += [f"To go on: {name}.resume()", "To start afresh, run this cell again."]
    elif not is_temporary(run.folder):
        lines += [f'To go on: rlcourse resume "{run.folder}"']
    if own_parts:
        lines += [f"To load it, give rl.load the same {' and '.join(own_parts)} again."]
    return Stopped("\n".join(lines))


def interrupt() -> None:
    raise KeyboardInterrupt


class StopButton:
    """The first press calls an action. A later one interrupts, to get out of an endless loop."""

    def __init__(self) -> None:
        self.pressed_at: float | None = None
        self.action: Callable[[], None] = lambda: None
        self.may_interrupt = True
        self.double_click = DOUBLE_CLICK if notebook() else 0

    def on_press(self, action: Callable[[], None]) -> None:
        self.action = action
        if self.pressed_at is not None:
            action()

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Ignore a second press in a notebook, which gives no sign that a slow save is going on."""
        self.may_interrupt = not self.double_click
        try:
            yield
        finally:
            self.may_interrupt = True

    def _press(self, *_: object) -> None:
        if self.pressed_at is None:
            self.pressed_at = time.monotonic()
            self.action()
        elif self.may_interrupt and time.monotonic() - self.pressed_at >= self.double_click:
            interrupt()

    def __enter__(self) -> Self:
        in_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        self.before = {number: signal.signal(number, self._press) for number in numbers}
        return self

    def __exit__(self, *_: Any) -> None:
        self.may_interrupt = False
        if self.pressed_at is not None:  # the second click may be on its way
            time.sleep(max(0, self.pressed_at + self.double_click - time.monotonic()))
        for number, handler in self.before.items():
            signal.signal(number, handler)


@contextmanager
def stopping_at_once(message: str) -> Iterator[None]:
    """Let Stop end work that has nothing to save. A notebook shows `message` alone."""
    if not notebook():
        yield
        return
    with StopButton() as button:
        try:
            button.on_press(interrupt)
            yield
        except KeyboardInterrupt:
            raise Stopped(message) from None
