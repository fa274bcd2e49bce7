"""Installs the last commit into clean environments, and runs lesson 01 and grades a class in each.

python tools/check_installs.py [wheel] [git] [conda]

It downloads every dependency, and so is no part of the tests. conda needs micromamba or conda,
and grading needs the sandbox that docs/teaching.md describes.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"


def run(*command: str | Path, cwd: Path) -> None:
    subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def install(way: str, scratch: Path) -> Path:
    """Install the course as a learner would, and return the new environment's Python."""
    clone, environment = scratch / "clone", scratch / "environment"
    run("git", "clone", "-q", ROOT, clone, cwd=scratch)
    if way == "conda":
        conda = shutil.which("micromamba") or "conda"
        run(conda, "env", "create", "-y", "-p", environment, "-f", "environment.yml", cwd=clone)
        return environment / ("python.exe" if os.name == "nt" else PYTHON)
    run(sys.executable, "-m", "venv", environment, cwd=scratch)
    pip = environment / PYTHON, "-m", "pip"
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", clone, cwd=scratch)
    source = next(scratch.glob("*.whl")) if way == "wheel" else f"git+{clone.as_uri()}"
    run(*pip, "install", "-c", clone / "constraints.txt", source, cwd=scratch)
    return environment / PYTHON


def add_classroom_extra(python: Path, scratch: Path) -> None:
    """Install the requirements of the extra that a teacher needs, at the tested versions."""
    clone = scratch / "clone"
    project = tomllib.loads((clone / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extra = project["optional-dependencies"]["classroom"]
    run(python, "-m", "pip", "install", "-c", clone / "constraints.txt", *extra, cwd=scratch)


def grade_a_class(python: Path, master: Path, scratch: Path) -> None:
    """Grade one student who hands in the master's answers, and one who hands in a blank copy."""
    command = python, "-m", "rlcourse"
    run(*command, "release", master, "--out", "class/blank", cwd=scratch)
    shutil.copyfile(master, scratch / "class" / "right.ipynb")
    run(*command, "grade", master, "class", "--out", "marks", cwd=scratch)
    with (scratch / "marks" / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        totals = {row["id"]: row["total"] for row in csv.DictReader(file)}
    if totals != {"blank": "0", "right": "12"}:
        sys.exit(f"The class should have the totals 0 and 12, but has {totals}.")


def check(way: str) -> None:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        python = install(way, scratch)
        run(python, "-m", "rlcourse", "lab", "my lessons", "--copy-only", cwd=scratch)
        lesson = scratch / "my lessons" / "01_dqn_cartpole.ipynb"
        os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"  # for the kernel
        run(python, "-m", "jupyter", "execute", lesson, cwd=scratch)
        add_classroom_extra(python, scratch)  # only now, because the lesson must run without it
        grade_a_class(python, scratch / "clone/teaching/assignments/a4_td3.ipynb", scratch)
    seconds = time.perf_counter() - started
    print(f"{way}: installed, ran lesson 01 and graded a class in {seconds:.0f} s")


if __name__ == "__main__":
    for each in sys.argv[1:] or ("wheel", "git", "conda"):
        check(each)
