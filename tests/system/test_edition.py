"""What students are given: the repository's notebooks/, and a class's edition."""

import json
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from classwork import MASTERS, SameProcess, as_bytes, grade_export, solved
from typer.testing import CliRunner

import rlcourse as rl
from rlcourse import cli
from rlcourse.cli import lab
from rlcourse_teaching import cells, edition, marking
from rlcourse_teaching.release import Master

pytestmark = pytest.mark.xdist_group("edition")  # the tests share one class folder
ROOT = Path(__file__).parents[2]


def giving_answers_away(folder):
    """List the files that hold a hidden test, the end of a model answer, or further answers."""
    secrets = ["### BEGIN HIDDEN TESTS\\n", "MISTAKES = [", "P(bold is better)"]
    for path in MASTERS.glob("*.ipynb"):
        secrets.append(json.dumps(cells.read(path)[-1].source[-40:], ensure_ascii=False)[1:-1])
    files = [path for path in folder.rglob("*") if path.is_file() and "runs" not in path.parts]
    return [path for path in files if any(each.encode() in path.read_bytes() for each in secrets)]


def test_the_students_versions_and_the_fingerprints_are_up_to_date():
    def without_checksums(text):  # which `rlcourse source` leaves as they were
        return [line for line in text.splitlines() if '"checksum": ' not in line]

    generated = runpy.run_path(ROOT / "tools/release_assignments.py")["generated"]()
    assert {*ROOT.glob("notebooks/assignments/*.ipynb")} < generated.keys()
    for path, text in generated.items():
        saved = without_checksums(path.read_text(encoding="utf-8"))
        assert saved == without_checksums(text), "run python tools/release_assignments.py"


def test_start_opens_jupyterlab_on_the_notebooks_and_not_on_the_whole_clone(monkeypatch):
    commands = []
    monkeypatch.setattr(subprocess, "call", lambda command, cwd: commands.append(command))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit):
        exec(runpy.run_path(ROOT / "start.py")["OPEN_LAB"], {})
    assert f"--ServerApp.root_dir={ROOT / 'notebooks'}" in commands[0]


def test_the_notebooks_and_the_manual_have_no_solution():
    assert len(giving_answers_away(ROOT / "teaching")) >= 10
    assert not giving_answers_away(ROOT / "notebooks") + giving_answers_away(ROOT / "docs")


@pytest.fixture(scope="module")
def term(tmp_path_factory):
    """Run `rlcourse class new` once, and return the folder that it made."""
    folder = tmp_path_factory.mktemp("term")
    CliRunner().invoke(cli.app, ["class", "new", str(folder)], catch_exceptions=False)
    return folder


def test_the_students_edition_has_no_master_answer_or_test(term):
    students = term / "students"
    assert not giving_answers_away(students)
    assert not {".git", "tests"} & {path.name for path in students.iterdir()}
    assert [path.name for path in students.glob("teaching/*")] == ["rlcourse_teaching"]


def test_each_of_the_students_notebooks_offers_to_install_the_zip(term):
    notebooks = [*term.glob("students/**/*.ipynb")]
    assert len(notebooks) == len(lab.for_learners()) + 5
    assert all("students.zip" in path.read_text("utf-8") for path in notebooks)


def test_the_zip_holds_the_same_as_the_students_folder(term):
    with zipfile.ZipFile(term / "students.zip") as archive:
        zipped = {term / name for name in archive.namelist()}
    assert zipped == {*term.glob("students/**/*"), term / "students"}


def test_the_zip_installs_both_packages_and_the_assets(term):
    pip = sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index"
    subprocess.run([*pip, "--no-build-isolation", "-t", "site", term / "students.zip"], check=True)
    for package in (ROOT / "rlcourse", ROOT / "teaching/rlcourse_teaching"):
        files = [path for path in package.rglob("*.*") if path.suffix != ".pyc"]
        installed = [Path("site", path.relative_to(package.parent)) for path in files]
        assert not [path for path in installed if not path.exists()]
    assert Path("site/rlcourse/assets/agents/dqn-pong/run.json").exists()


def test_the_teachers_master_grades_the_students_copy(term, monkeypatch):
    master = Master(term / "teacher/assignments/a3_episodic.ipynb")
    handout = term / "students/notebooks/assignments/a3_episodic.ipynb"
    assert handout.read_text("utf-8") == master.handout
    monkeypatch.setattr(marking, "Kernel", SameProcess)
    (row,) = grade_export({"ada.ipynb": as_bytes(solved(master))}, master=master.path)
    assert row["total"] == "12"
    assert "edited" not in row["notes"]


def test_a_students_edition_cannot_make_a_class(term, monkeypatch):
    monkeypatch.setattr(edition, "COURSE", term / "students")
    with pytest.raises(rl.UsageError, match="no masters"):
        edition.new_class(Path("another"))


@pytest.mark.parametrize(
    ("folder", "address", "message"),
    [(".", None, "in use"), (ROOT / "term", None, "outside it"), ("term", "here", "an address")],
)
def test_a_class_that_cannot_be_made_changes_nothing(folder, address, message):
    Path("mine.txt").touch()
    with pytest.raises(rl.UsageError, match=message):
        edition.new_class(Path(folder), address)
    assert [*Path().iterdir()] == [Path("mine.txt")]
