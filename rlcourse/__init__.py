"""A notebook-first course in deep reinforcement learning."""

from importlib.metadata import version

from rlcourse.api import Transfer, load, pretrained, reference, train
from rlcourse.errors import UsageError
from rlcourse.sweeps import sweep
from rlcourse.training.callbacks import StopWhen
from rlcourse.training.loop import Callback
from rlcourse.training.run import Run

__version__ = version("rlcourse")
__all__ = [
    "Callback",
    "Run",
    "StopWhen",
    "Transfer",
    "UsageError",
    "load",
    "pretrained",
    "reference",
    "sweep",
    "train",
]
