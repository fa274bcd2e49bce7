"""What students, exports and disks do wrong."""

import errno
import os
import sqlite3
import zipfile
from pathlib import Path

import pytest
from classwork import (
    as_bytes,
    edited,
    grade_export,
    graded,
    solved,
    totals,
    zipped,
)
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from nbgrader.api import Gradebook
from sqlalchemy import Engine, event
from traitlets.config import PyFileConfigLoader

import rlcourse as rl
from rlcourse.classroom import own_seeds
from rlcourse_teaching import cells, submissions
from rlcourse_teaching.batch import grade
from rlcourse_teaching.release import Master

pytestmark = pytest.mark.usefixtures("without_kernels")
ESSAY = "Because each step then counts twice."


def test_a_written_answer_in_another_cell_is_found_or_flagged(master):
    blank, essay = edited(solved(master), "q2", "The model answer.", ""), new_markdown_cell(ESSAY)
    stripped = edited(solved(master), "q2", "The model answer.", ESSAY)
    for number, cell in enumerate(stripped):
        cell.metadata, cell.id = {}, f"new-{number}"
    notebooks = {"below": [*blank, essay], "instead": [*blank[:-1], essay], "stripped": stripped}
    rows = graded(master, **notebooks, top=[essay, *blank], code=[*blank, new_code_cell("# so")])
    for name in notebooks:
        assert "beside" in rows[name]["status"]
        assert f"<h3>q2</h3><pre>{ESSAY}" in Path(f"out/feedback/{name}.html").read_text()
        assert rows[name]["q1"] == "2"
    assert all("another cell" in rows[name]["status"] for name in ("top", "code"))


def with_answer(master, text):
    return edited(solved(master), "q2", "The model answer.", text)


@pytest.fixture
def with_experiment(master):
    experiment = new_code_cell("sweep()", metadata={"tags": ["experiment"]})
    master.path.write_bytes(as_bytes([*cells.read(master.path), experiment]))
    return Master(master.path)


def test_a_blank_written_answer_gets_a_note(master):
    assert "blank" in graded(master, ada=with_answer(master, ""))["ada"]["notes"]


def test_the_teacher_alone_is_told_of_the_same_written_answer(master):
    texts = {"ada": ESSAY, "bob": f" {ESSAY.upper()}\n", "cy": "No idea.", "di": "No idea."}
    rows = graded(master, **{name: with_answer(master, text) for name, text in texts.items()})
    assert "bob" in rows["ada"]["notes"]
    assert "ada" in rows["bob"]["notes"]
    assert rows["cy"]["notes"] == rows["di"]["notes"] == ""  # short answers can agree by chance
    assert "same" not in Path("out/feedback/bob.html").read_text()


def test_the_same_seeds_get_a_note(with_experiment, capsys):
    def seeded(student):
        notebook = solved(with_experiment)
        own_seeds(student, 5)
        notebook[-1].outputs = [new_output("stream", text=capsys.readouterr().out)]
        return notebook

    rows = graded(with_experiment, ada=seeded("ada"), bo=seeded("bo"), cy=seeded("Ada "))
    assert {name for name, row in rows.items() if "seed" in row["notes"]} == {"ada", "cy"}


def test_an_experiment_that_never_ran_gets_a_note(with_experiment):
    assert "never run" in graded(with_experiment, ada=solved(with_experiment))["ada"]["notes"]


def test_students_seeds_are_their_own():
    assert own_seeds(1815, 5) == own_seeds(" 1815", 5)
    assert len({seed for student in range(120) for seed in own_seeds(student, 5)}) == 600


@pytest.mark.parametrize("student", ["", None])
def test_seeds_need_a_student_id(student):
    with pytest.raises(rl.UsageError, match="student id"):
        own_seeds(student, 5)


@pytest.mark.parametrize("out", ["term 1?/a1", "RL%20course/a1", "[a] #1/é"])
def test_any_folder_takes_the_marks_and_the_formgrader_finds_them(out, work):
    for _ in range(2):
        assert totals(grade_export({"ada.ipynb": work(3)}, out=out)) == {"ada": "3"}
    config = PyFileConfigLoader("nbgrader_config.py", str(Path(out).resolve())).load_config()
    with Gradebook(config.CourseDirectory.db_url) as book:
        assert book.find_student("ada").score == 3
    assert {path.name for path in Path().iterdir()} == {
        "a1_count.ipynb",
        "export.zip",
        out.split("/")[0],
    }


@pytest.mark.parametrize("length", [None, 0, 50, 20_000])
def test_a_missing_or_damaged_gradebook_stops_grading_until_it_is_restored(length, work):
    grade_export(files := {"ada.ipynb": work(3)})
    whole = (path := Path("out/gradebook.db")).read_bytes()
    path.unlink() if length is None else path.write_bytes(whole[:length])
    with pytest.raises(rl.UsageError, match=r"gradebook\.db.*backup"):
        grade_export(files)
    path.write_bytes(whole)
    assert totals(grade_export(files)) == {"ada": "3"}


def test_the_hidden_files_that_macos_leaves_in_a_marks_folder_are_ignored(work):
    grade_export(files := {"ada.ipynb": work(3)})
    Path("out/results/._ada.json").write_bytes(b"\0\5\26\7")
    assert totals(grade_export(files)) == {"ada": "3"}


@pytest.mark.parametrize("where", ["gradebook", "files"])
def test_grading_stops_on_a_full_disk_and_goes_on_afterwards(where, work, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def no_new_pages(connection: sqlite3.Connection, _):
        connection.execute("pragma max_page_count = 1")

    grade_export({"ada.ipynb": work(3)})
    files = {f"student{number}.ipynb": work(1) for number in range(30)}
    with monkeypatch.context() as patch:
        if where == "files":
            patch.setattr(os, "fsync", no_room)
        event.listen(Engine, "connect", no_new_pages)
        try:
            with pytest.raises(rl.UsageError, match="disk's free space"):
                grade_export(files)
        finally:
            event.remove(Engine, "connect", no_new_pages)
    assert totals(grade_export(files)) == {"ada": "3"} | {name[:-6]: "1" for name in files}


@pytest.fixture
def exports(work):
    """Return an older and a newer export, each with one file from Canvas and one from Moodle."""

    def dated(day):
        return zipfile.ZipInfo("Bo Li_7_assignsubmission_file/a.ipynb", (2026, 1, day, 0, 0, 0))

    newer = {"roeada_17_902_a1.ipynb": work(9), dated(2): work(9)}
    older = {"roeada_17_901_a1.ipynb": work(1), dated(1): work(1)}
    return older, newer


def test_an_older_export_does_not_replace_a_newer(exports):
    older, newer = exports
    grade_export(newer)
    assert all(row["total"] == "9" and "older" in row["status"] for row in grade_export(older))
    assert all(row["status"] == "complete" for row in grade_export(newer))


def test_an_older_upload_can_be_forced_and_the_notebook_that_it_replaces_is_kept(exports):
    older, newer = exports
    grade_export(newer)
    rows = grade_export(older, students=["17"])
    assert totals(rows) == {"roeada": "1", "Bo Li": "9"}
    assert "replaces" in rows[1]["notes"]
    assert ["n = 9" in path.read_text() for path in Path("out/replaced").iterdir()] == [True]


def test_a_bad_zip_is_that_students_status_alone(work, monkeypatch):
    monkeypatch.setattr(submissions, "LARGEST_FILE", 10**5)
    monkeypatch.setattr(submissions, "LARGEST_SUBMISSION", 4 * 10**5)
    monkeypatch.setattr(submissions, "LARGEST_ZIP", 5 * 10**5)
    damaged = bytearray(zipped({"a.ipynb": work(3)}, zipfile.ZIP_LZMA))
    damaged[50:90] = bytes(range(200, 240))

    def padding(count):
        return zipped({f"{number}.ipynb": " " * 10**5 for number in range(count)})

    files = {"ada.zip": zipped({"a.ipynb": work(3)}, zipfile.ZIP_LZMA), "bo.zip": bytes(damaged)}
    files |= {"cy/1.zip": padding(3), "cy/2.zip": padding(3), "di.ipynb": " " * 10**6}
    rows = grade_export(files | {"ed.zip": padding(2), "flo.zip": padding(4)})
    causes = "complete", "damaged", "zips unpack", "larger than", "is empty", "zips unpack"
    assert [cause in row["status"] for cause, row in zip(causes, rows, strict=True)] == [True] * 6


def test_students_of_a_stored_folder_that_names_no_site_still_match(work):
    grade_export({"Bo Li_17_assignsubmission_file/a.ipynb": work(3)})
    path = Path("out/results/17.json")
    path.write_text(path.read_text().partition(',\n "origin"')[0] + "}")
    Path("in").mkdir()
    Path("in/17.ipynb").write_bytes(work(5))
    Path("roster.csv").write_text("id,name\n17,Ada Roe\n18,Bo Li")
    rows = grade(Path("a1_count.ipynb"), Path("in"), Path("out"), roster=Path("roster.csv"))
    assert totals(rows) == {"Ada Roe": "5", "Bo Li": "3"}
