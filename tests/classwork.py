"""Makes masters, students' notebooks and sites' exports for the tests of the grader."""

import copy
import io
import re
import zipfile
from functools import cache
from pathlib import Path

import nbformat
from nbgrader import api

from rlcourse_teaching import cells
from rlcourse_teaching.batch import grade
from rlcourse_teaching.kernel import Outcome
from rlcourse_teaching.release import Master

MASTERS = Path(__file__).parents[1] / "teaching" / "assignments"
OLD_MASTERS = Path(__file__).parent / "stored_marks" / "masters"  # those of bf7ce02
SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.M | re.S)

# For this constant, nbgrader starts a program with each new gradebook, which takes seconds.
api.get_alembic_version = cache(api.get_alembic_version)


class SameProcess:
    """Stands in for a kernel, which would spend longer importing torch than running the tests."""

    def __init__(self, limits, cancelled):
        self.names = {"__name__": "__main__"}

    def run(self, code, seconds=None):
        try:
            exec(code, self.names)
        except Exception as error:
            return Outcome(error=type(error).__name__, message=str(error))
        return Outcome()

    def close(self):
        pass


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def named(notebook, name):
    return next(cell for cell in notebook if cells.name_of(cell) == name)


def solved(master, **bodies):
    """Fill the students' copy with the master's answers, or with `bodies` for the named cells."""
    notebook = copy.deepcopy(master.released)
    for cell, original in zip(notebook, master.cells, strict=True):
        if cells.is_answer(cell):
            given = bodies.pop(cells.name_of(cell), None)
            cell.source = original.source if given is None else _filled(original.source, given)
    assert not bodies
    return notebook


def _filled(source, given):
    parts = iter([given] if isinstance(given, str) else given)
    return SOLUTION.sub(
        lambda found: "\n".join(found[1] + line for line in next(parts).split("\n")), source
    )


def edited(notebook, name, old, new):
    cell = named(notebook, name)
    assert old in cell.source
    cell.source = cell.source.replace(old, new)
    return notebook


def as_bytes(notebook):
    return nbformat.v4.writes(cells.as_notebook(notebook)).encode()


def cell(new, source, name, **roles):
    meta = {"grade": False, "locked": False, "solution": False, "task": False, **roles}
    return new(source, metadata={"nbgrader": meta | {"grade_id": name, "schema_version": 3}})


def tiny_master(folder):
    """Write an assignment that needs no torch, so that its kernels start quickly."""

    code, text = nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell
    answer = "def double(x):\n    ### BEGIN SOLUTION\n    return x + x\n    ### END SOLUTION"
    test = "assert double(2) == 4\n### BEGIN HIDDEN TESTS\n"
    test += "assert double(4321) == 8642, 'try a larger number'\n### END HIDDEN TESTS"
    notebook = [
        text("# Doubling"),
        cell(code, answer, "double", solution=True),
        cell(code, test, "q1", grade=True, locked=True, points=2),
        cell(text, "The model answer.", "q2", grade=True, solution=True, points=3),
    ]
    (folder / "tiny.ipynb").write_bytes(as_bytes(notebook))
    return folder / "tiny.ipynb"


def counting_master(folder):
    """Write a master of 15 marks, and return a function that makes a notebook worth n of them."""
    code = nbformat.v4.new_code_cell
    answer = "### BEGIN SOLUTION\nn = 15\n### END SOLUTION"
    notebook = [cell(code, answer, "n", solution=True)] + [
        cell(code, f"assert n & {bit}", f"q{bit}", grade=True, locked=True, points=bit)
        for bit in (1, 2, 4, 8)
    ]
    (folder / "a1_count.ipynb").write_bytes(as_bytes(notebook))
    master = Master(folder / "a1_count.ipynb")
    return lambda n: as_bytes(solved(master, n=f"n = {n}"))


def grade_export(files, roster=None, master="a1_count.ipynb", out="out", **options):
    """Grade a zip of `files` in the working folder. `roster` is a path, or the text of a table."""
    Path("export.zip").write_bytes(zipped(files))
    if isinstance(roster, str):
        Path("roster.csv").write_text(roster, encoding="utf-8")
        roster = Path("roster.csv")
    options["roster"] = roster
    return grade(Path(master), Path("export.zip"), Path(out), workers=1, **options)


def graded(master, **notebooks):
    files = {f"{name}.ipynb": as_bytes(each) for name, each in notebooks.items()}
    return {row["id"]: row for row in grade_export(files, master=master.path)}


def totals(rows):
    """Return the totals by name, leaving out the submissions that were given to nobody."""
    return {row["name"]: row["total"] for row in rows if "given to nobody" not in row["notes"]}


def canvas_export(*students):
    """Make Canvas's gradebook. Each student is a sortable name and a user id."""
    head = "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (70),A1: Count (71),Current Score\n"
    head += ",,,,,,Manual Posting,\n    Points Possible,,,,,5.00,15.00,(read only)\n"
    return head + "".join(
        f'"{name}",{id_},S{id_},u{id_},RL,3.00,,60.00\n' for name, id_ in students
    )


def moodle_export(*students):
    """Make Moodle's worksheet. Each student is a name and an id, and perhaps a group and status."""
    text = '\ufeffIdentifier,"Full name",Group,Status,Grade,"Maximum Grade","Grade can be changed",'
    text += '"Last modified (submission)","Last modified (grade)","Feedback comments"\n'
    for name, id_, *rest in students:
        group, status = [*rest, "", ""][:2]
        text += f'"Participant {id_}","{name}","{group}","{status}",,15.00,Yes,"Friday, 1 May",-,\n'
    return text
