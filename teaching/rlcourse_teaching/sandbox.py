"""Keeps a student's code away from the teacher's files, variables, network and processes."""

import json
import os
import shutil
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import rlcourse
from rlcourse.api import ASSETS
from rlcourse.errors import UsageError
from rlcourse.training.devices import ONE_THREAD

LIBRARY = Path(rlcourse.__file__).parent
GRADER = Path(__file__).parent
# A whole prefix is never readable, since a course folder can lie in one, as /usr/src/app does.
PARTS_OF_A_PREFIX = "bin", "lib", "lib64", "pyvenv.cfg", "Python", "Resources"
SYSTEM_FILES = (
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/usr/share/zoneinfo"),
    *("/sys/devices/system/cpu", "/nix/store", "/opt/homebrew/Cellar", "/opt/homebrew/opt"),
)
# macOS cannot end a detached process, so this does not allow process-fork.
MACOS_PROFILE = """(version 1) (deny default) (import "system.sb")
(deny process-info*) (allow process-info* signal (target self))
(allow process-exec sysctl-read file-read-metadata ipc-posix-sem)
(allow file-read* file-map-executable {readable})
(allow file* network* {folder})"""
ADVICE = {
    "linux": "Install bubblewrap, as with `sudo apt install bubblewrap`. Ubuntu 24.04 and most "
    "containers must also be told to allow it: see 'Isolation' in the manual's page on teaching.",
    "darwin": "The grader uses macOS's own sandbox-exec. If that fails, grade in a Linux machine.",
    "win32": "On Windows, grade in WSL 2: run `wsl --install`, and install the course and "
    "bubblewrap there.",
}
# This prints each thing that it should not be able to do.
TRIAL = """
import contextlib, importlib.util, os, pathlib, socket, sys, time
private, readable, port = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), int(sys.argv[3])
assert importlib.util.find_spec("rlcourse") and importlib.util.find_spec("ipykernel")
pathlib.Path("own").write_text(readable.read_text())
with contextlib.suppress(OSError):
    private.read_text(), print("read your files")
with contextlib.suppress(OSError):
    socket.create_connection(("127.0.0.1", port), 2), print("use the network")
for path in private, readable:
    with contextlib.suppress(OSError):
        path.write_text("changed")
sys.stdout.flush()
with contextlib.suppress(OSError):
    if not os.fork():
        os.setsid(), time.sleep(3), print("leave a process running")
"""


def _libraries() -> list[Path]:
    return [Path(site.getusersitepackages())] if site.ENABLE_USER_SITE else []


def readable_paths() -> list[Path]:
    """List what a notebook may read: Python, its libraries and the course's two packages.

    This must not follow sys.path. In a clone, that includes the folder with the masters.
    """
    prefixes = {"/", "/usr", sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)}
    paths = {Path(prefix, part) for prefix in prefixes for part in PARTS_OF_A_PREFIX}
    paths |= {*map(Path, [*SYSTEM_FILES, *site.getsitepackages()]), *_libraries()}
    paths |= {LIBRARY, GRADER, ASSETS, *LIBRARY.parent.glob("rlcourse-*.dist-info")}
    paths = set(filter(Path.exists, paths))
    return sorted(path for path in paths if not paths.intersection(path.parents))


def prepare(folder: Path) -> dict[str, str]:
    """Make `work` and `tmp` in a kernel's folder, and return all the variables that it gets."""
    for name in ("work", "tmp"):
        (folder / name).mkdir()
    variables = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(folder / "tmp"))
    variables |= dict.fromkeys(("USER", "USERNAME"), "student")
    variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    variables["PYTHONPATH"] = os.pathsep.join(map(str, [LIBRARY.parent, *_libraries()]))
    if os.name == "nt":
        variables["SYSTEMROOT"] = os.environ["SYSTEMROOT"]
    variables["MPL_IGNORE_SYSTEM_FONTS"] = "1"  # or each kernel would list them anew
    # Without an index, pip fails at once instead of waiting for the network.
    return variables | ONE_THREAD | {"CUDA_VISIBLE_DEVICES": "", "PIP_NO_INDEX": "1"}


def isolated(command: list[str], folder: Path, readable: list[Path]) -> list[str]:
    """Wrap the command so that it can write only in `folder`, and otherwise read `readable`."""
    if sys.platform == "darwin":
        rules = {"readable": _subpaths(readable), "folder": _subpaths([folder])}
        return ["/usr/bin/sandbox-exec", "-p", MACOS_PROFILE.format(**rules), *command]
    options: list[str | Path] = ["--unshare-all", "--cap-drop", "ALL", "--new-session"]
    # A kernel that is told of its parent would not find it in the sandbox, and exit.
    options += ["--die-with-parent", "--unsetenv", "JPY_PARENT_PID", "--proc", "/proc"]
    options += ["--dev", "/dev", "--bind", folder / "tmp", "/dev/shm", "--remount-ro", "/dev"]
    options += ["--bind", folder / "tmp", "/tmp", "--bind", folder, folder]
    for path in readable:
        options += ["--ro-bind", path, path]
    link = Path(sys.executable)
    while link.is_symlink():  # which can lead through a folder such as ~/.local/bin
        link = Path(os.path.normpath(link.parent / link.readlink()))
        if not any(map(link.is_relative_to, readable)):
            options += ["--symlink", link.resolve(), link]
    options += ["--remount-ro", "/", "--chdir", folder / "work"]
    return [shutil.which("bwrap") or "bwrap", *map(str, options), *command]


def _subpaths(paths: list[Path]) -> str:
    return " ".join(f"(subpath {json.dumps(str(p.resolve()), ensure_ascii=False)})" for p in paths)


@cache
def fault() -> str:
    """Try the sandbox on scratch files. Return why it does not isolate, or nothing if it does."""
    if os.name == "nt":
        return "Windows has no sandbox that the grader can use"
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as server:
        folder, private, readable = (Path(name, each) for each in ("kernel", "master", "library"))
        folder.mkdir()
        private.touch()
        readable.touch()
        trial = sys.executable, "-c", TRIAL, private, readable, server.getsockname()[1]
        command = isolated([*map(str, trial)], folder, [*readable_paths(), readable])
        try:
            done = subprocess.run(
                command, env=prepare(folder), cwd=folder / "work", capture_output=True, text=True
            )
        except OSError:
            return f"{command[0]} is not installed"
        if done.returncode:
            return f"the sandbox does not start ({''.join(done.stderr.splitlines()[-1:])})"
        escapes = done.stdout.splitlines()
        escapes += ["change your files"] if private.read_text() or readable.read_text() else []
        return f"in a trial, code could still {' and '.join(escapes)}" if escapes else ""


def advice() -> str:
    """Say how to get a sandbox on this system."""
    return ADVICE.get(sys.platform, "Grade on Linux, with bubblewrap installed.")


def require(private: Iterable[Path]) -> None:
    """Refuse to go on unless the sandbox works, and hides each of the `private` paths."""
    if cause := fault():
        raise UsageError(
            f"Nobody was graded, because students' code cannot be isolated here: {cause}. "
            f"{advice()} Or, if this machine is thrown away afterwards and holds nothing that a "
            "student may not read or change, give --disposable."
        )
    for path in private:
        for readable in readable_paths():
            if path.resolve().is_relative_to(readable.resolve()):
                raise UsageError(
                    f"Students' code could read {path}, since it needs the programs in "
                    f"{readable}. Move it out of that folder."
                )
