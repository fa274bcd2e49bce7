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


def release(*arguments):
    cli.app(["release", "--gradescope", *arguments], standalone_mode=False)


@pytest.mark.skipif(os.name == "nt", reason="Gradescope runs Linux")
def test_the_bundle_grades_a_submission(tmp_path):
    master, root = Master(tiny_master(tmp_path)), tmp_path / "autograder"
    release("tiny.ipynb", "--out", "bundle.zip")
    master.path.unlink()
    with zipfile.ZipFile("bundle.zip") as archive:
        archive.extractall(root / "source")
        for script in ("setup.sh", "run_autograder"):
            assert archive.getinfo(script).external_attr >> 16 & 0o111
            subprocess.run(["bash", "-n", root / "source" / script], check=True)
    setup = (root / "source/setup.sh").read_text()
    assert setup.index("python3-pip") < setup.index("-m pip")  # which the image lacks
    pins = (root / "source/requirements.txt").read_text().split()
    assert {"nbgrader", "torch"} <= {pin.partition("==")[0] for pin in pins}
    assert (root / "source/rlcourse/assets/agents/dqn-pong/run.json").exists()
    shutil.copy(root / "source/run_autograder", root)
    (root / "run_autograder").chmod(0o755)
    (root / "venv").symlink_to(sys.prefix)  # in place of setup.sh, which downloads a Python
    (root / "submission").mkdir()

    def results(data, **variables):
        (root / "submission/my work.ipynb").write_bytes(data)
        subprocess.run([root / "run_autograder"], check=True, env=os.environ | variables)
        return json.loads((root / "results/results.json").read_text())

    uses_the_bundle = f"import rlcourse\nassert rlcourse.__file__.startswith({str(root)!r})\n"
    uses_the_bundle += f"assert not __import__('glob').glob({str(root / 'source/master/*')!r})\n"
    right = results(data := as_bytes(solved(master, double=uses_the_bundle + "return 2 * x")))
    Path("bwrap").symlink_to(shutil.which("false"))  # as in a container that forbids sandboxes
    assert results(data, PATH=f"{tmp_path}:{os.environ['PATH']}") == right
    passed = {"name": "q1", "score": 2, "max_score": 2, "output": "Passed."}
    assert right["tests"] == [passed | {"visibility": "after_published"}]
    wrong = results(as_bytes(solved(master, double="return x * x")))
    assert (wrong["tests"][0]["score"], wrong["output"]) == (0, right["output"])
    assert "try a larger number" in wrong["tests"][0]["output"]
    assert "4321" not in json.dumps(wrong)
    unread = results(b"%PDF")
    assert (unread["score"], "no notebook" in unread["output"]) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tiny.ipynb --out folder", "takes a zip"),
        ("tiny.ipynb tiny.ipynb --out a.zip", "one master"),
        ("tiny.ipynb --out old.zip", "not overwritten"),
    ],
)
def test_wrong_calls(arguments, message, tmp_path):
    tiny_master(tmp_path)
    Path("old.zip").touch()
    with pytest.raises(rl.UsageError, match=message):
        release(*arguments.split())
