"""Builds a bundle for Gradescope's autograder. The bundle runs this module for each submission."""

import json
import sys
import threading
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from rlcourse.api import ASSETS
from rlcourse.errors import UsageError
from rlcourse.storage.files import write_text
from rlcourse_teaching import cells
from rlcourse_teaching.attempt import GRADER_FAILED, check_master, grade_one
from rlcourse_teaching.kernel import Limits
from rlcourse_teaching.release import Master, refuse_to_overwrite
from rlcourse_teaching.sandbox import GRADER, LIBRARY
from rlcourse_teaching.submissions import one_submission
from rlcourse_teaching.zips import write_zip

SETUP = """\
#!/usr/bin/env bash
# The image's own Python may be too old for the course, so uv fetches another.
set -euo pipefail
cd "$(dirname "$0")/.."
apt-get update
apt-get install -y bubblewrap python3-pip
python3 -m pip install --target installer uv
uv=installer/bin/uv
$uv venv --python {}.{} venv
$uv pip install --python venv --torch-backend cpu --no-cache -r source/requirements.txt
"""
RUN = """\
#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
PYTHONPATH="$PWD/source" venv/bin/python -m rlcourse_teaching.sites.gradescope {} {}
"""


def bundle(master_path: Path, out: Path, limits: Limits) -> None:
    """Zip the master with this copy of the course and the installed versions of its libraries."""
    if out.suffix.lower() != ".zip":
        raise UsageError(f"Gradescope takes a zip. Give --out a name such as {out.name}.zip.")
    refuse_to_overwrite(out)
    master = Master(master_path)
    master.require_tests()
    check_master(master, limits.isolated_if_possible())  # the teacher's own code needs no sandbox
    version = metadata.version("rlcourse")
    files: dict[str, str | bytes] = {
        "setup.sh": SETUP.format(*sys.version_info),
        "run_autograder": RUN.format(limits.seconds, limits.gigabytes),
        "requirements.txt": "".join(sorted({*_requirements()})),
        f"rlcourse-{version}.dist-info/METADATA": f"Name: rlcourse\nVersion: {version}\n",
        f"master/{master.name}.ipynb": master_path.read_bytes(),
    }
    for package in (LIBRARY, GRADER):
        for path in package.rglob("*"):
            if path.suffix in (".py", ".toml", ".txt"):
                files[path.relative_to(package.parent).as_posix()] = path.read_bytes()
    for path in ASSETS.rglob("*.*"):
        if path.is_file():
            files[f"rlcourse/assets/{path.relative_to(ASSETS).as_posix()}"] = path.read_bytes()
    write_zip(out, files)
    tested = sum(map(cells.points_of, master.tests.values()))
    print(f"Wrote {out}, for Gradescope's 'Configure Autograder'. It holds the solutions.")
    print(f"Give the autograder {tested:g} points, and manual grading {master.out_of - tested:g}.")


def _requirements() -> Iterator[str]:
    for needed in map(Requirement, metadata.requires("rlcourse") or ()):
        if not needed.marker or needed.marker.evaluate({"extra": "classroom"}):
            yield f"{needed.name}=={metadata.version(needed.name).partition('+')[0]}\n"


def results(root: Path, limits: Limits) -> dict[str, Any]:
    """Grade the submission under `root`, and return the contents of results.json.

    Until the marks are published, a student sees only whether their file could be read.
    """
    master = Master(next((root / "source" / "master").glob("*.ipynb")))
    limits = limits.isolated_if_possible()  # Gradescope's machine is disposable
    check_master(master, limits)
    submission, stored = one_submission(root / "submission"), master.path.read_bytes()
    master.path.unlink()  # so that no notebook comes across it, even where there is no sandbox
    try:
        result, _ = grade_one(submission, master, limits, threading.Event())
    finally:
        master.path.write_bytes(stored)
    if result.problem.startswith(GRADER_FAILED):
        raise UsageError(result.problem)  # Gradescope then shows an error, and not 0 marks
    if result.problem:
        return {"score": 0, "output": f"Not graded: {result.problem}. Hand in your notebook."}
    tests = [
        {
            "name": name,
            "score": result.score(cell),
            "max_score": cells.points_of(cell),
            "output": result.failures.get(name, "Passed."),
        }
        for name, cell in master.tests.items()
    ]
    if remarks := result.troubles + result.notes:
        tests.append({"name": "Notes", "score": 0, "max_score": 0, "output": "\n".join(remarks)})
    return {
        "output": f"{result.file} was graded. You will see the marks once they are published.",
        "tests": [test | {"visibility": "after_published"} for test in tests],
    }


if __name__ == "__main__":
    outcome = results(Path.cwd(), Limits(float(sys.argv[1]), float(sys.argv[2])))
    write_text(Path("results", "results.json"), json.dumps(outcome, indent=1))
