import ast
import importlib.util
import os
import shutil
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = Path(__file__).parents[1] / "start.py"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """start.py in a folder of its own, recording its commands in place of running them."""
    for name in ("start.py", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).write_bytes(SCRIPT.with_name(name).read_bytes())
    spec = importlib.util.spec_from_file_location("start", tmp_path / "start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.commands, module.devices, module.failing = [], [], "nothing fails"

    def run(command, variables=os.environ):
        module.commands.append(" ".join(command[1:]))
        module.devices.append(variables.get("RLCOURSE_DEVICE"))
        if "--clear" in command:
            shutil.rmtree(module.VENV)
        module.BIN.mkdir(parents=True, exist_ok=True)
        module.PYTHON.touch()
        if "venv" in command:
            (module.VENV / "pyvenv.cfg").write_text(
                "version = {}.{}.{}".format(*python.version_info)
            )
        return int(
            any(module.failing in word for word in command[1:] if not Path(word).is_absolute())
        )

    python = SimpleNamespace(
        version_info=(3, 12, 1), executable="python", exit=sys.exit, stderr=sys.stderr
    )
    monkeypatch.setattr(module, "run", run)
    monkeypatch.setattr(module, "sys", python)
    monkeypatch.setattr(module.signal, "signal", lambda *_: None)
    monkeypatch.delenv("RLCOURSE_DEVICE", raising=False)
    monkeypatch.delenv("RLCOURSE_TORCH_INDEX", raising=False)
    move_to(module, "Linux", "x86_64")
    return module


def move_to(start, system, machine):
    start.platform = SimpleNamespace(system=lambda: system, machine=lambda: machine)


def add_package(start, name_and_version):
    packages = sysconfig.get_path("purelib", "venv", {"base": str(start.VENV)})
    Path(packages, f"{name_and_version}.dist-info").mkdir(parents=True)


def pip_commands(start):
    return [command for command in start.commands if command.startswith("-m pip")]


def test_needs_only_the_standard_library_and_parses_on_old_pythons():
    tree = ast.parse(SCRIPT.read_text(encoding="utf-8"), feature_version=(3, 7))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert {name.split(".")[0] for name in names} <= sys.stdlib_module_names


def test_installs_once_and_then_opens_jupyterlab(start):
    for _ in range(2):
        assert start.main(["--no-browser"]) == 0
    assert sum("pip install" in command for command in start.commands) == 1
    assert start.commands[-1].endswith("--no-browser")
    assert start.OPEN_LAB in start.commands[-1]


def test_installs_again_for_the_tools_and_when_the_versions_change(start):
    start.main([])
    for _ in range(2):  # first for the tools, and then for the new version
        start.commands.clear()
        start.main(["install"]), start.main([])
        assert sum(".[dev]" in command for command in start.commands) == 1
        assert not any(start.FOR_LEARNERS in command for command in start.commands)
        (start.ROOT / "constraints.txt").write_text("torch==3")


def test_a_failed_installation_is_tried_again(start):
    start.failing = "install"
    for _ in range(2):
        with pytest.raises(SystemExit, match="installation failed"):
            start.main([])


def test_a_failed_check_fails_the_command(start):
    assert start.main(["test"]) == 0
    assert "--nbval-lax" in start.commands[-1]
    start.failing = "mypy"
    assert start.main(["test"]) == 1


@pytest.mark.parametrize("arguments", [["tset"], ["test", "units"], ["test", "gpu-8"]])
def test_an_unknown_command_installs_nothing(start, arguments):
    assert (start.main(arguments), start.commands) == (2, [])


@pytest.mark.parametrize("version", [(3, 7, 9), (3, 10, 13), (3, 15, 0)])
def test_an_unsupported_python_is_refused_before_anything_is_made(start, version):
    start.sys.version_info = version
    with pytest.raises(SystemExit, match=rf"3.11 to 3.14, and this is 3.{version[1]}.*python.org"):
        start.main([])
    assert start.main(["--help"]) == 0
    assert not start.VENV.exists()


def test_an_intel_mac_is_refused_and_apple_silicon_is_not(start):
    move_to(start, "Darwin", "x86_64")
    with pytest.raises(SystemExit, match=r"Intel Macs.*hosted notebook"):
        start.main([])
    assert not start.VENV.exists()
    move_to(start, "Darwin", "arm64")
    assert start.main([]) == 0


def test_the_venv_follows_the_python_and_keeps_the_choice_of_torch(start, capsys):
    start.main(["--torch", "cpu"])
    (start.VENV / "old package").touch()
    start.commands.clear()
    start.sys.version_info = 3, 14, 0
    start.main([])
    assert ".venv has Python 3.12, and this is 3.14" in capsys.readouterr().out
    assert not (start.VENV / "old package").exists()
    torch, course = pip_commands(start)
    assert torch.endswith("+cpu")
    assert start.FOR_LEARNERS in course


@pytest.mark.parametrize("line", ["version = 3.12.0", "version_info = 3.12.9.final.0", ""])
def test_a_good_venv_from_the_last_release_is_kept(start, line):
    start.BIN.mkdir(parents=True)
    start.PYTHON.touch()
    (start.VENV / "pyvenv.cfg").write_text(f"home = /opt/python3.9\n{line}\n")
    (start.VENV / "installed.txt").write_text(start.fingerprint() + "dev")
    assert (start.main(["install"]), start.commands) == (0, [])


@pytest.mark.parametrize(("minor", "removed"), [(11, True), (13, True), (14, False)])
def test_pygame_ce_makes_way_where_pygame_has_a_wheel(start, minor, removed):
    start.sys.version_info = 3, minor, 0
    add_package(start, "pygame_ce-2.5.8")
    start.main(["install"])
    assert pip_commands(start)[:-1] == ["-m pip uninstall --yes pygame-ce"] * removed


@pytest.mark.parametrize(
    ("arguments", "build", "last_command"),
    [
        ("--torch cpu", "cpu", "open_clone()"),
        ("--port 9000 --torch cuda --no-browser", "cu130", "open_clone() --port 9000 --no-browser"),
        ("install --torch=cu126", "cu126", ".[dev] torch==2.13.0+cu126"),
        ("--torch cpu docs", "cpu", "build_site.py"),
        ("test --torch cpu lessons", "cpu", "notebooks"),
    ],
)
def test_any_command_can_choose_the_build_of_torch(start, arguments, build, last_command):
    (start.ROOT / "constraints.txt").write_text("pytorch==1\ntorch==2.13.0\n")
    assert start.main(arguments.split()) == 0
    assert pip_commands(start)[0].endswith(f"pytorch.org/whl/{build} torch==2.13.0+{build}")
    assert start.commands[-1].endswith(last_command)


def test_a_build_that_is_there_already_is_only_remembered(start):
    start.main(["install"])
    add_package(start, f"torch-{start.torch_version('cpu')}")
    start.commands.clear()
    assert (start.main(["install", "--torch", "cpu"]), start.commands) == (0, [])
    (start.ROOT / "constraints.txt").write_text("torch==3")
    start.main(["install"])
    assert pip_commands(start)[0].endswith("/cpu torch==3+cpu")


def test_a_switch_that_fails_halfway_is_finished_by_the_next_start(start):
    start.main(["install"])
    start.failing = "constraints.txt"
    with pytest.raises(SystemExit, match="installation failed"):
        start.main(["install", "--torch", "cu126"])
    start.failing = "nothing fails"
    start.commands.clear()
    start.main(["install"])
    assert start.commands[-1].endswith("+cu126")


@pytest.mark.parametrize("option", ["--torch", "--torch=", "--torch gpu", "--torch cu12.6"])
def test_a_bad_build_is_refused(start, option):
    with pytest.raises(SystemExit, match="takes cpu, cuda or"):
        start.main(option.split())
    assert not start.commands


def test_a_mac_has_no_build_to_choose(start):
    move_to(start, "Darwin", "arm64")
    with pytest.raises(SystemExit, match=r"macOS.*Leave --torch out"):
        start.main(["--torch", "cpu"])
    assert not start.commands


def gpu_checks(start, name):
    """Each check that `test NAME` runs, with the device that it is given."""
    start.main(["install"])
    start.commands.clear(), start.devices.clear()
    assert start.main(["test", name]) == 0
    both = zip(start.commands, start.devices, strict=True)
    return [(command, device) for command, device in both if "is_available" not in command]


def test_each_lesson_is_in_exactly_one_gpu_part(start):
    parts = [check for number in range(1, 8) for check in gpu_checks(start, f"gpu-{number}")]
    assert parts == gpu_checks(start, "gpu")
    words = [word for command, _ in parts if "--nbval-lax" in command for word in command.split()]
    lessons = sorted(SCRIPT.parent.glob("notebooks/[0-9][0-9]_*.ipynb"))
    assert [SCRIPT.parent / word for word in words if word.endswith(".ipynb")] == lessons


@pytest.mark.parametrize("theirs", [None, "cuda:1", "mps"])
def test_only_the_lessons_are_given_the_device(start, monkeypatch, theirs):
    if theirs:
        monkeypatch.setenv("RLCOURSE_DEVICE", theirs)
    checks = gpu_checks(start, "gpu")
    tests = "tests/agents/test_devices.py tests/test_pretend_cuda.py tests/workshops tests/minimal"
    others = [(f"-m pytest -q {tests}", None), ("-m benchmarks.gpu", None)]
    assert checks[:-6] == (others[:1] if theirs == "mps" else others)
    assert [device for _, device in checks[-6:]] == [theirs or "cuda"] * 6


@pytest.mark.parametrize("name", ["gpu", "gpu-1", "gpu-5"])
def test_without_a_gpu_no_check_starts(start, name):
    start.failing = "torch.cuda.is_available"
    with pytest.raises(SystemExit, match=r"no CUDA GPU.*rlcourse doctor"):
        start.main(["test", name])
    assert not any("-m pytest" in command for command in start.commands)
