"""upload/ against the rules of Canvas's and Moodle's importers, and lateness."""

import csv
import io
import re
import zipfile
from pathlib import Path

import pytest
from classwork import (
    as_bytes,
    canvas_export,
    counting_master,
    edited,
    grade_export,
    moodle_export,
    solved,
    totals,
)
from nbgrader.api import Gradebook

import rlcourse as rl

pytestmark = pytest.mark.usefixtures("without_kernels")
CANVAS = canvas_export(("Roe, Ada", 1815), ("=Li, Bo", 1816), ("Lee, Eve", 1819), ("Wu, Cy", 1820))


@pytest.fixture
def work(tmp_path):
    return counting_master(tmp_path)


def table(text=None, delimiter=","):
    text = text or Path("out/upload/marks.csv").read_text(encoding="utf-8")
    return list(csv.reader(io.StringIO(text.lstrip("\ufeff")), delimiter=delimiter))


def pages():
    with zipfile.ZipFile("out/upload/feedback.zip") as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_canvas_gets_its_own_table_back_and_feedback_that_it_can_place(work):
    files = {"roeada_1815_2901_1_a1.ipynb": work(9), "libo_1816_2902_a1.ipynb": "{"}
    grade_export(files | {"leeeve_LATE_1819_2903_a1.ipynb": work(0)}, CANVAS)
    expected = table(CANVAS)
    expected[3][6], expected[5][6] = "9", "0"
    assert table() == expected
    # The importer's rules: these headings, over three columns, and an id after each title.
    assert (expected[0][:2], expected[0][4]) == (["Student", "ID"], "Section")
    assert re.fullmatch(r".* \(\d+\)", expected[0][6])
    placed = {tuple(filter(str.isdigit, name.split("_")))[:2]: p for name, p in pages().items()}
    assert placed.keys() == {("1815", "2901"), ("1819", "2903")}
    assert "Roe, Ada" in placed["1815", "2901"]


def test_a_number_in_a_groups_name_is_not_taken_for_a_user(work):
    Path("groups.csv").write_text("id,group\n1815,Mon_1\n1816,Mon_1")
    grade_export({"mon_1_1816_2901_a1.ipynb": work(9)}, CANVAS, groups_path=Path("groups.csv"))
    assert [row[6] for row in table()[3:]] == ["9", "9", "", ""]
    assert [*pages()] == ["mon1_1816_2901_feedback.html"]


def test_a_table_that_a_spreadsheet_saved_and_an_excused_student(work, capsys):
    roster = "Student;ID;Section;a1_count (71)\nPoints Possible;;;10,00\n"
    roster += "Roe, Ada;1815.0;RL;\nLi, Bo;1816.0;RL;EX\n"
    grade_export({"roeada_1815_1_a.ipynb": work(10), "libo_1816_2_a.ipynb": work(3)}, roster)
    assert [row[1::2] for row in table(delimiter=";")[2:]] == [["1815", "6,67"], ["1816", "EX"]]
    assert "scaled from 15 to 10" in capsys.readouterr().out


def test_a_column_that_is_not_certain_is_asked_for(work, capsys):
    files, roster = {"roeada_1815_1_a.ipynb": work(9)}, CANVAS.replace("A1: Count", "Homework 1")
    grade_export(files, CANVAS)
    assert totals(grade_export(files, roster))["Roe, Ada"] == "9"
    assert "--column with one of: 'Quiz (70)', 'Homework 1 (71)'" in capsys.readouterr().out
    assert not [*Path("out/upload").iterdir()]
    with pytest.raises(rl.UsageError, match="no column for Homework 2"):
        grade_export(files, roster, column="Homework 2")
    for column in ("homework 1", "Homework 1 (71)"):
        grade_export(files, roster, column=column)
        assert table()[3][5:7] == ["3.00", "9"]


@pytest.mark.parametrize("ending", ["", "_"])
def test_moodle_gets_its_worksheet_back_and_a_folder_for_each_participant(ending, work):
    roster = moodle_export(("Ada Roe", 7), ("Cy_Wu", 9), ("Di Ng", 10)).replace("15.00", "100.00")
    folder = f"assignsubmission_file{ending}"
    grade_export({f"Ada Roe_7_{folder}/a.ipynb": work(15), "Cy Wu.ipynb": work(3)}, roster)
    expected = table(roster)
    for row, mark in zip(expected[1:], ("100", "20", ""), strict=True):
        row[4] = mark
    assert table() == expected
    assert {"Identifier", "Grade", "Last modified (grade)"} <= {*expected[0]}
    folders = f"Ada Roe_7_{folder}", "Cy Wu_9_assignsubmission_file_"
    assert [*pages()] == [f"{each}/feedback.html" for each in folders]


def test_moodle_takes_the_number_of_group_work_for_a_groups(work, capsys):
    students = ("Ada", 7, "Team_A"), ("Bo", 8, "Team_A"), ("Cy", 9, "B"), ("Di", 6, "Default group")
    folder = "Team A_9_assignsubmission_file"
    files = {f"{folder}/a.ipynb": work(3), "Cy.ipynb": work(4)}
    grade_export(
        files | {"Default group_assignsubmission_file/a.ipynb": work(5)}, moodle_export(*students)
    )
    assert [row[4] for row in table()[1:]] == ["3", "3", "4", "5"]
    assert [*pages()] == [f"{folder}/feedback.html"]
    assert re.findall(r"no page for (\w+)", capsys.readouterr().out) == ["Cy", "Di"]


def test_a_mark_that_the_import_would_change_is_named(work, capsys):
    roster = CANVAS.replace("3.00,,", "3.00,15.00,")
    grade_export({"roeada_1815_1_a.ipynb": work(8), "wucy_1820_2_a.ipynb": work(15)}, roster)
    changes = [line for line in capsys.readouterr().out.splitlines() if "Importing" in line]
    assert changes == ["Roe, Ada (1815) has 15.00 in Canvas. Importing makes that 8."]


@pytest.mark.parametrize(
    ("roster", "message"),
    [
        (CANVAS.replace("A1: Count", "Count quiz for A1"), "no column for a1_count"),
        (re.sub(r"(?s)( +Points.*?\n)(.*)", r"\2\1", CANVAS), "do not sort it"),
    ],
)
def test_a_table_that_would_take_marks_wrongly_gets_none(roster, message, work, capsys):
    grade_export({"roeada_1815_1_a.ipynb": work(8)}, roster)
    assert message in capsys.readouterr().out
    assert not Path("out/upload/marks.csv").exists()


def test_a_worksheet_that_knows_a_later_upload_holds_the_mark_back(work):
    def dated(day):
        return zipfile.ZipInfo("Ada_7_assignsubmission_file/a.ipynb", (2026, 1, day, 0, 0, 0))

    grade_export(
        {dated(1): work(3)}, roster := moodle_export(("Ada", 7, "", "Draft (not submitted)"))
    )
    (row,) = grade_export({dated(1): work(3)}, roster := roster.replace("1 May", "8 May"))
    assert re.search("download the submissions again.*Moodle says 'Draft'", row["status"])
    assert (table()[1][4], pages()) == ("", {})
    grade_export({dated(1): work(3)}, roster, students=["Ada"])
    assert table()[1][4] == "3"
    grade_export({dated(2): work(5)}, roster.replace("8 May", "9 May"))
    assert table()[1][4] == "5"
    grade_export({dated(3): work(5)}, roster.replace("8 May", "10 May"))  # the same file again
    assert table()[1][4] == "5"


def test_a_hand_match_is_read_back_and_a_withdrawn_mark_is_named(work, capsys):
    grade_export(files := {"roeada_1815_1_a.ipynb": work(8)}, CANVAS)
    Path("out/matches.csv").write_text("submission,student\n1815,1820")
    grade_export(files, CANVAS)
    warning = "to Wu, Cy (1820). Check that, as its name says Roe, Ada (1815)."
    assert warning in capsys.readouterr().out
    Path("out/matches.csv").unlink()
    grade_export(files, Path("out/upload/marks.csv").read_text(encoding="utf-8"))
    assert "Wu, Cy (1820) has 8 in Canvas from an earlier upload" in capsys.readouterr().out


@pytest.mark.parametrize("again", [1, 3])
def test_a_changed_answer_waits_until_it_is_marked_again(again, master):
    def mark(score):
        with Gradebook("sqlite:///out/gradebook.db") as book:  # as the formgrader does
            grade = book.find_grade("q2", "tiny", "tiny", "7")
            grade.manual_score, grade.needs_manual_grade = score, False
            book.db.commit()

    def uploaded(notebook, **options):
        files = {"Ada_7_assignsubmission_file/a.ipynb": as_bytes(notebook)}
        (row,) = grade_export(files, moodle_export(("Ada", 7)), master.path, **options)
        return table()[1][4], row["status"]

    uploaded(solved(master))
    mark(3)
    assert uploaded(solved(master)) == ("15", "complete")
    changed = edited(solved(master), "q2", "model", "new")
    for options in ({}, {"students": ["Ada"]}):
        cell, status = uploaded(changed, **options)
        assert (cell, status.endswith("mark it again")) == ("", True)
    mark(again)
    assert uploaded(changed) == (str(3 * (2 + again)), "complete")


def test_work_with_an_unmarked_answer_stays_blank(master):
    files = {"Ada Roe_7_assignsubmission_file/a.ipynb": as_bytes(solved(master))}
    grade_export(files, roster := moodle_export(("Ada Roe", 7)), master.path)
    assert (table(), pages()) == (table(roster), {})


def test_lateness_is_shown_and_costs_only_what_the_teacher_asks(work):
    late = "Submitted for grading - {} late".format
    students = [("Ada", 1, "", late("2 days 1 hour")), ("Bo", 2, "", late("3 mins 1 sec"))]
    students += [("Cy", 3, "", late("1 year")), ("Di", 4, "", "Submitted for grading")]
    files = {f"{name}_{id_}_assignsubmission_file/a.ipynb": work(10) for name, id_, *_ in students}
    rows = grade_export(files, roster := moodle_export(*students))
    assert [r["late"] for r in rows] == [
        "2 days 1 hour late",
        "3 mins 1 sec late",
        "1 year late",
        "",
    ]
    assert {row["total"] for row in rows} == {"10"}
    rows = grade_export(files, roster, late_penalty=10)
    assert [row["total"] for row in rows] == ["5.5", "8.5", "0", "10"]
    Path("days.csv").write_text("Student;Days\nada;1,5\n2;1\n")
    rows = grade_export(files, roster, late_penalty=10, extensions_path=Path("days.csv"))
    assert [row[4] for row in table()[1:]] == [r["total"] for r in rows] == ["8.5", "10", "0", "10"]
    assert (
        "extension of 1.5 days: 1.5 of the marks taken off"
        in Path("out/feedback/1.html").read_text()
    )


def test_canvas_says_only_late_which_counts_as_a_day(work):
    files = {"leeeve_1819_1_a.ipynb": work(1), "leeeve_LATE_1819_2_a.ipynb": work(10)}
    (row,) = grade_export(files, late_penalty=20)
    assert (row["late"], row["penalty"], row["total"]) == ("late", "3", "7")
    Path("days.csv").write_text("student,late\n1819,2\n1815,0.5")  # as the teacher knows it
    files["Ada Roe.ipynb"] = work(10)
    rows = grade_export(files, CANVAS, late_penalty=20, extensions_path=Path("days.csv"))
    assert {r["late"]: r["total"] for r in rows if r["late"]} == {
        "2 days late": "4",
        "1 day late": "7",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("student,days\n1815,soon", "Write a number"),
        ("student,days\n1815,1\nAda Roe,2", "twice"),
        ("student,days\nZed,1", "names 0 students"),
        ("student\n1815", "no column 'days'"),
    ],
)
def test_a_slip_in_the_extensions(text, message, work):
    Path("days.csv").write_text(text)
    with pytest.raises(rl.UsageError, match=message):
        grade_export({"a.ipynb": work(1)}, CANVAS, extensions_path=Path("days.csv"))
