"""For each rule that a lesson asks for: inputs to try it on, and its classic mistakes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from rlcourse.rules import (
    double_target,
    dqn_target,
    episode_returns,
    episodic_q,
    n_step_return,
    probability_of_improvement,
    q_update,
    skip_transitions,
    soft_update,
    transfer_weights,
)

# The classic mistakes in the target r + g (1 − d) v. The workshops look for them too.
WRONG_TARGETS: dict[str, Callable] = {
    "the target bootstraps past a terminal state. When terminated, it is just the reward.": (
        lambda r, d, g, v: r + g * v
    ),
    "terminated is the wrong way round. The future counts when it is 0, so use 1 - terminated.": (
        lambda r, d, g, v: r + g * d * v
    ),
    "the next state's value is not discounted.": lambda r, d, g, v: r + (1 - d) * v,
    "the last step's reward is lost. Only the next state's value is zeroed at the end.": (
        lambda r, d, g, v: (1 - d) * (r + g * v)
    ),
}
MEAN = "you average the next actions' values. The target takes the best of them."


class Exercise(NamedTuple):
    signature: str
    cases: list[tuple]
    mistakes: dict[str, Callable]  # each message, with the wrong rule that it explains
    differentiable: int = 0  # how many arguments, from the first, a gradient must reach


def _with_wrong_targets(rule: Callable) -> dict[str, Callable]:
    """Return `rule` with each wrong target in turn, which it gets as its first argument."""
    return {say: partial(rule, target) for say, target in WRONG_TARGETS.items()}


def _target_cases(networks: int) -> list[tuple]:
    reward, terminated = torch.tensor([1.0, -1.0, 0.5]), torch.tensor([0.0, 1.0, 0.0])
    discount = torch.tensor([0.9, 0.8, 0.25])
    next_q = torch.tensor([[2.0, 4.0], [3.0, 1.0], [-6.0, -2.0]])
    next_q_online = torch.tensor([[7.0, 5.0], [0.0, 8.0], [-3.0, -1.0]])
    small = (reward, terminated, discount, next_q, next_q_online)
    generator = torch.Generator().manual_seed(0)
    r, d, gamma = torch.rand(3, 8, generator=generator)
    large = (r, d.round(), gamma, *torch.randn(2, 8, 5, generator=generator))
    return [case[: 3 + networks] for case in (small, large)]


def _transfer_cases() -> list[tuple]:
    def weights(start: float, actions: int) -> dict[str, torch.Tensor]:
        sizes = {"trunk.weight": 2, "trunk.bias": 1, "out.weight": actions, "out.bias": actions}
        return {name: start + i + torch.zeros(size) for i, (name, size) in enumerate(sizes.items())}

    outputs = {"out.weight", "out.bias"}
    shapes = (2, outputs), (3, outputs), (2, set[str]())
    return [(weights(10, 2), weights(0, actions), names) for actions, names in shapes]


def _lookup_cases() -> list[tuple]:
    # Acting passes arrays, and NEC's learning passes tensors.
    distances, values = [[1.0, 3.0, 0.0], [4.0, 0.5, 9.0]], [[10.0, 40.0, -5.0], [2.0, 8.0, 1.0]]
    return [
        (kind(distances), kind(values), kernel, 0.5)
        for kind in (torch.tensor, np.array)
        for kernel in ("mean_idw", "mean")
    ]


def _return_cases() -> list[tuple]:
    rewards, values = np.array([1.0, 2.0, 3.0, 4.0]), np.array([10.0, 20.0, 40.0, 80.0, 160.0])
    return [(rewards, values, 0.5, 2), (rewards, values, 0.9, 9), (rewards, values[::-1], 1.0, 1)]


def _only_rewards(rewards: np.ndarray, values: np.ndarray, gamma: float, n: int) -> np.ndarray:
    return episode_returns(rewards, 0 * values, gamma, n)


def _only_values(rewards: np.ndarray, values: np.ndarray, gamma: float, n: int) -> np.ndarray:
    return episode_returns(0 * rewards, values, gamma, n)


EXERCISES = {
    "q_update": Exercise(
        "next_q is an array with a value per action, the rest are numbers, and so is the result.",
        [
            (0.5, 1.0, False, np.array([0.2, 0.8, -0.4]), 0.9, 0.25),
            (0.3, -1.0, True, np.array([0.6, 0.1, 0.0]), 0.8, 0.1),
            (-0.2, 0.0, False, np.array([-0.7, -0.9, -0.3]), 0.7, 0.6),
        ],
        {
            **_with_wrong_targets(lambda y, q, r, d, n, g, a: q + a * (y(r, d, g, n.max()) - q)),
            MEAN: lambda q, r, d, n, g, a: q_update(q, r, d, n.mean(), g, a),
            "you return the target itself. Move q only a fraction alpha of the way to it.": (
                lambda q, r, d, n, g, a: q_update(q, r, d, n, g, 1)
            ),
            "you add alpha × target. Add alpha × (target - q), or values grow without end.": (
                lambda q, r, d, n, g, a: q + q_update(0, r, d, n, g, a)
            ),
            "you return the change in q. Return the new value: q plus that change.": (
                lambda q, r, d, n, g, a: q_update(q, r, d, n, g, a) - q
            ),
        },
    ),
    "dqn_target": Exercise(
        "next_q is a tensor of shape (B, A). The rest, and the result, have shape (B,).\n"
        "  A tensor's max(dim=1) gives a pair, of which you want the .values.",
        _target_cases(networks=1),
        {
            **_with_wrong_targets(lambda y, r, d, g, n: y(r, d, g, n.amax(1))),
            MEAN: lambda r, d, g, n: r + g * (1 - d) * n.mean(1),
            "your maximum is over the whole batch. Take one per row, with dim=1.": (
                lambda r, d, g, n: r + g * (1 - d) * n.max()
            ),
            "you use the index of the best action. The target needs its value.": (
                lambda r, d, g, n: r + g * (1 - d) * n.argmax(1)
            ),
        },
    ),
    "n_step_return": Exercise(
        "rewards is a NumPy array of shape (B, n). lengths, and the result, have shape (B,).",
        [
            (np.array([[1.0, 2.0, 3.0], [1.0, 2.0, 3.0]]), np.array([3, 2]), 0.5),
            (np.arange(-5.0, 15.0).reshape(4, 5), np.array([1, 5, 2, 4]), 0.9),
        ],
        {
            "you add rewards from beyond the episode's end. Only a row's first m count.": (
                lambda r, m, g: n_step_return(r, m + r.shape[1], g)
            ),
            "you count one reward too many. Reward i counts if i < m.": (
                lambda r, m, g: n_step_return(r, m + 1, g)
            ),
            "the rewards are not discounted.": lambda r, m, g: n_step_return(r, m, 1),
            "the first reward is discounted. Its weight is gamma ** 0.": (
                lambda r, m, g: g * n_step_return(r, m, g)
            ),
        },
    ),
    "double_target": Exercise(
        "next_q and next_q_online are tensors of shape (B, A). The rest, and the result, are (B,).",
        _target_cases(networks=2),
        {
            **_with_wrong_targets(
                lambda y, r, d, g, n, o: y(r, d, g, n[range(len(n)), o.argmax(1)])
            ),
            "this is plain DQN: the target network both chooses and values the action.": (
                lambda r, d, g, n, o: dqn_target(r, d, g, n)
            ),
            "the online network both chooses and values the action. Take the value from next_q.": (
                lambda r, d, g, n, o: dqn_target(r, d, g, o)
            ),
            "the networks' roles are swapped. next_q_online chooses, and next_q gives the value.": (
                lambda r, d, g, n, o: double_target(r, d, g, o, n)
            ),
        },
    ),
    "dueling_q": Exercise(
        "value is a tensor of shape (B, 1). advantage, and the result, have shape (B, A).",
        [
            (torch.tensor([[1.0], [-2.0]]), torch.tensor([[1.0, 3.0, -7.0], [8.0, 2.0, 5.0]])),
            (torch.arange(5.0)[:, None], torch.arange(20.0).reshape(5, 4) ** 2),
        ],
        {
            "the advantages are not centred. Subtract their mean over actions.": lambda v, a: v + a,
            "your mean is over the whole batch, so a state's Q-values depend on other rows. "
            "Take one mean per row, with dim=1.": lambda v, a: v + a - a.mean(),
            "your mean is over the batch (dim=0), so a state's Q-values depend on other rows. "
            "Take it over actions, with dim=1.": lambda v, a: v + a - a.mean(0),
            "a mean of shape (B,) lines up with the columns, not the rows. Use keepdim=True.": (
                lambda v, a: v + a - a.mean(1)
            ),
            "you divide by the size of the batch. The mean is over actions: shape[1].": (
                lambda v, a: v + a - a.sum(1, keepdim=True) / len(a)
            ),
            "you subtract the maximum. The paper tries that too, but settles on the mean.": (
                lambda v, a: v + a - a.amax(1, keepdim=True)
            ),
        },
        differentiable=2,
    ),
    "transfer_weights": Exercise(
        "source, fresh and the result are dictionaries from a name to a tensor. outputs is a set.",
        _transfer_cases(),
        {
            "you keep the source's output layer, whose rows stand for the old game's actions.": (
                lambda s, f, o: s
            ),
            "you replace the output layer only if its shape differs. Two games can have equally "
            "many actions with other meanings, so use outputs.": lambda s, f, o: {
                name: (s if s[name].shape == f[name].shape else f)[name] for name in f
            },
            "the two are swapped: you keep the old output layer and throw away the rest.": (
                lambda s, f, o: transfer_weights(f, s, o)
            ),
            "the output layer is missing. The result needs every name that fresh has.": (
                lambda s, f, o: {name: s[name] for name in s if name not in o}
            ),
        },
    ),
    "masked_mean": Exercise(
        "losses and mask are tensors of shape (B, L). The result is a tensor with one number.",
        [
            (
                torch.tensor([[1.0, 2.0, 6.0], [7.0, 9.0, 50.0]]),
                torch.tensor([[1.0, 1, 1], [1, 0, 0]]),
            ),
            (torch.arange(12.0).reshape(3, 4) ** 2, torch.ones(3, 4).tril(1)),
        ],
        {
            "padding counts as if it were real. Multiply by the mask.": lambda x, m: x.mean(),
            "you divide by B × L, so more padding means smaller steps. Divide by the number of "
            "real steps.": lambda x, m: (x * m).mean(),
            "you average each window first, so a step counts for more in a short window. Take one "
            "mean over all real steps.": lambda x, m: ((x * m).sum(1) / m.sum(1)).mean(),
            "this is the sum. Divide by the number of real steps.": lambda x, m: (x * m).sum(),
        },
        differentiable=1,
    ),
    "episodic_q": Exercise(
        "distances and values have shape (B, k), and the result (B,). They may be NumPy arrays or "
        "torch tensors,\n  so use only what both have: arithmetic, .sum(-1) and .mean(-1).",
        _lookup_cases(),
        {
            "you ignore the kernel, and always take the plain mean.": (
                lambda d, v, kernel, delta: episodic_q(d, v, "mean", delta)
            ),
            'you ignore the kernel. With "mean", all neighbours weigh the same.': (
                lambda d, v, kernel, delta: episodic_q(d, v, "mean_idw", delta)
            ),
            "the weights do not sum to 1. Divide by their sum.": lambda d, v, kernel, delta: (
                v.mean(-1) if kernel == "mean" else (v / (d + delta)).sum(-1)
            ),
            "the distances are squared already. Use them as they are.": (
                lambda d, v, kernel, delta: episodic_q(d**2, v, kernel, delta)
            ),
            "far neighbours weigh more than near ones. The weight is 1 / (distance + delta).": (
                lambda d, v, kernel, delta: episodic_q(1 / (d + delta), v, kernel, 0)
            ),
        },
        differentiable=2,
    ),
    "episode_returns": Exercise(
        "rewards and the result are NumPy arrays of T numbers. values has T + 1.",
        _return_cases(),
        {
            "you never bootstrap. After m rewards, add gamma ** m × values[t + m].": _only_rewards,
            "near the end you drop the last value. After a time limit it is not 0.": (
                lambda r, v, g, n: episode_returns(r, np.append(v[:-1], 0), g, n)
            ),
            "you discount the value by gamma ** n. Near the end it is only m steps away.": (
                lambda r, v, g, n: _only_rewards(r, v, g, n) + g**n * _only_values(r, v, 1, n)
            ),
            "you bootstrap one step early. After m rewards comes values[t + m].": (
                lambda r, v, g, n: episode_returns(r, np.roll(v, 1), g, n)
            ),
            "the value that you bootstrap from is not discounted.": (
                lambda r, v, g, n: _only_rewards(r, v, g, n) + _only_values(r, v, 1, n)
            ),
        },
    ),
    "ddpg_target": Exercise(
        "All four arguments, and the result, are tensors of shape (B,).",
        [tuple(torch.tensor([[1, -1, 0.5], [0, 1, 0], [0.9, 0.8, 0.25], [4, 3, -2]]))],
        {
            **WRONG_TARGETS,
            "you take a maximum, which here is over the batch. The actor has already chosen.": (
                lambda r, d, g, v: r + g * (1 - d) * v.max()
            ),
        },
    ),
    "actor_loss": Exercise(
        "q is a tensor of shape (B,). The result is a tensor with one number.",
        [(torch.tensor([-3.0, 1.0, -7.0]),), (torch.tensor([2.0, 5.0]),)],
        {
            "the optimiser goes downhill, so this actor would seek the worst action.": torch.mean,
            "this is a sum, which grows with the batch. Take the mean.": lambda q: -q.sum(),
            "squaring pulls the values towards 0. The actor wants them as high as can be.": (
                lambda q: q.square().mean()
            ),
            "only the best state would learn. Take the mean over the batch.": lambda q: -q.max(),
        },
        differentiable=1,
    ),
    "soft_update": Exercise(
        "target, online and the result are tensors of one shape. tau is a number.",
        [(torch.tensor([1.0, -2.0]), torch.tensor([5.0, 8.0]), tau) for tau in (0.1, 0.25)],
        {
            "tau is on the wrong side. A small tau must leave the target almost as it was.": (
                lambda t, o, tau: soft_update(o, t, tau)
            ),
            "the old target keeps its whole weight, so it grows without end. Use 1 - tau.": (
                lambda t, o, tau: t + tau * o
            ),
            "this is a hard copy. Move only a fraction tau of the way.": lambda t, o, tau: o,
        },
    ),
    "skip_transitions": Exercise(
        "rewards is a list of numbers. The result is a list of tuples (i, j, R), in any order.",
        [
            ([1.0, 2.0, 3.0], 0.5, 3, False),
            ([1.0, 2.0], 0.5, 5, False),
            ([4.0], 0.9, 1, True),
            ([4.0, -1.0], 0.5, 4, True),
        ],
        {
            "right, but for the overshoot rule. If terminated, add the longer skips up to "
            "planned - i, with the same R.": lambda r, g, p, d: skip_transitions(r, g, p, False),
            "you add the longer skips even when the episode goes on. Their rewards are unknown.": (
                lambda r, g, p, d: skip_transitions(r, g, p, True)
            ),
            "you emit only the skip from the first state. Every state on the way starts one.": (
                lambda r, g, p, d: [skip for skip in skip_transitions(r, g, p, d) if skip[0] == 0]
            ),
            "the rewards are not discounted.": lambda r, g, p, d: skip_transitions(r, 1, p, d),
            "you discount from the repetition's start. A skip's first reward has the weight 1.": (
                lambda r, g, p, d: [(i, j, g**i * R) for i, j, R in skip_transitions(r, g, p, d)]
            ),
            "your lengths start from 0. A skip of one step has j = 1.": (
                lambda r, g, p, d: [(i, j - 1, R) for i, j, R in skip_transitions(r, g, p, d)]
            ),
        },
    ),
    "figar_value": Exercise(
        "logits and q are tensors of shape (B, J). The result has shape (B,).",
        [(torch.tensor([[3.0, 0, 0], [-1, 1, 2]]), torch.tensor([[-4.0, -6, -9], [1, 5, 2]]))],
        {
            "logits are not probabilities. Put them through a softmax.": (
                lambda x, q: (x * q).sum(1)
            ),
            "you weigh by log-probabilities. Use softmax, not log_softmax.": (
                lambda x, q: (x.log_softmax(1) * q).sum(1)
            ),
            "your softmax is over the batch. Take it over repetitions, with dim=1.": (
                lambda x, q: (x.softmax(0) * q).sum(1)
            ),
            "you take a mean, but the probabilities already sum to 1. Add the terms up.": (
                lambda x, q: (x.softmax(1) * q).mean(1)
            ),
            "you take the best repetition's value, which gives the logits no gradient.": (
                lambda x, q: q.amax(1)
            ),
        },
        differentiable=2,
    ),
    "interquartile_mean": Exercise(
        "scores is a NumPy array of shape (n,). The result is a number.",
        [
            (np.array([500.0, 10, 130, 100, 480, 20, 110, 200]),),
            (np.array([9.0, 1, 4, 2, 30, 16]),),
            (np.array([1.0, 2, 9]),),
        ],
        {
            "this is the plain mean. First drop a quarter from each end.": np.mean,
            "this is the median. Take the mean of the whole middle half.": np.median,
            "you drop the first and last scores as they came. Sort them first.": (
                lambda x: x[len(x) // 4 : len(x) - len(x) // 4].mean()
            ),
            "you drop only the lowest, which raises the mean. Drop as many of the highest.": (
                lambda x: np.sort(x)[len(x) // 4 :].mean()
            ),
        },
    ),
    "probability_of_improvement": Exercise(
        "new and old are NumPy arrays, which can differ in length. The result is a number.",
        [
            (np.array([500.0, 300, 100]), np.array([200.0, 500, 50, 20])),
            (np.array([1.0, 5, 5, 7]), np.array([5.0, 2, 0])),
        ],
        {
            "ties count for nothing, so an agent would seem worse than itself. Count half.": (
                lambda new, old: (new[:, None] > old).mean()
            ),
            "ties count as wins, so an agent would seem better than itself. Count half.": (
                lambda new, old: (new[:, None] >= old).mean()
            ),
            "you pair each run with only one other. Compare every run with every run.": (
                lambda new, old: ((new > old) + (new == old) / 2).mean()
            ),
            "the two are swapped: this is the probability that old beats new.": (
                lambda new, old: probability_of_improvement(old, new)
            ),
        },
    ),
}
