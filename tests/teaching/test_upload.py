"""upload/ against the rules of Canvas's and Moodle's importers, and lateness."""

import csv
import html
import io
import re
import zipfile
from pathlib import Path

import nbformat
import pytest
from classwork import (
    as_bytes,
    canvas_export,
    edited,
    grade_export,
    moodle_export,
    solved,
    totals,
    zipped,
)
from nbconvert.filters import markdown2html_mistune
from nbgrader.api import Gradebook

import rlcourse as rl

pytestmark = pytest.mark.usefixtures("without_kernels")
CANVAS = canvas_export(("Roe, Ada", 1815), ("=Li, Bo", 1816), ("Lee, Eve", 1819), ("Wu, Cy", 1820))


def table(text=None):
    text = text or Path("out/upload/marks.csv").read_text(encoding="utf-8")
    return list(csv.reader(io.StringIO(text.lstrip("\ufeff"))))


def marks():
    """Return the uploaded marks by the site's id."""
    heading, *rows = table()
    id_, mark = (1, 3) if heading[0] == "Student" else (0, 2)
    return {row[id_].split()[-1]: row[mark] for row in rows if row[id_]}


def by_hand(question, student, **fields):
    with Gradebook("sqlite:///out/gradebook.db") as book:  # as the formgrader does
        grade = book.find_grade(question, "tiny", "tiny", student)
        for name, value in (fields | {"needs_manual_grade": False}).items():
            setattr(grade, name, value)
        book.db.commit()


def pages():
    with zipfile.ZipFile("out/upload/feedback.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_canvas_gets_only_the_finished_marks_and_feedback_that_it_can_place(work):
    files = {"roeada_1815_2901_1_a1.ipynb": work(9), "libo_1816_2902_a1.ipynb": "{"}
    grade_export(files | {"leeeve_LATE_1819_2903_a1.ipynb": work(0)}, CANVAS)
    # Any other column or row would put the export's old value back.
    assert table() == [
        ["Student", "ID", "Section", "A1: Count (71)"],
        ["Points Possible", "", "", "15.00"],
        ["Roe, Ada", "1815", "RL", "9"],
        ["Lee, Eve", "1819", "RL", "0"],
    ]
    placed = {tuple(filter(str.isdigit, name.split("_")))[:2]: p for name, p in pages().items()}
    assert placed.keys() == {("1815", "2901"), ("1819", "2903")}
    assert b"Roe, Ada" in placed["1815", "2901"]


def test_a_gradebook_in_any_order_and_encoding_gets_the_same_upload(work):
    grade_export(files := {"roeada_1815_1_a.ipynb": work(9)}, CANVAS)
    expected, (heading, *rows) = table(), table(CANVAS)
    rows = [heading, *reversed(rows), ["Total", *[""] * 4, "12.00", "", "240.00"]]
    Path("roster.csv").write_text("\n".join("\t".join(row[::-1]) for row in rows), "utf-16")
    assert (len(grade_export(files)), table()) == (4, expected)


def test_canvas_gets_feedback_of_the_type_of_the_graded_file(work, capsys):
    files = {"roeada_1815_11_a.ipynb": work(9), "roeada_1815_12_report.pdf": "%PDF"}
    files |= {"leeeve_1819_13_a.ZIP": (packed := zipped({"a.ipynb": work(3)}))}
    grade_export(files | {"wucy_1820_14_a.zip": packed, "wucy_1820_15_b.pdf": "%PDF"}, CANVAS)
    assert [*pages()] == ["roeada_1815_11_feedback.ipynb", "leeeve_1819_13_feedback.zip"]
    notebook, archive = pages().values()
    nbformat.validate(nbformat.reads(notebook.decode(), 4))
    with zipfile.ZipFile(io.BytesIO(archive)) as inner:
        assert inner.read("feedback.html") == Path("out/feedback/1819.html").read_bytes()
    assert "no page for Wu, Cy" in capsys.readouterr().out


def test_a_feedback_notebook_shows_what_the_page_does_and_text_stays_text(master):
    text = "So\n\n# Big\n\n![x](a.png)\r\r*so* $x$ `y` \\(z\\) @@0@@"
    code = "return x * x  # </pre><script>alert(1)</script>"
    notebook = edited(solved(master, double=code), "q2", "The model answer.", text)
    files = {"roeada_1815_1_a.ipynb": as_bytes(notebook)}
    grade_export(files, CANVAS, master.path, column="Quiz")
    by_hand("q2", "1815", manual_score=1)
    grade_export(files, master=master.path)
    (cell,) = nbformat.reads(pages()["roeada_1815_1_feedback.ipynb"].decode(), 4).cells
    shown = markdown2html_mistune(cell.source).strip()
    page = Path("out/feedback/1815.html").read_bytes().decode()
    assert html.unescape(shown) in html.unescape(page)
    assert all(part in html.unescape(shown) for part in (text, code, "1 of 5", "a larger number"))
    for unwanted in ("<script", "<img", "<em>", "$", "4321", "x + x", "model answer"):
        assert unwanted not in shown + cell.source


def test_a_number_in_a_groups_name_is_not_taken_for_a_user(work):
    Path("groups.csv").write_text("id,group\n1815,Mon_1\n1816,Mon_1")
    grade_export({"mon_1_1816_2901_a1.ipynb": work(9)}, CANVAS, groups=Path("groups.csv"))
    assert marks() == {"1815": "9", "1816": "9"}
    assert [*pages()] == ["mon1_1816_2901_feedback.ipynb"]


def test_marks_are_scaled_and_use_the_sites_decimal_sign(work, capsys):
    roster = "Student;ID;Section;a1_count (71)\nPoints Possible;;;10,00\nRoe, Ada;1815.0;RL;\n"
    grade_export({"roeada_1815_1_a.ipynb": work(10)}, roster)
    assert marks() == {"1815": "6,67"}
    assert "scaled" in capsys.readouterr().out


def test_an_excused_student_gets_no_row(work):
    grade_export({"roeada_1815_1_a.ipynb": work(10)}, CANVAS.replace("3.00,,", "3.00,EX,"))
    assert marks() == {}


HOMEWORK = CANVAS.replace("A1: Count", "Homework 1")


def test_a_column_that_is_not_certain_is_asked_for(work, capsys):
    grade_export(files := {"roeada_1815_1_a.ipynb": work(9)}, CANVAS)
    assert totals(grade_export(files, HOMEWORK))["Roe, Ada"] == "9"
    assert re.search("--column.*Quiz.*Homework 1", capsys.readouterr().out)
    assert not [*Path("out/upload").iterdir()]


def test_a_column_that_does_not_exist_is_refused(work):
    with pytest.raises(rl.UsageError, match="Homework 2"):
        grade_export({"roeada_1815_1_a.ipynb": work(9)}, HOMEWORK, column="Homework 2")


@pytest.mark.parametrize("column", ["homework 1", "Homework 1 (71)"])
def test_the_teacher_can_name_the_column(column, work):
    grade_export({"roeada_1815_1_a.ipynb": work(9)}, HOMEWORK, column=column)
    assert (table()[0][3], marks()) == ("Homework 1 (71)", {"1815": "9"})


@pytest.mark.parametrize("ending", ["", "_"])
def test_moodle_gets_only_the_finished_marks_and_a_folder_for_each_participant(ending, work):
    roster = moodle_export(("Ada Roe", 7), ("Cy_Wu", 9), ("Di Ng", 10)).replace("15.00", "100.00")
    folder = f"assignsubmission_file{ending}"
    grade_export({f"Ada Roe_7_{folder}/a.ipynb": work(15), "Cy Wu.ipynb": work(3)}, roster)
    assert table() == [
        ["Identifier", "Full name", "Grade", "Last modified (grade)"],
        ["Participant 7", "Ada Roe", "100", "-"],
        ["Participant 9", "Cy_Wu", "20", "-"],
    ]
    folders = f"Ada Roe_7_{folder}", "Cy Wu_9_assignsubmission_file_"
    assert [*pages()] == [f"{each}/feedback.html" for each in folders]


def test_moodle_takes_the_number_of_group_work_for_a_groups(work, capsys):
    students = ("Ada", 7, "Team_A"), ("Bo", 8, "Team_A"), ("Cy", 9, "B"), ("Di", 6, "Default group")
    folder = "Team A_9_assignsubmission_file"
    files = {f"{folder}/a.ipynb": work(3), "Cy.ipynb": work(4)}
    grade_export(
        files | {"Default group_assignsubmission_file/a.ipynb": work(5)}, moodle_export(*students)
    )
    assert [*marks().values()] == ["3", "3", "4", "5"]
    assert [*pages()] == [f"{folder}/feedback.html"]
    assert re.findall(r"no page for (\w+)", capsys.readouterr().out) == ["Cy", "Di"]


def test_a_mark_that_the_import_would_change_is_named(work, capsys):
    roster = CANVAS.replace("3.00,,", "3.00,15.00,")
    grade_export({"roeada_1815_1_a.ipynb": work(8), "wucy_1820_2_a.ipynb": work(15)}, roster)
    (change,) = [line for line in capsys.readouterr().out.splitlines() if "Importing" in line]
    assert re.search(r"Roe, Ada.* 15\b.* 8\b", change)


@pytest.mark.parametrize(
    ("roster", "message"),
    [
        (CANVAS.replace("A1: Count", "Count quiz for A1"), "no column for a1_count"),
        (re.sub(" +Points.*\n", "", CANVAS), "no row 'Points Possible'"),
        (CANVAS.replace("15.00", "15.000"), "'15.000'"),
        (CANVAS.replace("Section", "Class"), "with 'Student', 'ID', 'Section'"),
        ("id,name\n1815,Ada Roe", "--roster"),
        (moodle_export(("Ada Roe", 7)).replace("Maximum", "Top"), "no column 'Maximum Grade'"),
    ],
)
def test_a_table_that_would_take_marks_wrongly_gets_none_and_says_why(
    roster, message, work, capsys
):
    grade_export({"roeada_1815_1_a.ipynb": work(8)}, roster)
    assert message in capsys.readouterr().out
    assert not Path("out/upload/marks.csv").exists()


def dated(day):
    return zipfile.ZipInfo("Ada_7_assignsubmission_file/a.ipynb", (2026, 1, day, 0, 0, 0))


@pytest.fixture
def later_worksheet(work):
    """Grade Ada's upload, and return a worksheet that shows a later one."""
    grade_export({dated(1): work(3)}, roster := moodle_export(("Ada", 7)))
    return roster.replace("1 May", "8 May")


def test_a_worksheet_that_shows_a_later_upload_holds_the_mark_back(later_worksheet, work):
    (row,) = grade_export({dated(1): work(3)}, later_worksheet)
    assert "held back" in row["status"]
    assert (marks(), pages()) == ({}, {})


@pytest.mark.parametrize(("day", "mark", "students"), [(1, 3, ["Ada"]), (2, 5, []), (2, 3, [])])
def test_naming_the_student_or_a_new_download_releases_the_mark(
    day, mark, students, later_worksheet, work
):
    grade_export({dated(day): work(mark)}, later_worksheet, students=students)
    assert marks() == {"7": str(mark)}


def test_a_draft_in_moodle_is_pointed_out(work):
    (row,) = grade_export({dated(1): work(3)}, moodle_export(("Ada", 7, "", "Draft (not sent)")))
    assert "Draft" in row["status"]


@pytest.fixture
def given_to_cy(work):
    """Grade Ada's upload, and give it to Cy in matches.csv."""
    grade_export(files := {"roeada_1815_1_a.ipynb": work(8)}, CANVAS)
    Path("out/matches.csv").write_text("submission,student\n1815,1820")
    return files


def test_a_match_that_contradicts_the_files_name_is_pointed_out(given_to_cy, capsys):
    grade_export(given_to_cy, CANVAS)
    assert re.search("Wu, Cy.*Check.*Roe, Ada", capsys.readouterr().out)


def test_a_withdrawn_mark_that_is_still_on_the_site_is_named(given_to_cy, capsys):
    grade_export(given_to_cy, CANVAS)
    Path("out/matches.csv").unlink()
    grade_export(given_to_cy, Path("out/upload/marks.csv").read_text(encoding="utf-8"))
    assert re.search("Wu, Cy.* 8 .*earlier", capsys.readouterr().out)


@pytest.mark.parametrize("again", [1, 3])
def test_a_changed_answer_waits_until_it_is_marked_again(again, master):
    def uploaded(notebook, **options):
        files = {"Ada_7_assignsubmission_file/a.ipynb": as_bytes(notebook)}
        (row,) = grade_export(files, moodle_export(("Ada", 7)), master.path, **options)
        return marks().get("7", ""), row["status"]

    uploaded(solved(master))
    by_hand("q2", "7", manual_score=3)
    assert uploaded(solved(master)) == ("15", "complete")
    changed = edited(solved(master), "q2", "model", "new")
    for options in ({}, {"students": ["Ada"]}):
        cell, status = uploaded(changed, **options)
        assert (cell, "held back" in status) == ("", True)
    by_hand("q2", "7", manual_score=again)
    assert uploaded(changed) == (str(3 * (2 + again)), "complete")


def test_a_mark_that_cannot_be_meant_is_held_back(master):
    files = {"roeada_1815_1_a.ipynb": as_bytes(solved(master))}
    grade_export(files, CANVAS.replace("A1: Count", "Tiny"), master.path)
    for score, extra, uploaded, status in [
        (40, None, {}, "held back.* 40 "),
        (-1, None, {}, "held back.* -1 "),
        (3, 40, {}, "held back.* 40 .*extra credit"),
        (1, -2, {}, "held back.* -2 .*extra credit"),
        (3, 1, {"1815": "18"}, "complete"),
    ]:
        by_hand("q2", "1815", manual_score=score, extra_credit=extra)
        rows = {row["id"]: row for row in grade_export(files, master=master.path)}
        assert re.search(status, rows["1815"]["status"])
        assert (marks(), len(pages())) == (uploaded, len(uploaded))
        assert ("not final" in Path("out/feedback/1815.html").read_text()) == (not uploaded)


def test_work_with_an_unmarked_answer_stays_out(master):
    files = {"Ada Roe_7_assignsubmission_file/a.ipynb": as_bytes(solved(master))}
    grade_export(files, moodle_export(("Ada Roe", 7)), master.path)
    assert (marks(), pages()) == ({}, {})


@pytest.fixture
def late_export(work):
    """Return the files and the worksheet of four students with 10 marks, three of them late."""
    late = "Submitted for grading - {} late".format
    students = [("Ada", 1, "", late("2 days 1 hour")), ("Bo", 2, "", late("3 mins 1 sec"))]
    students += [("Cy", 3, "", late("1 year")), ("Di", 4, "", "Submitted for grading")]
    files = {f"{name}_{id_}_assignsubmission_file/a.ipynb": work(10) for name, id_, *_ in students}
    return files, moodle_export(*students)


def test_lateness_is_shown_but_costs_nothing_by_default(late_export):
    rows = grade_export(*late_export)
    expected = ["2 days 1 hour late", "3 mins 1 sec late", "1 year late", ""]
    assert [row["late"] for row in rows] == expected
    assert {row["total"] for row in rows} == {"10"}


def test_a_penalty_is_taken_for_each_day_begun_down_to_zero(late_export):
    rows = grade_export(*late_export, late_penalty=10)
    assert [row["total"] for row in rows] == ["5.5", "8.5", "0", "10"]


def test_an_extension_lowers_the_penalty_in_the_table_the_upload_and_the_feedback(late_export):
    Path("days.csv").write_text("Student;Days\nada;1,5\n2;1\n")
    rows = grade_export(*late_export, late_penalty=10, extensions=Path("days.csv"))
    assert [*marks().values()] == [row["total"] for row in rows] == ["8.5", "10", "0", "10"]
    assert re.search(r"extension.*1\.5 days.*1\.5 ", Path("out/feedback/1.html").read_text())


def test_canvas_says_only_late_which_counts_as_a_day(work):
    files = {"leeeve_1819_1_a.ipynb": work(1), "leeeve_LATE_1819_2_a.ipynb": work(10)}
    (row,) = grade_export(files, late_penalty=20)
    assert (row["penalty"], row["total"]) == ("3", "7")


def test_the_teachers_days_late_replace_the_exports(work):
    Path("days.csv").write_text("student,late\n1819,2\n1815,0.5")
    files = {"leeeve_LATE_1819_2_a.ipynb": work(10), "Ada Roe.ipynb": work(10)}
    rows = grade_export(files, CANVAS, late_penalty=20, extensions=Path("days.csv"))
    assert {row["id"]: row["total"] for row in rows if row["late"]} == {"1819": "4", "1815": "7"}


def test_a_penalty_that_finds_no_lateness_says_so(work, capsys):
    files = {"Ada Roe_7_assignsubmission_file/a.ipynb": work(10)}
    grade_export(files, "id,name\n1,Ada Roe", late_penalty=10)
    assert "Nobody" in capsys.readouterr().out
