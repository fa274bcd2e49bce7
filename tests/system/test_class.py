"""A made-up class of 30, with all that goes wrong in a real one."""

import copy
import csv
import os
import subprocess
import sys
import zipfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest
from classwork import OLD_MASTERS, as_bytes, edited, named, solved
from nbformat.v4 import new_code_cell

from rlcourse_teaching import cells
from rlcourse_teaching.release import Master

pytestmark = pytest.mark.xdist_group("class")  # so that the class is graded once

FULL = 7
RIGHT = "return priorities**alpha / (priorities**alpha).sum()"
STUBBORN = "import time\nwhile True:\n    try:\n        time.sleep(9)\n    except:\n        pass"
GREEDY = "hoard = []\nwhile True:\n    hoard.append(np.ones(10**7))"
CHILD = (
    "import subprocess as s, sys\ns.Popen([sys.executable, '-c', 'import time; time.sleep(99)'])"
)


def without_torch(path):
    """Keep the master's NumPy questions and its written one, so that no kernel imports torch."""
    notebook = cells.read(path)
    imports, first, last = (named(notebook, n) for n in ("imports", "chances", "q3_priorities"))
    imports.source = "import numpy as np"
    questions = notebook[notebook.index(first) : notebook.index(last) + 1]
    Path(path.name).write_bytes(as_bytes([imports, *questions, named(notebook, "q7_written")]))
    return Path(path.name)


def made_up_class(master):
    """Return each student's files, their total, and words that the status or notes must have."""

    def first_answer(body):
        return as_bytes(solved(master, chances=body))

    def changed(change):
        notebook = solved(master)
        change(notebook, notebook.index(named(notebook, "chances")))
        return as_bytes(notebook)

    def strip_metadata(notebook, _):
        for number, cell in enumerate(notebook):
            cell.metadata, cell.id = {}, f"new-{number}"

    def own_cell(notebook, place):
        notebook[place] = new_code_cell(notebook[place].source)

    good, stub = as_bytes(solved(master)), named(master.released, "chances")
    wrong = edited(solved(master), "weights", "** -beta", "** beta")
    untested = [cell for cell in wrong if not cells.is_test(cell)]
    softened = copy.deepcopy(wrong)
    named(softened, "q2_weights").source = "pass"
    marked_up = solved(master, chances="raise ValueError('<script>alert(1)</script>')")
    return {
        "Ada Right": ([good], FULL, "to mark"),
        "Zoë Müller-Núñez": ([good], FULL, "to mark"),
        "=SUM(1+1)": ([good], FULL, "to mark"),
        "Bo Blank": ([as_bytes(master.released)], 0, "blank"),
        "Cy Wrong": ([as_bytes(wrong)], FULL - 2, "to mark"),
        "Di Loop": ([first_answer("while True:\n    pass")], FULL - 2, "q1_chances ran for more"),
        "Ed Except": ([first_answer(STUBBORN)], FULL - 2, "q1_chances ran for more"),
        "Flo Dead": ([first_answer("import os\nos._exit(1)")], FULL - 2, "killed the kernel"),
        "Gus Memory": ([first_answer(GREEDY)], FULL - 2, "GB of memory"),
        "Hal Output": ([first_answer("while True:\n    print('x' * 9999)")], FULL - 2, "printed"),
        "Ida Bom": ([b"\xef\xbb\xbf" + good.replace(b"\n", b"\r\n")], FULL, "to mark"),
        "Jo Renamed": ({"hw1 (1).ipynb.txt": good}, FULL, "to mark"),
        "Kai Twice": ([changed(lambda n, i: n.insert(i, n[i]))], FULL, "2 times"),
        "Lu Stub": ([changed(lambda n, i: n.insert(i + 1, stub))], FULL, "2 times"),
        "Mo Deleted": ([as_bytes(untested)], FULL - 2, "was deleted"),
        "Ned Edited": ([as_bytes(softened)], FULL - 2, "q2_weights was edited"),
        "Oz Warning": ([first_answer(f"np.ones(1) / 0\n{RIGHT}")], FULL, "to mark"),
        "Pia Broken": ([good[:2000]], None, "cut off"),
        "Quin Two": ({"a1.ipynb": as_bytes(wrong), "a1 (1).ipynb": good}, FULL, "2 notebooks"),
        "Rae Absent": ([], None, "no submission"),
        "Sam Pdf": ({"a1.pdf": b"%PDF-1.7"}, None, "not a notebook"),
        "Tia Empty": ([b""], None, "it is empty"),
        "Uma Other": (
            [(OLD_MASTERS / "a4_td3.ipynb").read_bytes()],
            None,
            "not the assignment",
        ),
        "Vic Syntax": ([first_answer("return (")], FULL - 2, "chances raised SyntaxError"),
        "Wes Input": ([first_answer("input()")], FULL - 2, "to mark"),
        "Xia Stripped": ([changed(strip_metadata)], FULL, "to mark"),
        "Yan Own Cell": ([changed(own_cell)], FULL, "to mark"),
        "Zed Scratch": (
            [changed(lambda n, i: n.insert(i + 1, new_code_cell("import time; time.sleep(99)")))],
            FULL,
            "ran for more",
        ),
        "Al Child": ([changed(lambda n, i: n.insert(i, new_code_cell(CHILD)))], FULL, "to mark"),
        "<b>Bea<b>": ([as_bytes(marked_up)], FULL - 2, "to mark"),
    }


def grade_the_class():
    path = without_torch(OLD_MASTERS / "a1_replay.ipynb")
    students, roster = made_up_class(Master(path)), ["Class list;;", "", "IDENTIFIER;Full Name"]
    with zipfile.ZipFile("moodle.zip", "w") as export:
        for number, (name, (files, *_)) in enumerate(students.items(), 100):
            roster += [f"Participant {number};{name}", ";"]
            files = (
                files if isinstance(files, dict) else dict(zip([path.name], files, strict=False))
            )
            for file, data in files.items():
                place = f"{name}_{number}_assignsubmission_file_/{file}"
                export.writestr(zipfile.ZipInfo(place), data)
    Path("roster.csv").write_text("\r\n".join(roster), encoding="utf-8-sig")
    before = Path("moodle.zip").read_bytes()

    options = "--out", "marks", "--roster", "roster.csv", "--seconds", "6", "--memory", "0.4"
    command = sys.executable, "-m", "rlcourse", "grade", path, "moodle.zip", *options
    environment = os.environ | {"PATH": os.defpath}  # not activated
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    with Path("marks/grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    pages = {n: Path("marks/feedback", r["feedback"]).read_text("utf-8") for n, r in rows.items()}
    exports = before, Path("moodle.zip").read_bytes()
    return SimpleNamespace(
        students=students, rows=rows, pages=pages, progress=done.stderr, exports=exports
    )


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("class")):
        return grade_the_class()


def test_each_of_thirty_students_gets_the_right_marks_and_remarks(graded):
    rows = {name.removeprefix("'"): row for name, row in graded.rows.items()}
    assert len(graded.students) == 30
    assert rows.keys() == graded.students.keys()
    for name, (_, total, words) in graded.students.items():
        row = rows[name]
        assert row["total"] == ("" if total is None else str(total)), row
        assert words in f"{row['status']}; {row['notes']}", row
        assert row["q7_written"] == ("" if total is None else "unmarked")


def test_a_progress_bar_counts_the_submissions(graded):
    assert "29/29" in graded.progress


def test_feedback_gives_the_hint_of_a_failed_test(graded):
    assert "the rarest transition" in graded.pages["Cy Wrong"]


def test_what_students_write_stays_text(graded):
    assert "'=SUM(1+1)" in graded.rows
    assert "Zoë Müller-Núñez" in graded.pages["Zoë Müller-Núñez"]
    assert "&lt;script&gt;" in graded.pages["<b>Bea<b>"]
    assert not any("<script>" in page or "<b>Bea" in page for page in graded.pages.values())


def test_no_feedback_quotes_a_hidden_test(graded):
    for secret in ("HIDDEN", "0.01, 0.04, 0.16", "np.allclose"):
        assert not any(secret in page for page in graded.pages.values())


def test_the_export_is_left_as_it_was(graded):
    before, after = graded.exports
    assert after == before
