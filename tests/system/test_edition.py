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
from rlcourse.edition import new_class
from rlcourse.grading import cells, marking
from rlcourse.grading.release import Master

ROOT = Path(__file__).parents[2]


def giving_answers_away(folder):
    """The files that hold a hidden test, the end of a model answer, or further answers."""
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


def test_the_folder_that_jupyterlab_opens_has_no_solution(monkeypatch):
    commands = []
    monkeypatch.setattr(subprocess, "call", lambda command, cwd: commands.append(command))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit):
        runpy.run_path(lab.__file__, run_name="__main__")  # as start.py does
    assert f"--ServerApp.root_dir={ROOT / 'notebooks'}" in commands[0]
    assert len(giving_answers_away(ROOT / "teaching")) >= 10
    assert not giving_answers_away(ROOT / "notebooks") + giving_answers_away(ROOT / "docs")


def test_a_new_class_has_an_edition_that_installs_and_masters_that_grade_it(monkeypatch):
    assert "%pip install students.zip" in CliRunner().invoke(cli.app, "class new term").output
    students = Path("term/students")
    assert not giving_answers_away(students)
    assert not {".git", "teaching", "tests"} & {path.name for path in students.iterdir()}
    notebooks = [*students.rglob("*.ipynb")]
    assert len(notebooks) == len(lab.for_learners()) + 5
    assert all("upload your class's students.zip" in path.read_text("utf-8") for path in notebooks)
    with zipfile.ZipFile("term/students.zip") as archive:
        assert {*map(Path, archive.namelist())} == {
            path.relative_to("term") for path in [students, *students.rglob("*")]
        }
    pip = sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index"
    subprocess.run([*pip, "--no-build-isolation", "-t", "site", "term/students.zip"], check=True)
    tracked = {path.relative_to(ROOT) for path in ROOT.glob("rlcourse/**/*.*")}
    assert not [path for path in tracked if path.suffix != ".pyc" and not ("site" / path).exists()]
    assert Path("site/rlcourse/assets/agents/dqn-pong/run.json").exists()

    master = Master(Path("term/teacher/assignments/a3_episodic.ipynb"))
    assert (students / "notebooks/assignments/a3_episodic.ipynb").read_text(
        "utf-8"
    ) == master.handout
    monkeypatch.setattr(marking, "Kernel", SameProcess)
    (row,) = grade_export({"ada.ipynb": as_bytes(solved(master))}, master=master.path)
    assert (row["total"], "edited" in row["notes"]) == ("12", False)


@pytest.mark.parametrize(
    ("folder", "address", "message"),
    [(".", None, "in use"), (ROOT / "term", None, "outside it"), ("term", "here", "no address")],
)
def test_a_class_that_cannot_be_made_changes_nothing(folder, address, message):
    Path("mine.txt").touch()
    with pytest.raises(rl.UsageError, match=message):
        new_class(Path(folder), address)
    assert [*Path().iterdir()] == [Path("mine.txt")]
