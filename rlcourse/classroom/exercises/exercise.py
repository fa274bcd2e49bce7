"""What a check needs to know about one exercise."""

from collections.abc import Callable
from typing import NamedTuple


class Exercise(NamedTuple):
    signature: str
    cases: Callable[[], list[tuple]]
    mistakes: dict[str, Callable]  # what to say, and the wrong rule that earns it
    differentiable: int = 0  # how many arguments, from the first, a gradient must reach


PAST_TERMINAL = (
    "your target bootstraps past a terminal state. When terminated, it is just the reward."
)
FLIPPED = (
    "terminated is the wrong way round. The future counts when it is 0, so use 1 - terminated."
)
UNDISCOUNTED = "the next state's value is not discounted."
LOST_REWARD = "the last step's reward is lost. Only the next state's value is zeroed at the end."
