import pytest
from classwork import SameProcess, tiny_master

from rlcourse_teaching import marking, sandbox
from rlcourse_teaching.release import Master


@pytest.fixture
def master(tmp_path):
    (tmp_path / "in").mkdir()
    return Master(tiny_master(tmp_path))


@pytest.fixture
def without_kernels(monkeypatch):
    monkeypatch.setattr(marking, "Kernel", SameProcess)
    monkeypatch.setattr(sandbox, "fault", lambda: "")
