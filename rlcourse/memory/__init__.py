"""What agents remember."""

from rlcourse.memory.replay import Batch, Replay

__all__ = ["Batch", "Replay"]
