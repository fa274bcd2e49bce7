"""Installs the last commit into clean environments, and runs lesson 01 in each, as a learner would.

python tools/check_installs.py [wheel] [git] [conda]

It downloads every dependency, and so is no part of the tests. conda needs micromamba or conda.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"


def run(*command: str | Path, cwd: Path) -> None:
    subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def install(way: str, scratch: Path) -> Path:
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


def check(way: str) -> None:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        python = install(way, scratch)
        run(python, "-m", "rlcourse", "lab", "my lessons", "--copy-only", cwd=scratch)
        lesson = scratch / "my lessons" / "01_dqn_cartpole.ipynb"
        os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"  # for the kernel
        run(python, "-m", "jupyter", "execute", lesson, cwd=scratch)
    print(f"{way}: installed, and lesson 01 ran, in {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    for each in sys.argv[1:] or ("wheel", "git", "conda"):
        check(each)
