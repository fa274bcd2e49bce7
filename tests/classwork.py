"""Students' notebooks, made from a master."""

import copy
import re
from pathlib import Path

import nbformat

from rlcourse.grading import cells

MASTERS = Path(__file__).parents[1] / "notebooks" / "assignments"
OLD_MASTERS = Path(__file__).parent / "stored_marks" / "masters"  # those of bf7ce02
SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.M | re.S)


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


def tiny_master(folder):
    """An assignment that needs no torch, so that its kernels start quickly."""

    def cell(new, source, name, **roles):
        meta = {"grade": False, "locked": False, "solution": False, "task": False, **roles}
        return new(source, metadata={"nbgrader": meta | {"grade_id": name, "schema_version": 3}})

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
