"""Runs a notebook's tests. A test passes if it raises nothing, whatever it prints or returns."""

import ast
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from nbformat import NotebookNode, v4

from rlcourse.errors import UsageError
from rlcourse_teaching import cells
from rlcourse_teaching.kernel import START_SECONDS, Halted, Kernel, Limits, Outcome

IN_KERNEL = Path(__file__).with_name("in_kernel.py").read_text(encoding="utf-8")
GRADER = "__import__('in_kernel')"
LOAD_GRADER = f"""
__import__("sys").modules["in_kernel"] = __import__("types").ModuleType("in_kernel")
exec({IN_KERNEL!r}, vars({GRADER}))
"""
# Errors that a teacher should look into, and what they say of the cell that raised them.
TROUBLES = {
    "NotPlain": "got an object that passes any comparison, where it needs a plain value",
    "Forbidden": "called {}, which this assignment forbids",
    "ModuleNotFoundError": "imports a module that is missing ({}): only the notebook is run",
    "FileNotFoundError": "opens a file that is missing ({}): only the notebook is run",
}


class Marks(NamedTuple):
    failures: dict[str, str]  # by test, in words that the student may see
    troubles: list[str]  # limits that were hit and rules that were broken
    notes: list[str]


def _hints(code: str) -> set[str]:
    """Collect the fixed messages of the assertions. Any other message could quote a hidden case."""
    with suppress(SyntaxError):
        messages = (node.msg for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Assert))
        return {str(message.value) for message in messages if isinstance(message, ast.Constant)}
    return set()


def _trouble(outcome: Outcome) -> str:
    return TROUBLES.get(outcome.error, "").format(outcome.message[:100])


def _describe(outcome: Outcome, hidden: str | None = None) -> str:
    """Explain a failure to the student. `hidden` is the test's code, if they must not see it."""
    if trouble := _trouble(outcome):
        return f"This {trouble}."
    if outcome.error == "NotImplementedError":
        return "Not answered."
    if hidden is None:
        detail = f": {outcome.message}" if outcome.message else ""
        return f"A visible test failed with {outcome.error}{detail}"
    if outcome.message in _hints(hidden):
        return f"A hidden test failed: {outcome.message}"
    kind = outcome.error if outcome.error.isidentifier() else "an error"
    return f"A hidden test failed with {kind}."


class _Session:
    """Runs code in a kernel. After a halt, it first repeats the earlier cells in the new kernel."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.history = [LOAD_GRADER]
        self.is_new = True

    def run(self, code: str, seconds: float | None = None) -> Outcome:
        try:
            if self.is_new:
                for earlier in self.history:
                    self.kernel.run(earlier, START_SECONDS)
                self.is_new = False
            return self.kernel.run(code, seconds)
        except Halted:
            self.is_new = True
            raise


def mark(notebook: list[NotebookNode], limits: Limits, cancelled: threading.Event) -> Marks:
    """Run the code down to the last test, and leave each cell's result in its outputs."""
    marks, forbidden = Marks({}, [], []), cells.forbidden_modules(notebook)
    last = max(place for place, cell in enumerate(notebook) if cells.is_test(cell))
    with closing(Kernel(limits, cancelled)) as kernel:
        session = _Session(kernel)
        for cell in notebook[: last + 1]:
            if cell.cell_type != "code" or cells.is_experiment(cell):
                continue
            name = cells.name_of(cell) or "a cell that the student added"
            try:
                if cells.is_test(cell):
                    outcome = _test(session, cell, forbidden, marks)
                else:
                    outcome = _define(session, cell, name, marks)
                if trouble := _trouble(outcome):
                    marks.troubles.append(f"{name} {trouble}")
                error = f"{outcome.error}: {outcome.message}" if outcome.error else ""
                text = outcome.printed + error
            except Halted as cause:
                marks.troubles.append(f"{name} {cause}")
                text = f"This {cause}."
                if cells.is_test(cell):
                    marks.failures[name] = text
            cell.outputs = [v4.new_output("stream", text=text)] if text else []
    return marks


def _test(session: _Session, cell: NotebookNode, forbidden: list[str], marks: Marks) -> Outcome:
    visible, hidden = cells.split_test(cell.source)
    for code, secret in ((visible, None), (hidden, hidden)):
        if (outcome := session.run(f"{GRADER}.run_test({code!r}, globals(), {forbidden})")).error:
            marks.failures[cells.name_of(cell)] = _describe(outcome, secret)
            return outcome
    return Outcome("Passed.")


def _define(session: _Session, cell: NotebookNode, name: str, marks: Marks) -> Outcome:
    """Run a cell that is not a test. The teacher's cells get more time, for slow imports."""
    given = bool(cells.name_of(cell)) and not cells.is_answer(cell)
    code = f"{GRADER}.run_cell({cell.source!r}, globals())"
    outcome = session.run(code, START_SECONDS if given else None)
    session.history.append(code)
    if outcome.error not in ("", "NotImplementedError", *TROUBLES):
        remarks = marks.troubles if given else marks.notes
        remarks.append(f"{name} raised {outcome.error}: {outcome.message[:200]}")
    return outcome


def check(path: Path, limits: Limits) -> bool:
    """Run a student's saved assignment as the grader will, and print how its tests went."""
    notebook = cells.read(path)
    if not any(map(cells.is_test, notebook)):
        raise UsageError(f"{path} has no test cells. Give the assignment that you were handed.")
    unrun = any(not cell.get("outputs") for cell in filter(cells.is_experiment, notebook))
    marks = mark(notebook, limits.isolated_if_possible(), threading.Event())
    for note in marks.troubles + marks.notes:
        if not note.startswith(tuple(f"{name} " for name in marks.failures)):  # said below
            print(f"! {note}")
    for name, cell in {cells.name_of(c): c for c in notebook if cells.is_question(c)}.items():
        if cells.is_test(cell):
            print(f"✗ {name}: {marks.failures[name]}" if name in marks.failures else f"✓ {name}")
        elif cell.source.strip() in ("", "YOUR ANSWER HERE"):
            marks.failures[name] = "Not answered."
            print(f"✗ {name}: Not answered.")
    if unrun:
        print("! An experiment cell has no saved output. The grader does not run those.")
    print("Hidden tests try further cases, so a tick does not guarantee the marks.")
    return not marks.failures
