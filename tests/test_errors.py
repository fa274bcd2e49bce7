"""A missing extra gets a command that needs no course folder, and no `rlcourse` from an index."""

import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from rlcourse.errors import UsageError, require_extra

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))


@pytest.mark.parametrize("python", ["/env/bin/python", "/my env/bin/python"])
@pytest.mark.parametrize("extra", ["classroom", "cluster", "tensorboard", "video"])
def test_the_command_installs_the_extras_requirements_into_this_python(monkeypatch, extra, python):
    monkeypatch.setattr(sys, "executable", python)
    with pytest.raises(UsageError) as refusal:
        require_extra("a_module_that_is_missing", extra)
    words = shlex.split(str(refusal.value).partition(": ")[2])
    assert words[:4] == [python, "-m", "pip", "install"]
    wanted = PROJECT["project"]["optional-dependencies"][extra]
    assert set(map(Requirement, words[4:])) == set(map(Requirement, wanted))
