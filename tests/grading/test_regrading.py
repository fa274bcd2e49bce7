import shutil
from pathlib import Path

import pytest
from classwork import as_bytes, edited, solved, tiny_master
from nbgrader.api import Gradebook

import rlcourse as rl
from rlcourse.grading import batch, cells
from rlcourse.grading.kernel import Limits
from rlcourse.grading.marking import check
from rlcourse.grading.release import Master


@pytest.fixture
def master(tmp_path):
    (tmp_path / "in").mkdir()
    return Master(tiny_master(tmp_path))


def hand_in(name, notebook):
    Path("in", f"{name}.ipynb").write_bytes(as_bytes(notebook))


def grade(**options):
    rows = batch.grade(Path("tiny.ipynb"), Path("in"), Path("out"), **options)
    return {row["id"]: row for row in rows}


def test_marks_that_were_given_survive_a_regrade(master, monkeypatch):
    hand_in("ada", solved(master, double="return x * x"))
    hand_in("bo", solved(master))
    assert [grade()["ada"][column] for column in ("q1", "q2", "total")] == ["0", "unmarked", "0"]
    page = Path("out/feedback/ada.html").read_text()
    assert ("try a larger number" in page, "4321" in page) == (True, False)

    with Gradebook("sqlite:///out/gradebook.db") as book:  # as the formgrader does
        book.find_grade("q2", "tiny", "tiny", "ada").manual_score = 2.5
        book.find_comment("q2", "tiny", "tiny", "ada").manual_comment = "Good <i>point"
        book.db.commit()
    with monkeypatch.context() as patch:
        patch.setattr(batch, "mark", None)  # nothing has changed, so nothing may run
        assert [grade()["ada"][column] for column in ("total", "status")] == ["2.5", "complete"]
    assert "Good &lt;i&gt;point" in Path("out/feedback/ada.html").read_text()

    hand_in("ada", edited(solved(master), "q2", "model", "new"))
    hand_in("bo", master.released)
    rows = grade(students=["Ada"])
    assert (rows["ada"]["total"], rows["bo"]["total"]) == ("4.5", "2")
    assert "changed since it was marked" in rows["ada"]["notes"]

    Path("in/bo.ipynb").write_text("{")
    Path("in/ada.ipynb").unlink()
    rows = grade()
    assert (rows["ada"]["total"], rows["bo"]["total"]) == ("4.5", "2")
    assert "a later upload is unreadable" in rows["bo"]["status"]


def test_an_error_in_a_hidden_test_does_not_quote_it(master):
    hand_in("ada", solved(master, double="return {2: 4}[x]"))
    grade()
    page = Path("out/feedback/ada.html").read_text()
    assert ("KeyError" in page, "4321" in page) == (True, False)


def test_a_master_that_fails_its_own_tests_grades_nobody(master):
    hand_in("ada", solved(master))
    master.path.write_bytes(as_bytes(edited(cells.read(master.path), "q1", "8642", "1")))
    with pytest.raises(rl.UsageError, match="master itself fails q1"):
        grade()


def test_wrong_calls(master):
    hand_in("ada", solved(master))
    with pytest.raises(rl.UsageError, match="Did you mean 'ada'"):
        grade(students=["adaa"])
    for source, out, message in (
        ("in", "in/x", "among"),
        ("in", ".", "in use"),
        ("no", "x", "zip"),
    ):
        with pytest.raises(rl.UsageError, match=message):
            batch.grade(master.path, Path(source), Path(out))


def test_a_stored_grading_folder_opens_with_its_marks(master):
    stored = Path(__file__).parents[1] / "stored_marks" / "format-1"
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    assert [grade()["ada"][column] for column in ("q1", "q2")] == ["2", "1.5"]


def test_students_can_check_their_work(master, capsys):
    hand_in("ada", solved(master, double="return 5"))
    assert not check(Path("in/ada.ipynb"), Limits())
    assert "✗ q1: A visible test failed" in capsys.readouterr().out
    hand_in("ada", solved(master))
    assert check(Path("in/ada.ipynb"), Limits())
