"""How long to hold an action. J is the longest hold."""

from collections.abc import Sequence

from torch import Tensor

from rlcourse.rules.shapes import check_shapes


def skip_transitions(
    rewards: Sequence[float], gamma: float, planned: int, terminated: bool
) -> list[tuple[int, int, float]]:
    """What the m-th step of a hold teaches: (i, j, R) for "from state i, holding j steps pays R".

    `rewards` are the hold's m rewards so far. If that step ended the episode, every longer skip
    that fits in the `planned` hold would have ended it in the same way.
    """
    m, skips, total = len(rewards), [], 0.0
    for i in reversed(range(m)):
        total = rewards[i] + gamma * total
        longest = planned - i if terminated else m - i
        skips += [(i, j, total) for j in range(m - i, longest + 1)]
    return skips


def figar_value(logits: Tensor, q: Tensor) -> Tensor:
    """Σ_j p_j Q_j: a state's value if the repetition j is drawn from p = softmax(logits)."""
    check_shapes(logits=(logits, "B J"), q=(q, "B J"))
    return (logits.softmax(dim=1) * q).sum(dim=1)
