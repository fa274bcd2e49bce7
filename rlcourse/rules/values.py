"""How action values are learned. B is the batch size and A the number of actions."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from rlcourse.rules.shapes import check_shapes


def q_update(
    q: float, reward: float, terminated: bool, next_q: np.ndarray, gamma: float, alpha: float
) -> float:
    """Move Q(s,a) a fraction α of the way to y = r + γ (1 − d) max_b Q(s′,b), and return it."""
    target = reward + gamma * (1 - terminated) * next_q.max()
    return q + alpha * (target - q)


def dqn_target(reward: Tensor, terminated: Tensor, discount: Tensor, next_q: Tensor) -> Tensor:
    """Return y = r + γ (1 − d) max_b Q̄(s′,b). `discount` is γ, or γ^m for m steps' reward."""
    check_shapes(
        reward=(reward, "B"),
        terminated=(terminated, "B"),
        discount=(discount, "B"),
        next_q=(next_q, "B A"),
    )
    next_value = next_q.max(dim=1).values
    return reward + discount * (1 - terminated) * next_value


def double_target(
    reward: Tensor, terminated: Tensor, discount: Tensor, next_q: Tensor, next_q_online: Tensor
) -> Tensor:
    """Return y = r + γ (1 − d) Q̄(s′, argmax_b Q(s′,b)): one network chooses, the other values."""
    check_shapes(next_q=(next_q, "B A"), next_q_online=(next_q_online, "B A"))
    choice = next_q_online.argmax(dim=1, keepdim=True)
    value_of_choice = next_q.gather(1, choice)  # (B, 1): DQN's max is left with one candidate
    return dqn_target(reward, terminated, discount, value_of_choice)


def dueling_q(value: Tensor, advantage: Tensor) -> Tensor:
    """Return Q(s,a) = V(s) + A(s,a) − mean_b A(s,b)."""
    check_shapes(value=(value, "B 1"), advantage=(advantage, "B A"))
    return value + advantage - advantage.mean(dim=1, keepdim=True)


def td_loss(q: Tensor, target: Tensor, huber: bool) -> Tensor:
    """Return each sample's loss ½ (Q − y)², which Huber's version makes linear beyond ±1."""
    check_shapes(q=(q, "B"), target=(target, "B"))
    if huber:
        return functional.huber_loss(q, target.detach(), reduction="none")
    return 0.5 * (q - target.detach()) ** 2


def masked_mean(losses: Tensor, mask: Tensor) -> Tensor:
    """Average the losses of the real steps in B windows of L, for which `mask` is 1 and not 0."""
    check_shapes(losses=(losses, "B L"), mask=(mask, "B L"))
    return (losses * mask).sum() / mask.sum()
