"""Grades one submission. Both `rlcourse grade` and the Gradescope autograder use this."""

import copy
import re
import threading

from nbformat import NotebookNode

from rlcourse.errors import UsageError
from rlcourse_teaching import cells
from rlcourse_teaching.kernel import Limits
from rlcourse_teaching.marking import mark
from rlcourse_teaching.marks_folder import Result
from rlcourse_teaching.merging import merge
from rlcourse_teaching.release import Master
from rlcourse_teaching.submissions import File, Submission

GRADER_FAILED = "the grader failed"
SEED = re.compile(r"^The seeds of .* start at (\d+)\.$", re.M)  # as classroom.own_seeds prints


def check_master(master: Master, limits: Limits) -> None:
    """Check that the master passes its own tests.

    A broken test, installation or limit would otherwise give the whole class zeros.
    """
    try:
        marks = mark(copy.deepcopy(master.cells), limits, threading.Event())
    except RuntimeError as error:  # jupyter_client raises this when a kernel does not start
        raise UsageError(
            f"Nobody was graded, because no kernel starts: {error}. Check the installation with "
            "`rlcourse doctor`. ipykernel must be installed in this Python, and not by PYTHONPATH."
        ) from None
    if marks.failures:
        name, failure = next(iter(marks.failures.items()))
        cause = next(iter(marks.troubles + marks.notes), failure)
        raise UsageError(
            f"The master itself fails {name}, so nobody was graded: {cause} "
            "Fix the master, or raise --seconds or --memory."
        )


def grade_one(
    submission: Submission, master: Master, limits: Limits, cancelled: threading.Event
) -> tuple[Result, list[NotebookNode]]:
    """Return the submission's result, and the notebook that was run.

    Any error becomes the result's `problem`, so that one submission cannot stop the class.
    """
    result = Result(
        id=submission.id,
        name=submission.name,
        origin=submission.origin,
        age=submission.age,
        content=submission.content,
    )
    usable, refused = [], []
    try:
        for file in submission.files:
            try:
                usable.append((file, merge(master, cells.parse(file.read()))))
            except ValueError as error:
                refused.append(f"{file.name}: {error}")
        if not usable:
            nothing = submission.problem or "no file"
            result.problem = f"unreadable: {'; '.join(refused[:5])}" if refused else nothing
            return result, []
        # Take the newest notebook that has answers.
        file, merged = max(usable, key=lambda pair: (pair[1].answered, _recency(pair[0])))
        result.seed = _first_seed(merged.cells)
        marks = mark(merged.cells, limits, cancelled)
    except Exception as error:
        result.problem = f"{GRADER_FAILED}: {type(error).__name__}: {error}"
        return result, []
    result.file, result.failures = file.name, marks.failures
    result.troubles = [*merged.troubles, *marks.troubles]
    result.notes = merged.notes + marks.notes + [f"passed over {cause}" for cause in refused[:5]]
    if len(usable) > 1:
        result.troubles.append(f"{len(usable)} notebooks, of which the newest with answers counts")
    if not merged.answered:
        result.troubles.append("the notebook is blank")
    answers = filter(cells.is_answer, merged.cells)
    result.answers = {cells.name_of(cell): cell.source for cell in answers}
    return result, merged.cells


def _recency(file: File) -> tuple[tuple[int, ...], int]:
    """Rank a file by its date and then its copy number, so that "hw (2)" is newer than "hw"."""
    number = re.search(r"(?:\((\d{1,9})\)|-(\d{1,2}))\.\w+$", file.name)
    return file.age, int(number[1] or number[2]) if number else 0


def _first_seed(notebook: list[NotebookNode]) -> str:
    """Read the first seed from the saved output of the student's experiment."""
    experiments = filter(cells.is_experiment, notebook)
    outputs = (output for cell in experiments for output in cell.get("outputs", []))
    found = SEED.search("".join(output.get("text", "") for output in outputs))
    return found[1] if found else ""
