"""Sets the course up in .venv, and opens it. Needs only Python 3.11 or newer.

python start.py            open JupyterLab on lesson 00; further options go to JupyterLab
python start.py test       run every check: lint, unit, system, lessons; name some to run only those
python start.py test gpu   run the GPU tests and the GPU benchmark
python start.py docs       build the manual and the lessons into site/
python start.py install    set up with the teacher's and developer's tools too, and stop
"""

# This file must parse on an old Python, to be able to say that it is too old.
from __future__ import annotations

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / ("python.exe" if os.name == "nt" else "python")
STAMP = VENV / "installed.txt"
FIRST_LESSON = "00_start_here.ipynb"

PYTEST = ["-m", "pytest", "-q"]
NBVAL = ["--nbval-lax", "--nbval-current-env", "--nbval-cell-timeout", "1800"]
CHECKS = {
    "lint": [
        ["-m", "ruff", "check", "."],
        ["-m", "ruff", "format", "--check", "."],
        ["-m", "mypy"],
        ["-c", "from importlinter.cli import lint_imports_command as main; main()"],
    ],
    "unit": [[*PYTEST, "-n", "2", "--ignore", "tests/system", "tests"]],
    "system": [[*PYTEST, "-n", "2", "--dist", "worksteal", "-rs", "tests/system"]],
    "lessons": [[*PYTEST, "-n", "2", "--dist", "loadscope", *NBVAL, "notebooks"]],
}
# All the tests and lessons in one pool, so that neither core waits for the other.
POOL = ["--dist", "loadgroup", "--no-loadscope-reorder", "--ignore", "tests/stored_marks", "-rs"]
EVERYTHING = [*CHECKS["lint"], [*PYTEST, "-n", "2", *POOL, *NBVAL, "notebooks", "tests"]]
ON_REQUEST = {"gpu": [[*PYTEST, "tests/agents/test_devices.py"], ["benchmarks/gpu.py"]]}
FOR_LEARNERS, FOR_ALL = "tensorboard,video", "dev"


def run(command: list[str]) -> int:
    """Run a command in the course folder, as if .venv were activated."""
    environment = dict(os.environ, VIRTUAL_ENV=str(VENV))
    environment["PATH"] = os.pathsep.join([str(BIN), os.environ.get("PATH", "")])
    return subprocess.call(command, cwd=ROOT, env=environment)


def fingerprint() -> str:
    """Changes when the tested versions do, or when the folder moves."""
    files = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    return hashlib.sha256(files + os.fsencode(ROOT)).hexdigest()


def install(extras: str) -> None:
    enough = fingerprint() + extras, fingerprint() + FOR_ALL
    if PYTHON.exists() and STAMP.exists() and STAMP.read_text() in enough:
        return
    print("Installing the course into .venv. This takes a few minutes, once.", flush=True)
    has_pip = PYTHON.exists() and not run([str(PYTHON), "-c", "import pip"])
    if not has_pip and run([sys.executable, "-m", "venv", str(VENV)]):
        sys.exit("Could not make .venv. On Debian or Ubuntu: sudo apt install python3-venv")
    pip = [str(PYTHON), "-m", "pip", "install", "--only-binary", ":all:"]
    if run([*pip, "-c", "constraints.txt", "-e", f".[{extras}]"]):
        sys.exit(
            "The installation failed; pip's message is above. After a network or disk problem, "
            "run this again. Otherwise see docs/installing.md."
        )
    STAMP.write_text(fingerprint() + extras)


def test(names: list[str]) -> int:
    chosen = [command for name in names for command in {**CHECKS, **ON_REQUEST}[name]]
    for arguments in chosen or EVERYTHING:
        print("\n$ python", " ".join(arguments), flush=True)
        if run([str(PYTHON), *arguments]):
            print("\nThis check failed.", file=sys.stderr)
            return 1
    return 0


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        found = sys.version.split()[0]
        sys.exit(f"The course needs Python 3.11 or newer, and this is {found}. See python.org.")
    command, rest = (arguments[0], arguments[1:]) if arguments else ("", [])
    if command in ("-h", "--help"):
        print(__doc__)
        return 0
    opens_lab = not command or command.startswith("-")
    tests = command == "test" and set(rest) <= {*CHECKS, *ON_REQUEST}
    if not (opens_lab or tests or arguments in (["install"], ["docs"])):
        print(f"start.py does not know '{' '.join(arguments)}'.\n\n{__doc__}", file=sys.stderr)
        return 2
    install(FOR_LEARNERS if opens_lab else FOR_ALL)
    if opens_lab:
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for JupyterLab to answer
        return run([str(PYTHON), "-m", "rlcourse.lab", f"notebooks/{FIRST_LESSON}", *arguments])
    if command == "docs":
        return run([str(PYTHON), "tools/build_site.py"])
    return test(rest) if tests else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
