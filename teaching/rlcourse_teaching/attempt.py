"""Grades one submission, apart from any class or gradebook."""

import copy
import re
import threading

from nbformat import NotebookNode

from rlcourse.errors import UsageError
from rlcourse_teaching import cells
from rlcourse_teaching.book import Result
from rlcourse_teaching.kernel import Limits
from rlcourse_teaching.marking import mark
from rlcourse_teaching.merging import merge
from rlcourse_teaching.release import Master
from rlcourse_teaching.submissions import Submission

SEED = re.compile(r"^The seeds of .* start at (\d+)\.$", re.M)  # as classroom.own_seeds prints


def prove(master: Master, limits: Limits) -> None:
    """A broken test, installation or limit would otherwise give the whole class zeros."""
    try:
        marks = mark(copy.deepcopy(master.cells), limits, threading.Event())
    except RuntimeError as error:  # which is jupyter_client's, for a kernel that does not start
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
    """Whatever goes wrong becomes the result's `problem`."""
    result, usable, refused = Result(id=submission.id, name=submission.name), [], []
    result.origin, result.age = submission.origin, submission.age
    result.content = submission.content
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
        # The newest that has answers. "hw (2)" is newer than "hw".
        file, merged = max(
            usable,
            key=lambda pair: (pair[1].answered, pair[0].age, _copy_number(pair[0].name)),
        )
        result.seed = _first_seed(merged.cells)
        marks = mark(merged.cells, limits, cancelled)
    except Exception as error:
        result.problem = f"the grader failed: {type(error).__name__}: {error}"
        return result, []
    result.file, result.failures = file.name, marks.failures
    result.troubles = [*merged.troubles, *marks.troubles]
    result.notes = merged.notes + marks.notes + [f"passed over {cause}" for cause in refused[:5]]
    if usable[1:]:
        result.troubles.append(f"{len(usable)} notebooks, of which the newest with answers counts")
    if not merged.answered:
        result.troubles.append("the notebook is blank")
    answers = filter(cells.is_answer, merged.cells)
    result.answers = {cells.name_of(cell): cell.source for cell in answers}
    return result, merged.cells


def _copy_number(name: str) -> int:
    number = re.search(r"(?:\((\d{1,9})\)|-(\d{1,2}))\.\w+$", name)
    return int(number[1] or number[2]) if number else 0


def _first_seed(notebook: list[NotebookNode]) -> str:
    outputs = (
        each for cell in filter(cells.is_experiment, notebook) for each in cell.get("outputs", [])
    )
    found = SEED.search("".join(output.get("text", "") for output in outputs))
    return found[1] if found else ""
