import pytest
from classwork import SameProcess, counting_master, tiny_master

from rlcourse_teaching import marking, sandbox
from rlcourse_teaching.release import Master


@pytest.fixture
def master(tmp_path):
    (tmp_path / "in").mkdir()
    return Master(tiny_master(tmp_path))


@pytest.fixture
def work(tmp_path):
    """Return a function that makes a notebook worth a given number of marks, out of 15."""
    return counting_master(tmp_path)


@pytest.fixture
def without_kernels(monkeypatch):
    monkeypatch.setattr(marking, "Kernel", SameProcess)
    monkeypatch.setattr(sandbox, "fault", lambda: "")
