"""Every assignment, graded as a teacher would."""

import re
import runpy
from types import SimpleNamespace

import pytest
from classwork import MASTERS, OLD_MASTERS, SameProcess, as_bytes, edited, solved

from rlcourse_teaching import cells, marking
from rlcourse_teaching.batch import grade
from rlcourse_teaching.release import Master


@pytest.mark.parametrize("path", sorted(MASTERS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_right_answers_earn_every_mark_and_mistakes_only_lose_theirs(path, tmp_path, monkeypatch):
    master = Master(path)
    answers = SimpleNamespace(**runpy.run_path(MASTERS.parent / "answers" / f"{path.stem}.py"))
    points = {n: cells.points_of(c) for n, c in master.questions.items() if cells.is_test(c)}
    coded = {cells.name_of(c) for c in master.cells if cells.is_answer(c) and c.cell_type == "code"}
    assert answers.OTHER.keys() == coded - {"student"}
    assert {lost for mistake in answers.MISTAKES for lost in mistake[3:]} == points.keys()
    students = {
        "master": (master.cells, set()),
        "blank": (master.released, set(points)),
        "other": (solved(master, **answers.OTHER), set()),
    }
    for number, (name, old, new, *lost) in enumerate(answers.MISTAKES):
        students[f"mistake{number}"] = edited(solved(master), name, old, new), set(lost)
    (tmp_path / "in").mkdir()
    for student, (notebook, _) in students.items():
        (tmp_path / "in" / f"{student}.ipynb").write_bytes(as_bytes(notebook))

    folders = tmp_path / "in", tmp_path / "out"
    grade(path, *folders, students=["other"])  # in a real kernel, under the usual limits
    monkeypatch.setattr(marking, "Kernel", SameProcess)
    rows = grade(path, *folders, workers=1)

    assert {row["id"]: {name: float(row[name]) for name in points} for row in rows} == {
        student: {name: 0 if name in lost else worth for name, worth in points.items()}
        for student, (_, lost) in students.items()
    }
    notes = {note for row in rows if row["id"] != "master" for note in row["notes"].split("; ")}
    assert all(
        re.match("$|the experiment|like the published|.* is the same as|.*written is blank", note)
        for note in notes
    ), notes


@pytest.mark.parametrize("path", sorted(OLD_MASTERS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_copy_from_an_earlier_release_is_graded_by_its_own_master(path, tmp_path, monkeypatch):
    master = Master(path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/ada.ipynb").write_bytes(as_bytes(solved(master)))
    monkeypatch.setattr(marking, "Kernel", SameProcess)
    upgraded = tmp_path / path.name  # as the changelog says
    old, new = b'config = {\\"lstm_size', b'config = {\\"num_envs\\": 1, \\"lstm_size'
    upgraded.write_bytes(path.read_bytes().replace(old, new))
    (row,) = grade(upgraded, tmp_path / "in", tmp_path / "out")
    assert (float(row["total"]), row["status"]) == (master.out_of - 4, "to mark")
    (row,) = grade(MASTERS / path.name, tmp_path / "in", tmp_path / "new")
    assert re.search("another version of the master|not the assignment", row["status"])
