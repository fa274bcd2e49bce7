"""The autograder's bundle, in a copy of Gradescope's folder layout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from classwork import as_bytes, solved, tiny_master

import rlcourse as rl
from rlcourse import cli
from rlcourse_teaching.release import Master

pytestmark = [
    pytest.mark.skipif(os.name == "nt", reason="Gradescope runs Linux"),
    pytest.mark.xdist_group("gradescope"),  # the tests share one bundle
]


def release(*arguments):
    cli.app(["release", "--gradescope", *arguments], standalone_mode=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Return a folder with a master, its bundle, and the bundle unpacked as Gradescope does."""
    folder = tmp_path_factory.mktemp("gradescope")
    release(str(tiny_master(folder)), "--out", str(folder / "bundle.zip"))
    root = folder / "autograder"
    with zipfile.ZipFile(folder / "bundle.zip") as archive:
        archive.extractall(root / "source")
    shutil.copy(root / "source/run_autograder", root)
    (root / "run_autograder").chmod(0o755)
    (root / "venv").symlink_to(sys.prefix)  # in place of setup.sh, which downloads a Python
    (root / "submission").mkdir()
    return folder


def autograde(folder, data):
    root = folder / "autograder"
    (root / "submission/my work.ipynb").write_bytes(data)
    subprocess.run([root / "run_autograder"], check=True)
    return json.loads((root / "results/results.json").read_text())


def answered(folder, body):
    return as_bytes(solved(Master(folder / "tiny.ipynb"), double=body))


@pytest.mark.parametrize("script", ["setup.sh", "run_autograder"])
def test_the_scripts_are_executable_and_valid(script, folder):
    with zipfile.ZipFile(folder / "bundle.zip") as archive:
        assert archive.getinfo(script).external_attr >> 16 & 0o111
    subprocess.run(["bash", "-n", folder / "autograder/source" / script], check=True)


def test_the_bundle_holds_both_packages_the_assets_and_the_libraries_versions(folder):
    source = folder / "autograder/source"
    pins = (source / "requirements.txt").read_text().split()
    assert {"nbgrader", "torch"} <= {pin.partition("==")[0] for pin in pins}
    assert (source / "rlcourse/assets/agents/dqn-pong/run.json").exists()
    assert (source / "rlcourse_teaching/sites/gradescope.py").exists()
    assert [path.name for path in source.rglob("*.ipynb")] == ["tiny.ipynb"]


@pytest.mark.parametrize("sandboxed", [True, False])
def test_a_right_answer_runs_on_the_bundles_course_and_cannot_see_the_master(
    sandboxed, folder, tmp_path, monkeypatch
):
    if not sandboxed:  # as in a container that forbids sandboxes
        Path("bwrap").symlink_to(shutil.which("false"))
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    source = folder / "autograder/source"
    body = f"import rlcourse\nassert rlcourse.__file__.startswith({str(source)!r})\n"
    body += f"assert not __import__('glob').glob({str(source / 'master/*')!r})\nreturn 2 * x"
    (test,) = autograde(folder, answered(folder, body))["tests"]
    assert (test["name"], test["score"], test["max_score"]) == ("q1", 2, 2)


def test_a_wrong_answer_gets_its_hint_only_once_the_marks_are_published(folder):
    results = autograde(folder, answered(folder, "return x * x"))
    (test,) = results["tests"]
    assert (test["score"], test["visibility"]) == (0, "after_published")
    assert "larger number" in test["output"]
    assert "larger number" not in results["output"]
    assert "4321" not in json.dumps(results)


def test_an_unreadable_file_is_reported_at_once(folder):
    results = autograde(folder, b"%PDF")
    assert results["score"] == 0
    assert "not a notebook" in results["output"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tiny.ipynb --out folder", "takes a zip"),
        ("tiny.ipynb tiny.ipynb --out a.zip", "one master"),
        ("tiny.ipynb --out old.zip", "not overwritten"),
    ],
)
def test_a_wrong_call_is_refused(arguments, message, tmp_path):
    tiny_master(tmp_path)
    Path("old.zip").touch()
    with pytest.raises(rl.UsageError, match=message):
        release(*arguments.split())
