"""A notebook-first course in deep reinforcement learning."""

from importlib.metadata import version

from rlcourse.api import Transfer, load, pretrained, reference, train
from rlcourse.errors import UsageError, UsageWarning
from rlcourse.run import Run
from rlcourse.sweeps import sweep
from rlcourse.sweeps.results import Sweep, load_sweep
from rlcourse.training.callbacks import StopWhen
from rlcourse.training.loop import Callback

__version__ = version("rlcourse")
__all__ = [
    "Callback",
    "Run",
    "StopWhen",
    "Sweep",
    "Transfer",
    "UsageError",
    "UsageWarning",
    "load",
    "load_sweep",
    "pretrained",
    "reference",
    "sweep",
    "train",
]
