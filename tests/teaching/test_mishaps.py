"""What students, exports and disks do wrong."""

import errno
import os
import sqlite3
import zipfile
from pathlib import Path

import pytest
from classwork import (
    as_bytes,
    counting_master,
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


@pytest.fixture
def work(tmp_path):
    return counting_master(tmp_path)


def test_a_written_answer_in_another_cell_is_found_or_flagged(master):
    blank, essay = edited(solved(master), "q2", "The model answer.", ""), new_markdown_cell(ESSAY)
    stripped = edited(solved(master), "q2", "The model answer.", ESSAY)
    for number, cell in enumerate(stripped):
        cell.metadata, cell.id = {}, f"new-{number}"
    notebooks = {"below": [*blank, essay], "instead": [*blank[:-1], essay], "stripped": stripped}
    rows = graded(master, **notebooks, top=[essay, *blank], code=[*blank, new_code_cell("# so")])
    for name in notebooks:
        assert "the new text beside it was taken" in rows[name]["status"]
        assert f"<h3>q2</h3><pre>{ESSAY}" in Path(f"out/feedback/{name}.html").read_text()
        assert rows[name]["q1"] == "2"
    assert all("may be in another cell" in rows[name]["status"] for name in ("top", "code"))
    assert graded(master, blank=blank)["blank"]["notes"] == "q2 is blank"


def test_the_same_answer_or_seeds_and_an_experiment_that_never_ran_get_notes(master, capsys):
    experiment = new_code_cell("sweep()", metadata={"tags": ["experiment"]})
    master.path.write_bytes(as_bytes([*cells.read(master.path), experiment]))

    def notebook(answer, student=None):
        own = edited(solved(Master(master.path)), "q2", "The model answer.", answer)
        if student:
            own_seeds(student, 5)
            own[-1].outputs = [new_output("stream", text=capsys.readouterr().out)]
        return own

    rows = graded(
        master,
        ada=notebook(ESSAY, "ada"),
        bo=notebook(f" {ESSAY.upper()}\n", "bo"),
        cy=notebook("No idea.", "Ada "),
        di=notebook("No idea."),
    )
    seeds = "the experiment's first seed is the same as that of"
    assert {name: row["notes"] for name, row in rows.items()} == {
        "ada": f"q2 is the same as that of bo; {seeds} cy",
        "bo": "q2 is the same as that of ada",
        "cy": f"{seeds} ada",
        "di": "the experiment was never run, or its output was not saved",
    }
    assert "the same as" not in Path("out/feedback/bo.html").read_text()


def test_students_seeds_are_their_own():
    assert own_seeds(1815, 5) == own_seeds(" 1815", 5)
    assert len({seed for student in range(120) for seed in own_seeds(student, 5)}) == 600
    for student in ("", None):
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
def test_a_gradebook_that_is_missing_or_cut(length, work):
    grade_export(files := {"ada.ipynb": work(3)})
    whole = (path := Path("out/gradebook.db")).read_bytes()
    path.unlink() if length is None else path.write_bytes(whole[:length])
    with pytest.raises(rl.UsageError, match=r"gradebook\.db is .* restore it from a backup"):
        grade_export(files)
    path.write_bytes(whole)
    Path("out/results/._ada.json").write_bytes(b"\0\5\26\7")
    assert totals(grade_export(files)) == {"ada": "3"}


@pytest.mark.parametrize("where", ["gradebook", "files"])
def test_a_full_disk(where, work, monkeypatch):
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


def test_an_older_export_does_not_replace_a_newer(work):
    def dated(day):
        return zipfile.ZipInfo("Bo Li_7_assignsubmission_file/a.ipynb", (2026, 1, day, 0, 0, 0))

    newer = {"roeada_17_902_a1.ipynb": work(9), dated(2): work(9)}
    older = {"roeada_17_901_a1.ipynb": work(1), dated(1): work(1)}
    grade_export(newer)
    assert all(row["total"] == "9" and "older" in row["status"] for row in grade_export(older))
    assert all(row["status"] == "complete" for row in grade_export(newer))
    rows = grade_export(older, students=["17"])
    assert totals(rows) == {"roeada": "1", "Bo Li": "9"}
    assert "replaces an earlier upload" in rows[1]["notes"]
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
    rows = grade(*map(Path, ("a1_count.ipynb", "in", "out", "roster.csv")))
    assert totals(rows) == {"Ada Roe": "5", "Bo Li": "3"}
