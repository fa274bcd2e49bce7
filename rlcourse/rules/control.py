"""How an actor and a critic are learned. B is the batch size."""

from torch import Tensor

from rlcourse.rules.shapes import check_shapes


def ddpg_target(reward: Tensor, terminated: Tensor, discount: Tensor, next_value: Tensor) -> Tensor:
    """Return y = r + γ (1 − d) Q̄(s′, μ̄(s′)). `discount` is γ, or γ^m for m steps' reward."""
    check_shapes(
        reward=(reward, "B"),
        terminated=(terminated, "B"),
        discount=(discount, "B"),
        next_value=(next_value, "B"),
    )
    return reward + discount * (1 - terminated) * next_value


def actor_loss(q: Tensor) -> Tensor:
    """Return −mean Q(s, μ(s)). Going down this loss is going up the critic."""
    check_shapes(q=(q, "B"))
    return -q.mean()


def soft_update(target: Tensor, online: Tensor, tau: float) -> Tensor:
    """Return a target network's new weights: θ̄ ← τ θ + (1 − τ) θ̄."""
    return target.lerp(online, tau)
