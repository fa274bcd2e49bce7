"""For Double DQN: the maximisation-bias example of Sutton and Barto (2018, Example 6.7)."""

from typing import Any

from rlcourse.envs.diagnostic.common import RENDERS, draw, put
from rlcourse.envs.finite import FiniteTask, Outcome
from rlcourse.errors import whole_number

STREET, INSIDE = 0, 1


class SlotMachines(FiniteTask):
    """In the street, even actions enter a casino, and odd ones go home, which pays 0.

    Inside, each action plays one of the `machines` once, which wins or loses 1 and charges `fee`.
    """

    metadata = RENDERS

    def __init__(
        self, machines: int = 128, fee: float = 0.3, render_mode: str | None = None
    ) -> None:
        self.machines, self.render_mode = whole_number("machines", machines, 2, 1_000), render_mode
        doors = [Outcome(INSIDE)], [Outcome(STREET, terminated=True)]
        bet = [Outcome(STREET, luck - fee, True, probability=0.5) for luck in (-1, 1)]
        actions = range(self.machines)
        super().__init__([[doors[a % 2] for a in actions], [bet for _ in actions]], starts=[STREET])

    def render(self) -> Any:
        return draw(
            "     aaaa", put("+....aaaa", 6 if self.state == INSIDE else 2, "@"), "     aaaa"
        )
