"""What a run shows and says, in a terminal and in a notebook."""

import sys
from collections.abc import Callable
from typing import Any

from rlcourse.storage.places import as_typed, is_temporary
from rlcourse.training import notebook
from rlcourse.training.loop import Callback
from rlcourse.training.parts import Plan
from rlcourse.training.reporting import ProgressBar
from rlcourse.training.stopping import Stopped

CALLS_INWARD = {"rlcourse.api", "rlcourse.run", __name__}


class Frontend:
    """A terminal's way."""

    def progress(self, plan: Plan) -> Callback:
        return ProgressBar(plan.preset)

    def say_whose_code(self, sentence: str, progress: bool) -> None:
        if progress:
            print(sentence, flush=True)

    def interrupted(self, run: Any) -> None:
        """Ctrl-C must end the whole program, and not just this run of several."""
        if is_temporary(run.folder):
            raise Stopped(f"Stopped at step {run.step:,}. With keep=False, the run is not kept.")
        raise Stopped(
            f'Stopped and saved at step {run.step:,}. To go on: rlcourse resume "{run.folder}"'
        )


class NotebookFrontend(Frontend):
    def __init__(self, live_curve: Callable[[Plan], Callback]) -> None:
        self.live_curve = live_curve

    def progress(self, plan: Plan) -> Callback:
        return self.live_curve(plan)

    def say_whose_code(self, sentence: str, progress: bool) -> None:
        notebook.print_once(sentence)  # a learner wants to know, with a curve or without

    def interrupted(self, run: Any) -> None:
        """An error ends the cell and those that wait behind it. `run = train(...)` still holds."""
        caller = sys._getframe()
        while caller.f_back and caller.f_globals.get("__name__") in CALLS_INWARD:
            caller = caller.f_back
        notebook.finish_assignment(caller, run)
        name = notebook.name_of(run)
        if is_temporary(run.folder):
            way = f"To go on: {name}.resume()" if name else "To start afresh, run this cell again."
            raise Stopped(f"Stopped at step {run.step:,}. With keep=False, it is not kept.\n{way}")
        own = {role: notebook.name_of(part) for role, part in vars(run._parts).items() if part}
        arguments = [repr(as_typed(run.folder)), *(f"{role}={part}" for role, part in own.items())]
        load = f"{name or 'run'} = rl.load({', '.join(arguments)}).resume()"
        lines = [f"Stopped and saved at step {run.step:,}, in {run.folder}"]
        lines += [f"To go on: {name}.resume()"] if name else []
        if not all(own.values()):  # so no line that we print could be pasted
            lines += [f"To resume it from there, give rl.load the same {' and '.join(own)}."]
        elif name:
            lines += [f"In a new kernel, run the cells above, and then: {load}"]
        else:
            lines += [f"To go on with this one run: {load}"]
        raise Stopped("\n".join([*lines, "To start afresh, run this cell again."]))
