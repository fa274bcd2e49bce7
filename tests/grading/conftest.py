from functools import cache

import pytest
from classwork import SameProcess, tiny_master
from nbgrader import api

from rlcourse.grading import marking
from rlcourse.grading.release import Master

ALEMBIC_VERSION = cache(api.get_alembic_version)  # which starts a program for each new gradebook


@pytest.fixture
def master(tmp_path):
    (tmp_path / "in").mkdir()
    return Master(tiny_master(tmp_path))


@pytest.fixture
def without_kernels(monkeypatch):
    monkeypatch.setattr(marking, "Kernel", SameProcess)
    monkeypatch.setattr(api, "get_alembic_version", ALEMBIC_VERSION)
