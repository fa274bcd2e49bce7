"""What a notebook can reach from a real kernel. All that it aims at is made here."""

import os
import select
import shutil
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from classwork import as_bytes, edited, solved, tiny_master
from nbformat.v4 import new_code_cell
from typer.testing import CliRunner

import rlcourse as rl
from rlcourse import cli, doctor
from rlcourse_teaching import sandbox
from rlcourse_teaching.batch import grade
from rlcourse_teaching.kernel import Halted, Kernel, Limits
from rlcourse_teaching.release import Master

ROOT = Path(__file__).parents[2]
ARGUMENTS = ["grade", "tiny.ipynb", "in", "--out", "marks"]


@pytest.fixture
def master(tmp_path):
    master = Master(tiny_master(tmp_path))
    Path("in").mkdir()
    Path("in/ada.ipynb").write_bytes(as_bytes(solved(master, double="return 2 * x  # Ada's")))
    return master


@pytest.fixture
def bwrap(tmp_path, monkeypatch):
    """Put a shell script in bubblewrap's place."""

    def install(script):
        (path := tmp_path / "bin/bwrap").parent.mkdir()
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")

    sandbox.fault.cache_clear()
    yield install
    sandbox.fault.cache_clear()


def grade_with(master, *sources):
    """Grade Ada, and Bo, who has added these cells. Return Bo's row, and all that he is shown."""
    own = edited(solved(master), "q2", "The model answer.", "Bo's answer.")
    Path("in/bo.ipynb").write_bytes(as_bytes([*map(new_code_cell, sources), *own]))
    _, row = grade(master.path, Path("in"), Path("marks"), workers=1)
    assert row["q1"] == "2"
    return row, Path("marks/feedback/bo.html").read_text()


def test_a_notebook_learns_nothing_of_the_teachers(master, tmp_path, monkeypatch):
    monkeypatch.setenv("CANVAS_TOKEN", "a-made-up-token")
    private = [master.path, tmp_path / "in/ada.ipynb", tmp_path / "marks/gradebook.db"]
    row, page = grade_with(
        master,
        *(f"raise ValueError(open({str(path)!r}, 'rb').read())" for path in private),
        "import os\nassert 'COLAB_GPU' in os.environ, os.environ.get('CANVAS_TOKEN', 'unset')",
        "import glob\nseen = [open(each).read() for each in glob.glob('/proc/*/environ')]\n"
        "assert os.listdir(), f'empty, with {sum(\"TOKEN\" in each for each in seen)} tokens'",
    )
    assert row["status"].count("is missing") == len(private)
    assert "AssertionError: unset" in page
    assert "empty, with 0 tokens" in page
    assert not any(secret in page for secret in ("model answer", "Ada", "made-up"))


def test_a_notebook_sees_no_master_or_answer_in_the_clone():
    """An editable install puts the clone and its folder `teaching` on sys.path."""
    private = ["teaching/assignments/a1_replay.ipynb", "teaching/answers/a1_replay.py", "README.md"]
    with closing(Kernel(Limits(), threading.Event())) as kernel:
        for path in (ROOT / name for name in private):
            assert path.exists()
            assert kernel.run(f"open({str(path)!r})").error == "FileNotFoundError"
        assert kernel.run("import answers.a1_replay").error == "ModuleNotFoundError"


def test_a_notebook_changes_nothing_outside_its_folder(master, tmp_path):
    subprocess.run(["git", "init", "-q"], check=True)
    Path("class.csv").write_text("id\nada\nbo\n")
    name = uuid.uuid4().hex
    folders = *sys.path[-3:], sandbox.LIBRARY, sandbox.GRADER, "/tmp", tmp_path
    new = [Path(folder, name) for folder in folders]
    try:
        row, _ = grade_with(
            master,
            f"!git -C {tmp_path} clean -fdq",
            *(f"open({str(path)!r}, 'w').write('x')" for path in [tmp_path / "class.csv", *new]),
            "pip install --target . --no-deps not-a-package",
            "open('mine', 'w').write('x'), open('/tmp/mine', 'w').write('x')\nassert 0, 'ok'",
        )
        assert not [path for path in new if path.exists()]
    finally:
        for path in new:
            path.unlink(missing_ok=True)
    assert "Read-only file system" in row["notes"]
    assert "AssertionError: ok" in row["notes"]
    assert Path("class.csv").read_text() == "id\nada\nbo\n"
    assert master.path.exists()


def test_a_notebook_reaches_no_server_and_leaves_no_process(master, tmp_path_factory):
    path, name = str(tmp_path_factory.mktemp("s") / "s"), uuid.uuid4().hex
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(path, family=socket.AF_UNIX) as local,
        socket.create_server(f"\0{name}", family=socket.AF_UNIX) as abstract,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        servers = tcp, local, abstract, udp
        clients = (
            f"import socket\ns = socket.socket({each.family:d}, {each.type:d})\n"
            f"s.connect({each.getsockname()!r})\ns.send(b'x')"
            for each in servers
        )
        child = f"{{sys.executable}} -c 'import time; time.sleep(60)' {name}"
        detach = f'import os, sys\nassert os.system(f"setsid --fork {child}"), "started"'
        row, _ = grade_with(master, *clients, detach)
        assert not select.select(servers, [], [], 0)[0]
    assert row["notes"].count("ConnectionRefusedError") == 2
    assert "AssertionError: started" in row["notes"]
    left = [each for each in psutil.process_iter(["cmdline"]) if name in str(each.info["cmdline"])]
    _, alive = psutil.wait_procs(left, timeout=10)
    for process in alive:
        process.kill()
    assert not alive


def test_a_notebook_cannot_fill_the_disk():
    with (
        closing(Kernel(Limits(), threading.Event())) as kernel,
        pytest.raises(Halted, match="files"),
    ):
        kernel.run("import time\nopen('/tmp/big', 'w').truncate(3 * 10**9)\ntime.sleep(20)")


@pytest.fixture
def no_sandbox(bwrap):
    bwrap("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")


def test_without_a_sandbox_nobody_is_graded(master, no_sandbox):
    with pytest.raises(rl.UsageError, match=r"uid map.*apt install bubblewrap.*--disposable"):
        cli.app(ARGUMENTS, standalone_mode=False)
    assert not Path("marks/grades.csv").exists()


def test_the_doctor_says_why_there_is_no_sandbox(no_sandbox):
    assert "uid map" in doctor.CHECKS["sandbox"]()


def test_disposable_grades_without_a_sandbox_for_one_run_only(master, no_sandbox):
    assert "without isolation" in CliRunner().invoke(cli.app, [*ARGUMENTS, "--disposable"]).output
    assert "ada,ada,2," in Path("marks/grades.csv").read_text()
    Path("in/bo.ipynb").write_bytes(Path("in/ada.ipynb").read_bytes())
    with pytest.raises(rl.UsageError, match="cannot be isolated"):  # the flag is not remembered
        cli.app(ARGUMENTS, standalone_mode=False)


def test_a_kernel_that_does_not_start_stops_grading_with_a_message(master, bwrap):
    bwrap(f'case "$*" in *ipykernel_launcher*) exit 1;; esac; exec {shutil.which("bwrap")} "$@"')
    with pytest.raises(rl.UsageError, match="no kernel starts"):
        cli.app(ARGUMENTS, standalone_mode=False)


def test_the_trial_finds_each_way_in_which_a_sandbox_can_fail(bwrap):
    bwrap('while [ "$1" != --chdir ]; do shift; done; shift 2; exec "$@"')
    for escape in ("read your files", "use the network", "leave a process", "change your files"):
        assert escape in sandbox.fault()


def test_private_files_among_the_programs_are_refused():
    with pytest.raises(rl.UsageError, match="Move it out"):
        sandbox.require([Path("tiny.ipynb"), sandbox.LIBRARY / "marks"])


def test_a_python_that_is_reached_through_links_runs(tmp_path, monkeypatch):
    (tmp_path / "local").mkdir()
    (tmp_path / "local/python").symlink_to(Path(sys.executable).resolve())
    (tmp_path / "venv/bin").mkdir(parents=True)
    (python := tmp_path / "venv/bin/python").symlink_to(tmp_path / "local/python")
    monkeypatch.setattr(sys, "executable", str(python))
    (folder := tmp_path / "kernel").mkdir()
    readable = [*sandbox.readable_paths(), python.parent]
    command = sandbox.isolated([str(python), "-c", "print(6 * 7)"], folder, readable)
    assert subprocess.check_output(command, env=sandbox.prepare(folder)) == b"42\n"


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_endless_printing_is_named_as_that_however_quick_the_processor(stream):
    with closing(Kernel(Limits(gigabytes=0.4), threading.Event())) as kernel:
        assert kernel.run("sys").error == "NameError"
        # As if the loop could fill the memory before the kernel's timer sends anything.
        assert not kernel.run(f"import sys; sys.{stream}.flush_interval = 999").error
        with pytest.raises(Halted, match=r"printed.*20 MB"):
            kernel.run(f"while True: print('x' * 9999, file=sys.{stream})")
