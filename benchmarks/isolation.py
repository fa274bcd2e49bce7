"""What the sandbox adds to grading a class, for an assignment with torch and for a tiny one.

Each way grades the same class into a new folder, in turns. The sandbox's trial is included.
"""

import argparse
import contextlib
import io
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from rlcourse_teaching import sandbox
from rlcourse_teaching.batch import grade

ROOT = Path(__file__).parents[1]
MASTERS = "teaching/assignments/a4_td3.ipynb", "tests/stored_marks/format-1/tiny.ipynb"


def seconds(master: Path, students: int, isolated: bool) -> float:
    sandbox.fault.cache_clear()
    switch = contextlib.nullcontext() if isolated else patch.object(sandbox, "fault", lambda: "off")
    with tempfile.TemporaryDirectory() as name, switch, contextlib.redirect_stdout(io.StringIO()):
        (submissions := Path(name, "in")).mkdir()
        for student in range(students):
            (submissions / f"s{student}.ipynb").write_bytes(master.read_bytes())
        started = time.perf_counter()
        grade(master, submissions, Path(name, "out"), disposable=not isolated)
        return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=20)
    parser.add_argument("--pairs", type=int, default=3)
    options = parser.parse_args()
    for master in (ROOT / each for each in MASTERS):
        pairs = [
            [seconds(master, options.students, isolated) for isolated in (False, True)]
            for _ in range(options.pairs)
        ]
        without, within = map(statistics.median, zip(*pairs, strict=True))
        added = ", ".join(f"{isolated / plain - 1:+.0%}" for plain, isolated in pairs)
        print(f"{master.stem}: {without:.1f} s without and {within:.1f} s with; pairs: {added}")
