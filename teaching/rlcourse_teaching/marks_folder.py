"""Stores a class's marks in nbgrader's layout and gradebook, so that its formgrader opens them."""

import copy
import hashlib
import logging
import os
import re
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from pydantic import BaseModel, ValidationError

from rlcourse.errors import UsageError
from rlcourse.storage.files import write_text
from rlcourse_teaching import cells
from rlcourse_teaching.matching import SOME_SITE
from rlcourse_teaching.release import Master
from rlcourse_teaching.sites.common import Origin

FORMAT = 1
OUTDATED = "was marked by hand before the answers changed"  # older results hold these words
CONFIG = """\
import os

from sqlalchemy import URL

c = get_config()
c.CourseDirectory.root = os.path.dirname(os.path.abspath(__file__))
database = os.path.join(c.CourseDirectory.root, "gradebook.db")
c.CourseDirectory.db_url = str(URL.create("sqlite", database=database))  # a path may hold ? or %
"""
# The formgrader's buttons run students' code outside our kernel, and publish the hidden tests.
NO_BUTTONS = """
from nbconvert.exporters import Exporter


class Refusal(Exporter):
    def __init__(self, **options):
        raise RuntimeError("Only Manual Grading works here. For the rest, run rlcourse grade.")


c.BaseConverter.exporter_class = Refusal
"""


class Result(BaseModel):
    """The facts about a submission that the gradebook cannot hold, stored as results/KEY.json."""

    format: int = FORMAT
    id: str
    name: str
    digest: str = ""  # of the files, master and limits that gave this result
    problem: str = ""  # why nothing could be graded
    file: str = ""
    failures: dict[str, str] = {}  # the message of each test that failed
    troubles: list[str] = []  # shown in the status, for the teacher to look into
    notes: list[str] = []
    answers: dict[str, str] = {}
    origin: Origin | None = None
    age: int = 0  # the date or upload number of its newest file
    seed: str = ""  # the first seed of its experiment
    content: str = ""  # a hash of its files alone
    modified: str = ""  # the site's date for the submission when these files were graded
    outdated: dict[str, float] = {}  # marks given by hand, to answers that then changed

    @property
    def source(self) -> Origin:
        """Return the origin, or infer it for a result that an early version stored without one."""
        site = SOME_SITE if self.id != self.name else ""
        return self.origin or Origin(site, self.id, self.name)

    @property
    def key(self) -> str:
        return key_of(self.id)

    def score(self, test: NotebookNode) -> float:
        return 0 if cells.name_of(test) in self.failures else cells.points_of(test)


def key_of(id_: str) -> str:
    """Turn an id into a safe file name. If characters must go, a hash keeps the name unique."""
    plain = re.sub(r"[^\w-]+", "_", id_.casefold()).strip("_")[:40]
    if plain == id_.casefold():
        return plain
    return f"{plain}-{hashlib.sha256(id_.casefold().encode()).hexdigest()[:6]}".lstrip("-")


def read_results(folder: Path) -> dict[str, Result]:
    results = {}
    for path in sorted((folder / "results").glob("[!.]*.json")):  # macOS leaves ._ada.json
        try:
            results[path.stem] = Result.model_validate_json(path.read_bytes())
        except ValidationError:
            raise UsageError(f"{path} is damaged. Delete it, and grade again.") from None
        if results[path.stem].format > FORMAT:
            raise UsageError(f"{path} is from a newer rlcourse. Upgrade rlcourse.")
    return results


def _lost(folder: Path, what: str) -> UsageError:
    return UsageError(
        f"{folder / 'gradebook.db'} {what}. It holds the marks and comments that you gave, so "
        "restore it from a backup. To start afresh without those, choose another --out."
    )


@contextmanager
def explaining_failures(folder: Path) -> Iterator[None]:
    """Turn the errors of the disk and the database into messages that say what to do."""
    from nbgrader.api import InvalidEntry, MissingEntry
    from sqlalchemy.exc import DatabaseError, OperationalError

    log = logging.getLogger("tornado.application")  # where nbgrader would print the traceback
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    except (InvalidEntry, OperationalError, OSError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise UsageError(
            f"Grading into {folder} stopped: {cause}. Check the disk's "
            "free space and the folder's permissions, and run the same command again."
        ) from None
    except DatabaseError as error:
        raise _lost(folder, f"is damaged ({error.orig})") from None
    except MissingEntry:
        raise _lost(folder, "lacks a student who was graded") from None
    finally:
        log.disabled = was_disabled


class MarksFolder:
    """The folder that holds the marks of one assignment. Opening it creates it if it is new."""

    def __init__(self, folder: Path, master: Master) -> None:
        from nbgrader.api import Gradebook
        from sqlalchemy import URL

        self.path, self.master, self.name = folder, master, master.name
        url = URL.create("sqlite", database=str(database := folder / "gradebook.db"))
        is_empty = not (database.exists() and database.stat().st_size)
        if is_empty and not all(result.problem for result in self.results().values()):
            raise _lost(folder, "is missing or empty")
        # nbgrader runs the program alembic, and this environment may not be activated.
        if (scripts := sysconfig.get_path("scripts")) not in os.get_exec_path():
            os.environ["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])
        if not (config := folder / "nbgrader_config.py").exists():
            if any(not entry.name.startswith(".") for entry in folder.iterdir()):
                raise UsageError(f"{folder} is in use. Choose a new or empty folder for the marks.")
            write_text(config, CONFIG + NO_BUTTONS)
        elif NO_BUTTONS not in (text := config.read_text(encoding="utf-8")):
            write_text(config, text + NO_BUTTONS)
        self.gradebook: Any = Gradebook(url)
        try:
            self._register(url)
        except BaseException:
            self.close()
            raise

    def _register(self, url: Any) -> None:
        """Record the assignment and its cells in the gradebook."""
        from nbgrader.preprocessors import SaveCells

        if others := {each.name for each in self.gradebook.assignments} - {self.name}:
            raise UsageError(
                f"{self.path} holds the marks of {min(others)}. Choose another folder."
            )
        self.gradebook.update_or_create_assignment(self.name)
        where = {"nbgrader": {"notebook": self.name, "assignment": self.name, "db_url": url}}
        try:
            SaveCells().preprocess(cells.as_notebook(copy.deepcopy(self.master.released)), where)
        except RuntimeError:
            raise UsageError(
                f"The master has gained or lost cells since {self.path} was first graded. Its "
                "tests and points may change, but for new cells choose another folder."
            ) from None
        self.gradebook.db.expire_all()
        self._write("source", self.master.released)

    def close(self) -> None:
        self.gradebook.close()

    def results(self) -> dict[str, Result]:
        return read_results(self.path)

    def store(self, result: Result, notebook: list[NotebookNode], old: Result | None) -> None:
        """Store a new result in place of the `old` one. Marks and comments given by hand stay."""
        if old and not old.problem:
            if result.problem:  # an unreadable second upload must not wipe out the first
                trouble = f"a later upload is {result.problem}"
                old.troubles, old.modified = [*dict.fromkeys([*old.troubles, trouble])], ""
                self.save_result(old)
                return
            if old.answers != result.answers:
                self._keep_replaced(old)
                result.notes.append("it replaces an earlier upload with other answers")
            result.outdated = self._outdated_marks(old, result)
        if not result.problem:
            self._set_automatic_marks(result)
            for stage in ("submitted", "autograded"):
                self._write(f"{stage}/{result.key}", notebook)
        self.save_result(result)

    def _outdated_marks(self, old: Result, new: Result) -> dict[str, float]:
        """Find the marks that were given by hand to answers that have changed since."""
        outdated, waiting = {}, self.to_mark_again(old)
        for name in self.master.questions:
            was_waiting = name in waiting or f"{name} {OUTDATED}" in old.troubles
            depends_on = new.answers if name in self.master.tests else [name]
            changed = any(old.answers.get(each) != new.answers.get(each) for each in depends_on)
            by_hand = self._grade(old, name).manual_score
            if by_hand is not None and (changed or was_waiting):
                outdated[name] = by_hand
        return outdated

    def _set_automatic_marks(self, result: Result) -> None:
        self.gradebook.update_or_create_student(result.key, last_name=result.name[:128])
        with self.gradebook.db.no_autoflush:  # or SQLAlchemy warns about nbgrader's order
            self.gradebook.update_or_create_submission(self.name, result.key)
        for name in self.master.questions:
            grade = self._grade(result, name)
            if name in self.master.tests:
                grade.auto_score = result.score(self.master.tests[name])
            unmarked = grade.auto_score is None and grade.manual_score is None
            grade.needs_manual_grade = unmarked or name in result.outdated
        self.gradebook.db.commit()

    def _keep_replaced(self, result: Result) -> None:
        """Copy the notebook that was graded into replaced/, before another takes its place."""
        graded = self.path / "submitted" / result.key / self.name / f"{self.name}.ipynb"
        kept = self.path / "replaced" / f"{result.key}-{result.digest[:8]}.ipynb"
        if graded.exists():
            write_text(kept, graded.read_text(encoding="utf-8"))

    def save_result(self, result: Result) -> None:
        write_text(self.path / "results" / f"{result.key}.json", result.model_dump_json(indent=1))

    def _grade(self, result: Result, question: str) -> Any:
        return self.gradebook.find_grade(question, self.name, self.name, result.key)

    def marks(self, result: Result) -> dict[str, float | None]:
        """Return each question's mark, which is None until a written answer has been marked."""
        marks = {}
        for name, cell in self.master.questions.items():
            grade = self._grade(result, name)
            given = grade.manual_score
            if given is None and cells.is_test(cell):
                given = result.score(cell)  # nbgrader's own runner may have changed auto_score
            marks[name] = None if given is None else given + (grade.extra_credit or 0)
        return marks

    def invalid_marks(self, result: Result) -> Iterator[str]:
        """Describe each mark that was given by hand and is too high or too low."""
        for name, mark in self.marks(result).items():
            grade, points = self._grade(result, name), cells.points_of(self.master.questions[name])
            most = points or self.master.out_of  # a bonus question has no points of its own
            if not 0 <= (given := grade.manual_score or 0) <= points:
                yield f"'{name}' has {given:g} out of {points:g}: correct it, or use extra credit"
            elif (extra := grade.extra_credit or 0) > most or (mark or 0) < 0:
                yield f"'{name}' has {extra:g} of extra credit: give between 0 and {most:g}"

    def to_mark_again(self, result: Result) -> list[str]:
        """List the questions whose outdated marks the teacher has not entered again.

        The formgrader clears `needs_manual_grade` whenever a mark is entered, even the same one.
        """
        grades = {name: self._grade(result, name) for name in result.outdated}
        return [
            name
            for name, grade in grades.items()
            if grade.needs_manual_grade and grade.manual_score == result.outdated[name]
        ]

    def comment(self, result: Result, answer: str) -> str:
        return self.gradebook.find_comment(answer, self.name, self.name, result.key).comment or ""

    def _write(self, stage: str, notebook: list[NotebookNode]) -> None:
        text = nbformat.v4.writes(cells.as_notebook(notebook))
        write_text(self.path / stage / self.name / f"{self.name}.ipynb", text)
