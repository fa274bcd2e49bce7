"""Environments: `make` builds and checks any of them, in the form that agents expect."""

from rlcourse.envs.config import TaskConfig
from rlcourse.envs.factory import make
from rlcourse.envs.finite import FiniteTask, Outcome, true_values
from rlcourse.envs.names import resolve_id

__all__ = ["FiniteTask", "Outcome", "TaskConfig", "make", "resolve_id", "true_values"]
