"""What agents remember."""

from rlcourse.memory.approximate import make_index
from rlcourse.memory.dictionary import Dictionary, state_id
from rlcourse.memory.holds import Hold, Skip, SkipBatch, SkipReplay
from rlcourse.memory.replay import Batch, Replay
from rlcourse.memory.sequences import SequenceReplay, Windows
from rlcourse.memory.trajectory import Trajectory

__all__ = [
    "Batch",
    "Dictionary",
    "Hold",
    "Replay",
    "SequenceReplay",
    "Skip",
    "SkipBatch",
    "SkipReplay",
    "Trajectory",
    "Windows",
    "make_index",
    "state_id",
]
