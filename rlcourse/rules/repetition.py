"""Action repetition: how long to repeat an action. J is the longest skip."""

from collections.abc import Sequence

from torch import Tensor

from rlcourse.rules.shapes import check_shapes


def skip_transitions(
    rewards: Sequence[float], gamma: float, planned: int, terminated: bool
) -> list[tuple[int, int, float]]:
    """List what a repetition's m-th step teaches: (i, j, R) if j steps from state i pay R.

    `rewards` are its m rewards so far. If that step ended the episode, every longer skip
    that fits in the `planned` repetition would have ended it in the same way.
    """
    m, skips, total = len(rewards), [], 0.0
    for i in reversed(range(m)):
        total = rewards[i] + gamma * total
        longest = planned - i if terminated else m - i
        skips += [(i, j, total) for j in range(m - i, longest + 1)]
    return skips


def figar_value(logits: Tensor, q: Tensor) -> Tensor:
    """Return Σ_j p_j Q_j, a state's value if the repetition j is drawn from softmax(logits)."""
    check_shapes(logits=(logits, "B J"), q=(q, "B J"))
    return (logits.softmax(dim=1) * q).sum(dim=1)
