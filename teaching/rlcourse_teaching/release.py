"""Reads a master notebook, and makes the copy of it that students get."""

import copy
import hashlib
import logging
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode, ValidationError

from rlcourse.errors import UsageError, require_extra
from rlcourse.storage.files import write_text
from rlcourse_teaching import cells
from rlcourse_teaching.zips import write_zip

MARKERS = re.compile(r"\b(begin|end)[ _-]+(solution|hidden|mark[ _-]*scheme)", re.I)


def _marker_lines(source: str) -> list[str]:
    lines = source.splitlines()
    return [line for line in lines if re.match(r"\s*[#=]", line) and MARKERS.search(line)]


def _stray_end(source: str) -> list[str]:
    """Find an END marker that has no BEGIN. nbgrader would drop it and publish the lines above."""
    lines = _marker_lines(source)
    ends = [line for line in lines if "END" in line]
    return ends[-1:] if 2 * len(ends) > len(lines) else []


class Master:
    """An assignment with its solutions. `released` is the students' version of each of `cells`."""

    def __init__(self, path: Path) -> None:
        require_extra("nbgrader", "classroom")
        self.path, self.name, self.cells = path, path.stem, cells.read(path)
        self.questions = {
            cells.name_of(cell): cell for cell in self.cells if cells.is_question(cell)
        }
        self.tests = {name: cell for name, cell in self.questions.items() if cells.is_test(cell)}
        self._validate()
        self.released = self._strip()
        self.out_of = sum(map(cells.points_of, self.questions.values()))

    def _validate(self) -> None:
        path = self.path
        if not self.questions:
            raise UsageError(
                f"{path} has no cell with marks, so it is no assignment. See docs/teaching.md."
            )
        if any("checksum" in cell.metadata.nbgrader for cell in self.questions.values()):
            raise UsageError(
                f"{path} is a student's copy, with no hidden tests. Give the master. The course's "
                "own are in teaching/assignments."
            )
        for cell in self.cells:
            if cell.metadata.get("nbgrader", {}).get("task"):
                raise UsageError(f"{path} has a task cell. Make it a manually graded answer.")
            if re.search(r"^[ \t]+.*BEGIN HIDDEN TESTS", cell.source, re.M):
                raise UsageError(
                    f"In {path}, the hidden tests of {cells.name_of(cell)} are indented. They run "
                    "after the visible ones, so give them a loop or block of their own."
                )

    def require_tests(self) -> None:
        if not self.tests:
            raise UsageError(f"{self.path} has no test cell, so nothing can be graded. Add one.")

    @property
    def digest(self) -> str:
        """Hash everything in the master that marks depend on."""
        facts = [
            (cell.source, *map(cell.metadata.get, ("nbgrader", "tags"))) for cell in self.cells
        ]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    @property
    def handout(self) -> str:
        """Return the text of the students' notebook."""
        return nbformat.writes(cells.as_notebook(self.released)) + "\n"

    def _strip(self) -> list[NotebookNode]:
        """Remove the solutions, hidden tests, mark schemes and outputs from a copy of the cells."""
        from nbgrader import preprocessors as steps

        notebook = cells.as_notebook(copy.deepcopy(self.cells))
        quiet = logging.Logger("nbgrader")
        quiet.addHandler(logging.NullHandler())
        for step in (
            steps.CheckCellMetadata,
            steps.LockCells,
            steps.ClearSolutions,
            steps.ClearOutput,
            steps.ClearHiddenTests,
            steps.ClearMarkScheme,
            steps.ComputeChecksums,
        ):
            try:
                notebook, _ = step(log=quiet).preprocess(notebook, {})
            except (RuntimeError, ValidationError) as error:
                cause = str(error.__context__ or error).strip().splitlines()[0].rstrip(".")
                raise UsageError(f"{self.path} is not a valid master: {cause}. Fix it.") from None
        for number, cell in enumerate(notebook.cells, 1):
            if left := _marker_lines(cell.source) or _stray_end(self.cells[number - 1].source):
                raise UsageError(
                    f"Cell {number} of {self.path} would give an answer away, because '{left[0]}' "
                    "is misspelled or has no partner. Write ### BEGIN SOLUTION or "
                    "### BEGIN HIDDEN TESTS, and the same with END."
                )
            kept = "nbgrader", "deletable", "editable", "tags"
            cell.metadata = {key: cell.metadata[key] for key in kept if key in cell.metadata}
            if cells.is_answer(cell):
                cell.pop("attachments", None)
        return notebook.cells


def release(paths: list[Path], out: Path) -> list[str]:
    """Write the students' copies into the folder or zip `out`, and return their names."""
    found = [each for path in paths for each in (sorted(path.glob("*.ipynb")) or [path])]
    files = {path.name: Master(path).handout for path in found}
    if len(files) < len(found):
        raise UsageError("Two of these masters have the same name. Rename one.")
    if out.suffix.lower() == ".zip":
        refuse_to_overwrite(out)
        write_zip(out, files)
    else:
        refuse_to_overwrite(*(out / name for name in files))
        for name, text in files.items():
            write_text(out / name, text)
    return list(files)


def refuse_to_overwrite(*paths: Path) -> None:
    for path in filter(Path.exists, paths):
        raise UsageError(f"{path} exists, and was not overwritten. Remove it, or change --out.")
