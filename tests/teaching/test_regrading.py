"""Grading again keeps the teacher's work, and stored marks folders open."""

import shutil
from pathlib import Path

import pytest
from classwork import as_bytes, edited, solved
from nbformat.v4 import new_code_cell
from nbgrader.api import Gradebook
from nbgrader.apps.api import NbGraderAPI
from traitlets.config import PyFileConfigLoader

import rlcourse as rl
from rlcourse_teaching import attempt, batch, cells
from rlcourse_teaching.kernel import Limits
from rlcourse_teaching.marking import check

STORED = Path(__file__).parents[1] / "stored_marks" / "format-1"


def hand_in(name, notebook):
    Path("in", f"{name}.ipynb").write_bytes(as_bytes(notebook))


def grade(**options):
    rows = batch.grade(Path("tiny.ipynb"), Path("in"), Path("out"), **options)
    return {row["id"]: row for row in rows}


@pytest.fixture
def marked(master, without_kernels):
    """Grade Ada, whose code is wrong, and Bo. Then mark Ada's answer as the formgrader would."""
    hand_in("ada", solved(master, double="return x * x"))
    hand_in("bo", solved(master))
    grade()
    with Gradebook("sqlite:///out/gradebook.db") as book:
        book.find_grade("q2", "tiny", "tiny", "ada").manual_score = 2.5
        book.find_comment("q2", "tiny", "tiny", "ada").manual_comment = "Good <i>point"
        book.db.commit()


def test_a_mark_given_by_hand_completes_the_row(marked):
    rows = grade()
    assert (rows["ada"]["total"], rows["ada"]["status"]) == ("2.5", "complete")
    assert (rows["bo"]["q2"], rows["bo"]["status"]) == ("unmarked", "to mark")


def test_a_comment_reaches_the_feedback_as_text(marked):
    grade()
    assert "Good &lt;i&gt;point" in Path("out/feedback/ada.html").read_text()


def test_an_unchanged_submission_is_not_run_again(marked, monkeypatch):
    monkeypatch.setattr(attempt, "mark", None)
    assert grade()["bo"]["total"] == "2"


def test_a_mark_given_by_hand_survives_a_new_upload_but_is_held_back(marked, master):
    hand_in("ada", edited(solved(master), "q2", "model", "new"))
    row = grade()["ada"]
    assert row["total"] == "4.5"
    assert "held back" in row["status"]


def test_naming_a_student_grades_nobody_else(marked, master):
    hand_in("ada", solved(master))
    hand_in("bo", master.released)
    rows = grade(students=["Ada"])
    assert (rows["ada"]["q1"], rows["bo"]["q1"]) == ("2", "2")


def test_an_unreadable_second_upload_leaves_the_first_ones_marks(marked):
    Path("in/bo.ipynb").write_text("{")
    row = grade()["bo"]
    assert row["total"] == "2"
    assert "unreadable" in row["status"]


def test_a_student_who_is_not_in_this_batch_keeps_their_marks(marked):
    Path("in/ada.ipynb").unlink()
    assert grade()["ada"]["total"] == "2.5"


def test_a_hidden_test_shows_its_hint_but_not_its_case(marked):
    page = Path("out/feedback/ada.html").read_text()
    assert "try a larger number" in page
    assert "4321" not in page


def test_an_error_in_a_hidden_test_does_not_quote_it(master):
    hand_in("ada", solved(master, double="return {2: 4}[x]"))
    grade()
    page = Path("out/feedback/ada.html").read_text()
    assert ("KeyError" in page, "4321" in page) == (True, False)


def test_a_master_that_fails_its_own_tests_grades_nobody(master, without_kernels):
    hand_in("ada", solved(master))
    master.path.write_bytes(as_bytes(edited(cells.read(master.path), "q1", "8642", "1")))
    with pytest.raises(rl.UsageError, match=r"master.*q1"):
        grade()


def test_an_unknown_student_gets_a_suggestion(master, without_kernels):
    hand_in("ada", solved(master))
    with pytest.raises(rl.UsageError, match="'ada'"):
        grade(students=["adaa"])


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [("in", "in/x", "among"), ("in", ".", "in use"), ("no", "x", "zip")],
)
def test_a_wrong_folder_is_refused(source, out, message, master, without_kernels):
    hand_in("ada", solved(master))
    with pytest.raises(rl.UsageError, match=message):
        batch.grade(master.path, Path(source), Path(out))


def test_a_stored_grading_folder_opens_with_its_marks(master):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    assert [grade()["ada"][column] for column in ("q1", "q2")] == ["2", "1.5"]


@pytest.mark.parametrize("stored", [False, True])
def test_the_formgraders_buttons_run_nothing_and_publish_no_hidden_test(
    stored, master, without_kernels
):
    if stored:
        shutil.copytree(STORED, ".", dirs_exist_ok=True)
    else:
        hand_in("ada", solved(master))
    grade()
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    api = NbGraderAPI(config=PyFileConfigLoader("nbgrader_config.py", "out").load_config())
    for outcome in (
        api.autograde("tiny", "ada"),
        api.generate_feedback("tiny"),
        api.generate_assignment("tiny"),
    ):
        assert "run rlcourse grade" in outcome["error"]
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(("body", "sign"), [("return 5", "✗"), ("return 2 * x", "✓")])
def test_students_can_check_their_work(body, sign, master, without_kernels, capsys):
    hand_in("ada", solved(master, double=body))
    assert check(Path("in/ada.ipynb"), Limits(isolated=False)) == (sign == "✓")
    assert f"{sign} q1" in capsys.readouterr().out


def test_what_a_student_did_round_the_answers_counts_as_it_did_for_them(master):
    notebook = solved(master)
    variant = solved(master, double="return 0")[1]
    notebook.insert(1, new_code_cell("%pip install ./no-such-package\nprint('fine')"))
    hand_in("ada", [*notebook, variant])  # an answer cell, pasted at the end to try something
    assert grade()["ada"]["q1"] == "2"
    graded = cells.read(Path("out/autograded/ada/tiny/tiny.ipynb"))
    assert "".join(graded[1].outputs[0].text) == "fine\n"


def test_an_edited_table_is_kept(master, without_kernels):
    hand_in("ada", solved(master))
    grade()
    Path("out/grades.csv").write_text("my marks")
    grade(), grade()
    assert [path.read_text() for path in Path("out").glob("grades-edited-*")] == ["my marks"]


def test_a_sites_ids_are_not_mistaken_for_the_rosters(master, without_kernels):
    Path("roster.csv").write_text("id,name\n17,Ada Roe\n18,Bo Li")
    hand_in("libo_17_1_tiny", solved(master, double="return 0"))
    hand_in("roeada_99_2_tiny", solved(master))
    rows = grade(roster=Path("roster.csv"))
    assert {id_: row["q1"] for id_, row in rows.items()} == {"17": "2", "18": "0"}
    hand_in("cy_17_03_14", solved(master))
    rows = grade(roster=Path("roster.csv"))
    assert {id_: row["q1"] for id_, row in rows.items()} == {"17": "2", "18": "0", "17 cy": "2"}
