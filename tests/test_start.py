import ast
import importlib.util
import sys
from pathlib import Path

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
    module.commands, module.failing = [], "nothing fails"

    def run(command):
        module.commands.append(" ".join(command[1:]))
        module.BIN.mkdir(parents=True, exist_ok=True)
        module.PYTHON.touch()
        return int(module.failing in command)

    monkeypatch.setattr(module, "run", run)
    monkeypatch.setattr(module.signal, "signal", lambda *_: None)
    return module


def test_needs_only_the_standard_library_and_parses_on_old_pythons():
    tree = ast.parse(SCRIPT.read_text(encoding="utf-8"), feature_version=(3, 7))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert names <= sys.stdlib_module_names


def test_installs_once_and_again_when_the_versions_change(start):
    for _ in range(2):
        assert start.main(["--no-browser"]) == 0
    assert sum("pip install" in command for command in start.commands) == 1
    assert start.commands[-1].endswith("--no-browser")
    assert start.FIRST_LESSON in start.commands[-1]
    assert (SCRIPT.parent / "notebooks" / start.FIRST_LESSON).exists()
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


@pytest.mark.parametrize("arguments", [["tset"], ["test", "units"]])
def test_an_unknown_command_installs_nothing(start, arguments):
    assert (start.main(arguments), start.commands) == (2, [])
