"""Sets the course up in .venv, and opens it. Needs only Python 3.11 to 3.14.

python start.py            open JupyterLab on lesson 00; further options go to JupyterLab
python start.py test       run every check: lint, unit, system, lessons; name some to run only those
python start.py test gpu   run the GPU tests, benchmark and lessons; or name parts, gpu-1 to gpu-7
python start.py docs       build the manual and the lessons into site/
python start.py install    set up with the teacher's and developer's tools too, and stop

On Linux and Windows, any command can choose torch's build. The choice is remembered.
--torch cpu                the small build, without CUDA
--torch cuda               the build for NVIDIA GPUs; --torch cu126 for older drivers and cards
RLCOURSE_TORCH_INDEX, if set, is a mirror to use for https://download.pytorch.org/whl
"""

# This file must parse on an old Python, to be able to say that it is too old.
from __future__ import annotations

import hashlib
import os
import platform
import re
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / ("python.exe" if os.name == "nt" else "python")
STAMP = VENV / "installed.txt"
TORCH_CHOICE = VENV / "torch.txt"
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
TORCH_INDEX = "https://download.pytorch.org/whl"
DEFAULT_CUDA = "cu130"  # the pinned torch's own default, so renew it with that pin

OPEN_LAB = "from rlcourse.cli.lab import open_clone; open_clone()"
PYTEST = ["-m", "pytest", "-q"]
NBVAL = ["--nbval-lax", "--nbval-current-env", "--nbval-cell-timeout", "4500"]
RUN_LESSONS = [*PYTEST, "-n", "2", "--dist", "loadscope", *NBVAL]
# The students' versions of the assignments have no answers, so their masters run instead.
NOTEBOOKS = ["--ignore", "notebooks/assignments", "teaching/assignments", "notebooks"]
CHECKS = {
    "lint": [
        ["-m", "ruff", "check", "."],
        ["-m", "ruff", "format", "--check", "."],
        ["-m", "mypy", "--num-workers", "2"],
        ["-c", "from importlinter.cli import lint_imports_command as main; main()"],
    ],
    "unit": [[*PYTEST, "-n", "2", "--ignore", "tests/system", "tests"]],
    "system": [[*PYTEST, "-n", "2", "--dist", "loadgroup", "-rs", "tests/system"]],
    "lessons": [[*RUN_LESSONS, *NOTEBOOKS]],
}
# All the tests and lessons in one pool, with a third worker for when a test waits.
POOL = ["--dist", "loadgroup", "--no-loadscope-reorder", "--ignore", "tests/stored_marks", "-rs"]
EVERYTHING = [
    *CHECKS["lint"],
    # Containers often forbid Python to save compiled files by itself.
    ["-m", "compileall", "-q", "rlcourse", "teaching/rlcourse_teaching"],
    [*PYTEST, "-n", "3", *POOL, *NBVAL, *NOTEBOOKS, "tests"],
]
GPU_LESSONS = {
    "gpu-2": ["00_start_here", "01_dqn_cartpole"],
    "gpu-3": ["02_dqn_pong"],
    "gpu-4": ["03_double_dueling", "04_transfer", "05_drqn"],
    "gpu-5": ["06_mfec"],
    "gpu-6": ["07_nec", "08_ddpg"],
    "gpu-7": ["09_temporl_grids", "10_figar_temporl", "11_comparing_agents"],
}
GPU_PARTS = ["gpu-1", *GPU_LESSONS]
FOR_LEARNERS, FOR_ALL = "tensorboard,video", "dev"
INSTALL = ["install", "--only-binary", ":all:"]
NO_VENV = "Could not make .venv. On Debian or Ubuntu: sudo apt install python3-venv"


def run(command: list[str], variables: Mapping[str, str] = os.environ) -> int:
    """Run a command in the course folder, as if .venv were activated."""
    environment = dict(variables, VIRTUAL_ENV=str(VENV))
    environment["PATH"] = os.pathsep.join([str(BIN), os.environ.get("PATH", "")])
    return subprocess.call(command, cwd=ROOT, env=environment)


def pip(*arguments: str) -> int:
    return run([str(PYTHON), "-m", "pip", *arguments])


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace").strip() if path.exists() else ""


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def refuse_unsupported_machines() -> None:
    if platform.system() == "Darwin" and platform.machine() == "x86_64":
        sys.exit(
            "torch has no wheel for Intel Macs. Use a hosted notebook: see docs/installing.md. "
            "If this Mac has Apple silicon, this Python is built for Intel: get one at python.org."
        )
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        oldest, newest = dotted(OLDEST_PYTHON), dotted(NEWEST_PYTHON)
        sys.exit(
            f"The course's tested packages need Python {oldest} to {newest}, and this is "
            f"{dotted(sys.version_info[:3])}. Get {newest} at python.org, and run "
            f"`python{newest} start.py` (on Windows, `py -{newest} start.py`)."
        )


def take_torch_option(arguments: list[str]) -> tuple[str, list[str]]:
    """The value of --torch, if any, and the other arguments."""
    choice, others, words = "", [], iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if option != "--torch":
            others.append(word)
            continue
        choice = value if equals else next(words, "")
        if platform.system() == "Darwin":
            sys.exit("On macOS torch has one build, which can use the GPU. Leave --torch out.")
        if not re.fullmatch(r"cpu|cuda|cu[0-9]{3}", choice):
            sys.exit(f"--torch takes cpu, cuda or a CUDA build such as cu126, not '{choice}'.")
    return choice, others


def fingerprint() -> str:
    """Changes when the tested versions do, or when the folder moves."""
    files = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    return hashlib.sha256(files + os.fsencode(ROOT)).hexdigest()


def installed(name: str, version: str = "*") -> list[str]:
    """The names of the packages in .venv that match these glob patterns."""
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(VENV)}))
    return [path.name.split("-")[0] for path in packages.glob(f"{name}-{version}.dist-info")]


def torch_version(choice: str) -> str:
    """The pinned version with its build, as in 2.13.0+cpu."""
    pin = re.search(r"^torch==([\w.]+)", read(ROOT / "constraints.txt"), re.MULTILINE)
    if not pin:
        sys.exit("Choosing torch's build needs a line torch==VERSION in constraints.txt. Add one.")
    return f"{pin[1]}+{DEFAULT_CUDA if choice == 'cuda' else choice}"


def follow_this_python() -> None:
    """Make .venv afresh if it belongs to another Python, whose packages this one cannot load."""
    this = dotted(sys.version_info[:2])
    made_by = re.search(r"^version\w* *= *(\d+\.\d+)", read(VENV / "pyvenv.cfg"), re.MULTILINE)
    if not made_by or made_by[1] == this:
        return
    print(f".venv has Python {made_by[1]}, and this is {this}. Making it afresh.", flush=True)
    choice = read(TORCH_CHOICE)
    failed = run([sys.executable, "-m", "venv", "--clear", str(VENV)])
    TORCH_CHOICE.write_text(choice)
    if failed:
        sys.exit(f"{NO_VENV}. If a program is using .venv, close it.")


def install_torch(version: str) -> None:
    index = (os.environ.get("RLCOURSE_TORCH_INDEX") or TORCH_INDEX).rstrip("/")
    build = version.partition("+")[2]
    stamp = read(STAMP)
    STAMP.write_text("")
    # Its dependencies come later, from the usual index: this one lacks their pinned versions.
    if pip(*INSTALL, "--no-deps", "--index-url", f"{index}/{build}", f"torch=={version}"):
        STAMP.write_text(stamp)  # pip has left the old build in place
        sys.exit(
            f"Could not install torch {version}; pip's message is above. Check the network, or set "
            "RLCOURSE_TORCH_INDEX to a mirror. If there is no such build, give --torch another."
        )


def install(extras: str, asked_for: str) -> None:
    follow_this_python()
    enough = fingerprint() + extras, fingerprint() + FOR_ALL
    choice = asked_for or read(TORCH_CHOICE)
    other_torch = bool(choice) and not installed("torch", torch_version(choice))
    if PYTHON.exists() and read(STAMP) in enough and not (asked_for and other_torch):
        if asked_for:
            TORCH_CHOICE.write_text(choice)
        return
    print("Installing the course into .venv. This takes a few minutes, once.", flush=True)
    has_pip = PYTHON.exists() and not run([str(PYTHON), "-c", "import pip"])
    if not has_pip and run([sys.executable, "-m", "venv", str(VENV)]):
        sys.exit(NO_VENV)
    clashing = []
    if other_torch:
        install_torch(torch_version(choice))
        clashing += installed("nvidia_*")  # two CUDA versions' libraries share file names
    TORCH_CHOICE.write_text(choice)
    if sys.version_info < (3, 14) and installed("pygame_ce"):
        clashing += ["pygame-ce", *installed("pygame")]  # removing one takes the other's files
    # Naming the build stops pip from settling a conflict by fetching the default one.
    wanted = ["-e", f".[{extras}]", *([f"torch=={torch_version(choice)}"] if choice else [])]
    failed = clashing and pip("uninstall", "--yes", *clashing)
    if failed or pip(*INSTALL, "-c", "constraints.txt", *wanted):
        sys.exit(
            "The installation failed; pip's message is above. After a network or disk problem, "
            "run this again. Otherwise see docs/installing.md."
        )
    STAMP.write_text(fingerprint() + extras)


def check(commands: list[list[str]], variables: Mapping[str, str] = os.environ) -> int:
    for arguments in commands:
        print("\n$ python", " ".join(arguments), flush=True)
        if run([str(PYTHON), *arguments], variables):
            print("\nThis check failed.", file=sys.stderr)
            return 1
    return 0


def check_on_gpu(part: str) -> int:
    variables = dict(os.environ)
    device = variables.pop("RLCOURSE_DEVICE", "") or "cuda"
    backend = "mps" if device.startswith("mps") else "cuda"
    if run([str(PYTHON), "-c", f"import sys, torch; sys.exit(not torch.{backend}.is_available())"]):
        sys.exit(
            f"torch finds no {backend.upper()} GPU. `rlcourse doctor` shows what it can see. "
            "Set RLCOURSE_DEVICE to mps on a Mac, and to cuda or nothing elsewhere."
        )
    if part in GPU_LESSONS:
        lessons = [f"notebooks/{name}.ipynb" for name in GPU_LESSONS[part]]
        return check([[*RUN_LESSONS, *lessons]], {**variables, "RLCOURSE_DEVICE": device})
    benchmarks = [["-m", "benchmarks.gpu"]] if backend == "cuda" else []  # it times CUDA graphs
    tests = ["tests/agents/test_devices.py", "tests/test_pretend_cuda.py"]
    tests += ["tests/workshops", "tests/minimal"]
    return check([[*PYTEST, *tests], *benchmarks], variables)


def test(names: list[str]) -> int:
    for part in [part for name in names for part in (GPU_PARTS if name == "gpu" else [name])]:
        if check(CHECKS[part]) if part in CHECKS else check_on_gpu(part):
            return 1
    return 0 if names else check(EVERYTHING)


def main(arguments: list[str]) -> int:
    torch_choice, arguments = take_torch_option(arguments)
    command, rest = (arguments[0], arguments[1:]) if arguments else ("", [])
    if command in ("-h", "--help"):
        print(__doc__)
        return 0
    opens_lab = not command or command.startswith("-")
    tests = command == "test" and set(rest) <= {*CHECKS, "gpu", *GPU_PARTS}
    if not (opens_lab or tests or arguments in (["install"], ["docs"])):
        print(f"start.py does not know '{' '.join(arguments)}'.\n\n{__doc__}", file=sys.stderr)
        return 2
    refuse_unsupported_machines()
    install(FOR_LEARNERS if opens_lab else FOR_ALL, torch_choice)
    if opens_lab:
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for JupyterLab to answer
        return run([str(PYTHON), "-c", OPEN_LAB, *arguments])
    if command == "docs":
        return run([str(PYTHON), "tools/build_site.py"])
    return test(rest) if tests else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
