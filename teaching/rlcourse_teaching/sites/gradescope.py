"""Gradescope: a bundle for its autograder, and the program that the bundle runs."""

import json
import sys
import threading
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from rlcourse.api import ASSETS
from rlcourse.errors import UsageError
from rlcourse.storage.files import replacing, write_text
from rlcourse_teaching import cells
from rlcourse_teaching.attempt import grade_one, prove
from rlcourse_teaching.kernel import Limits
from rlcourse_teaching.release import Master
from rlcourse_teaching.sandbox import GRADER, LIBRARY
from rlcourse_teaching.submissions import one_submission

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
    """The course goes in as it is here, with the versions of its libraries that are installed."""
    if out.suffix.lower() != ".zip":
        raise UsageError(f"Gradescope takes a zip. Give --out a name such as {out.name}.zip.")
    if out.exists():
        raise UsageError(f"{out} exists, and was not overwritten. Remove it, or change --out.")
    if not any(map(cells.is_test, (master := Master(master_path)).cells)):
        raise UsageError(f"{master_path} has no test cell, so there is nothing to grade. Add one.")
    prove(master, limits.isolated_if_possible())  # which is the teacher's own code
    version = metadata.version("rlcourse")
    texts = {
        "setup.sh": SETUP.format(*sys.version_info),
        "run_autograder": RUN.format(limits.seconds, limits.gigabytes),
        "requirements.txt": "".join(sorted({*_requirements()})),
        f"rlcourse-{version}.dist-info/METADATA": f"Name: rlcourse\nVersion: {version}\n",
    }
    files = {
        path.relative_to(package.parent): path
        for package in (LIBRARY, GRADER)
        for path in package.rglob("*")
        if path.suffix in (".py", ".toml", ".txt")
    }
    files |= {Path("rlcourse/assets", p.relative_to(ASSETS)): p for p in ASSETS.rglob("*.*")}
    files[Path("master", f"{master.name}.ipynb")] = master_path
    with (
        replacing(out) as partial,
        zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive,
    ):
        for name, text in texts.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if text.startswith("#!") else 0o100644) << 16
            archive.writestr(member, text)
        for place, path in sorted(files.items()):
            archive.write(path, place, zipfile.ZIP_DEFLATED)


def _requirements() -> Iterator[str]:
    for needed in map(Requirement, metadata.requires("rlcourse") or ()):
        if not needed.marker or needed.marker.evaluate({"extra": "classroom"}):
            yield f"{needed.name}=={metadata.version(needed.name).partition('+')[0]}\n"


def results(root: Path, limits: Limits) -> dict[str, Any]:
    """results.json. Until marks are published, a student sees only whether a file was read."""
    master = Master(next((root / "source" / "master").glob("*.ipynb")))
    limits = limits.isolated_if_possible()  # Gradescope's machine is disposable
    prove(master, limits)
    submission, stored = one_submission(root / "submission"), master.path.read_bytes()
    master.path.unlink()  # so that no notebook comes across it, even where there is no sandbox
    try:
        result, _ = grade_one(submission, master, limits, threading.Event())
    finally:
        master.path.write_bytes(stored)
    if result.problem.startswith("the grader failed"):
        raise UsageError(result.problem)  # which Gradescope shows as such, and not as 0 marks
    if result.problem:
        return {"score": 0, "output": f"Not graded: {result.problem}. Hand in your notebook."}
    tests = [
        {
            "name": name,
            "score": 0 if name in result.failures else cells.points_of(cell),
            "max_score": cells.points_of(cell),
            "output": result.failures.get(name, "Passed."),
        }
        for name, cell in master.questions.items()
        if cells.is_test(cell)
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
