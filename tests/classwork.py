"""Students' notebooks, made from a master."""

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
    """In place of a kernel, which would spend longer importing torch than running the tests."""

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
    """The students' copy with the master's answers, or with `bodies` for those of some cells."""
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
    """An assignment that needs no torch, so that its kernels start quickly."""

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
    """Has no written answer, and gives `counting(n)` n of 15 marks, so a mark shows its owner."""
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
    """Grades a zip of `files`, in the working folder, with the text of a `roster`."""
    Path("export.zip").write_bytes(zipped(files))
    if roster:
        options["roster_path"] = Path("roster.csv")
        options["roster_path"].write_text(roster, encoding="utf-8")
    return grade(Path(master), Path("export.zip"), Path(out), workers=1, **options)


def graded(master, **notebooks):
    files = {f"{name}.ipynb": as_bytes(each) for name, each in notebooks.items()}
    return {row["id"]: row for row in grade_export(files, master=master.path)}


def totals(rows):
    """By name, of those that have an owner."""
    return {row["name"]: row["total"] for row in rows if "given to nobody" not in row["notes"]}


def canvas_export(*students):
    """Each student is a sortable name and a user id."""
    head = "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (70),A1: Count (71),Current Score\n"
    head += ",,,,,,Manual Posting,\n    Points Possible,,,,,5.00,15.00,(read only)\n"
    return head + "".join(
        f'"{name}",{id_},S{id_},u{id_},RL,3.00,,60.00\n' for name, id_ in students
    )


def moodle_export(*students):
    """Each student is a name and a participant's id, and then perhaps a group and a status."""
    text = '\ufeffIdentifier,"Full name",Group,Status,Grade,"Maximum Grade","Grade can be changed",'
    text += '"Last modified (submission)","Last modified (grade)","Feedback comments"\n'
    for name, id_, *rest in students:
        group, status = [*rest, "", ""][:2]
        text += f'"Participant {id_}","{name}","{group}","{status}",,15.00,Yes,"Friday, 1 May",-,\n'
    return text
