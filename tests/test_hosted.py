"""Installing on a hosted notebook. tools/check_hosted.py does it for real."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from typer.testing import CliRunner

import rlcourse as rl
from rlcourse import cli
from rlcourse_teaching.first_cell import as_requirement, first_cell, name_source
from rlcourse_teaching.release import Master

ROOT = Path(__file__).parents[1]
URL = "https://example.org/teacher/rlcourse"


def advice(path, monkeypatch):
    """Return what the notebook's first cell says in a kernel without the course."""
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    first = next(cell for cell in cells if cell["cell_type"] == "code")
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as exit_:
        patch.setitem(sys.modules, "rlcourse", None)
        exec("".join(first["source"]), {})
    return str(exit_.value)


def test_the_requirements_admit_all_that_colab_has():
    lines = (ROOT / "hosted.txt").read_text(encoding="utf-8").splitlines()
    hosted = dict(line.split("==") for line in lines if line[0] != "#") | {"torch": "2.11.0"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = {
        each.name: each.specifier
        for each in map(Requirement, project["dependencies"])
        if not each.marker or each.marker.evaluate({"python_version": "3.13"})
    }
    # pygame-ce must not be among these, because it would overwrite Colab's pygame.
    assert needed.keys() - hosted.keys() <= {"faiss-cpu", "jupyterlab", "loky"}
    assert not [name for name in needed.keys() & hosted.keys() if hosted[name] not in needed[name]]


def test_every_first_cell_gets_the_teachers_source_and_students_copies_keep_it(monkeypatch):
    for folder in ("notebooks", "teaching"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("runs"))
    notebooks = sorted(Path().glob("**/[!.]*.ipynb"))
    notebooks = [path for path in notebooks if ".ipynb_checkpoints" not in path.parts]
    for path in notebooks:
        assert "python start.py" in advice(path, monkeypatch)
        assert "git+URL" not in advice(path, monkeypatch)
    for address in ("https://example.org/old/one.whl", URL):
        result = CliRunner().invoke(cli.app, ["source", address])
    assert f"{len(notebooks)} notebooks" in result.output
    for path in notebooks:
        assert advice(path, monkeypatch).splitlines()[-1] == f"%pip install git+{URL}"
    released = Master(Path("teaching/assignments/a1_replay.ipynb")).released
    assert first_cell(f"git+{URL}") in [cell.source for cell in released]


@pytest.mark.parametrize(
    ("given", "word"),
    [
        (f" {URL}/ ", f"git+{URL}"),
        (f"git+{URL}.git@autumn", f"git+{URL}.git@autumn"),
        (f"{URL}/tree/autumn", f"git+{URL}@autumn"),
        (f"{URL}/releases/tag/v1", f"git+{URL}@v1"),
        (f"{URL}/blob/main/course.whl", f"{URL}/raw/main/course.whl"),
        (f"{URL}#readme", f"git+{URL}"),
        ("git@example.org:teacher/rlcourse.git", f"git+{URL}.git"),
        (f"{URL}/archive/main.zip", f"{URL}/archive/main.zip"),
        (f'{URL}/a b;$(c)`d`{{e}}".whl', f"{URL}/a%20b%3B%24%28c%29%60d%60%7Be%7D%22.whl"),
    ],
)
def test_an_address_as_people_paste_it_becomes_one_harmless_word(given, word):
    assert as_requirement(given) == word


def test_a_wheel_on_a_shared_disk():
    (wheel := Path("term 1.whl")).touch()
    assert as_requirement("term 1.whl") == wheel.resolve().as_uri()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("", "not an address"),
        ("rlcourse", "not an address"),
        ("https://[", "not an address"),
        (".", "neither a wheel"),
        ("https://me:secret@example.org/course", "Every student will see"),
        (f"{URL}.whl?token=secret", "Every student will see"),
        (f"{URL}/blob/main/README.md", "page of one file"),
        (URL, "has no lesson"),
    ],
)
def test_a_source_that_cannot_work_is_refused(given, message):
    with pytest.raises(rl.UsageError, match=message):
        name_source(given, Path())


def test_a_broken_notebook_changes_no_other():
    lesson = Path(shutil.copy(ROOT / "notebooks/00_start_here.ipynb", "."))
    Path("zz.ipynb").write_text("{")
    with pytest.raises(rl.UsageError, match=r"zz\.ipynb"):
        name_source(URL, Path())
    assert lesson.read_bytes() == (ROOT / "notebooks" / lesson.name).read_bytes()
