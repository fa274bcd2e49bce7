"""Checks of how an agent chooses."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcourse.classroom.verdicts import array, expect, kind_of, require, same, several, tensor
from rlcourse.minimal.drqn import RecurrentQNetwork

OBSERVATION = np.array([0.5, -1.0, 2.0], np.float32)
Q = 0.5, -3.0, 7.5, 1.5, 0.25
DRAWS = 1_000


class CheckNetwork(nn.Module):
    """A network with one known row of outputs, which accepts only a batch of one."""

    def __init__(self, outputs: tuple[float, ...], *shapes: tuple[int, ...]) -> None:
        super().__init__()
        self.outputs, self.shapes = nn.Parameter(torch.tensor([outputs])), shapes

    def forward(self, *inputs: Any) -> Any:
        for given, shape in zip(inputs, self.shapes, strict=True):
            tensor(given, shape, "a network takes a batch, so its input")
        return self.outputs + 0


class _Count(tuple):
    """A state that can be detached as an LSTM's pair is, or as a GRU's one tensor."""

    def __new__(cls, count: float) -> "_Count":
        return super().__new__(cls, torch.full((2, 1), count))

    def detach(self) -> "_Count":
        return self


class _Counting(CheckNetwork):
    """A recurrent network whose state counts its calls."""

    def forward(self, observations: Any, state: Any = None) -> Any:
        return super().forward(observations)[None], _Count(1 + (state[0].item() if state else 0.0))


def _epsilon_greedy(choose: Callable[[float], Any], first: int = 0) -> None:
    """Check `choose`, which maps ε to one of the five values in Q, numbered from `first`."""

    def shares(epsilon: float) -> dict[int, float]:
        choices = [choose(epsilon) for _ in range(DRAWS)]
        require(
            not same(choices[0], 7.5) and not same(choices[0], 7),
            "it returns the highest value. Return which one that is, with argmax.",
        )
        for choice in choices:
            require(
                isinstance(choice, int | np.integer),
                f"the choice should be an int, but is {kind_of(choice)}. Use int(...).",
            )
        return {int(each) - first: count / DRAWS for each, count in Counter(choices).items()}

    greedy, uniform = shares(0.0), shares(1.0)
    require(len(greedy) == 1, "at ε = 0 it is random. Explore with probability ε, not 1 − ε.")
    mistakes = {
        "it counts from 0, but the first output is for a skip of 1 step.": 2,
        "it chooses the lowest value. Choose the highest.": 1 + first,
    }
    expect(min(greedy) + first, 2 + first, mistakes, f"for the values {list(Q)}")
    require(uniform.keys() != {2}, "it never explores. With probability ε, choose at random.")
    require(
        uniform.keys() == {0, 1, 2, 3, 4} and min(uniform.values()) > 0.13,
        f"with five values and ε = 1, it should draw evenly from {first} to {first + 4}, but draws "
        f"from {sorted(each + first for each in uniform)}. The number of choices is shape[-1].",
    )
    require(0.6 < shares(0.4)[2] < 0.76, "at ε = 0.4 it does not explore on 40% of its calls.")


def epsilon_greedy(part: Any) -> None:
    network = CheckNetwork(Q, (1, 3))
    _epsilon_greedy(lambda epsilon: part(network, OBSERVATION, epsilon))


def recurrent(part: Any) -> None:
    network = _Counting(Q, (1, 1, 3))

    def choose(epsilon: float, state: _Count | None = None) -> Any:
        return several(part(network, OBSERVATION, state, epsilon), "action, state")

    _epsilon_greedy(lambda epsilon: choose(epsilon)[0])
    greedy, exploring = (choose(epsilon, _Count(5.0))[1] or [0] for epsilon in (0.0, 1.0))
    require(greedy[0] != 1, "it starts from a blank state. Hand `state` to the network.")
    require(greedy[0] == 6, "it should return the new state that the network gave it.")
    require(
        exploring[0] == 6,
        "on a random action the state is not updated, so that observation is never remembered. "
        "Run the network first, and then decide whether to explore.",
    )
    real = RecurrentQNetwork(3, 4)
    require(
        not part(real, OBSERVATION, None, 0.0)[1][0].requires_grad,
        "the state carries a gradient graph, which would grow all episode. Use torch.no_grad().",
    )


def breaking_ties(part: Any) -> None:
    _epsilon_greedy(lambda epsilon: part(np.array(Q), epsilon))
    chosen = {int(part(np.array([1.0, 0.0, 1.0, 1.0]), 0.0)) for _ in range(200)}
    require(
        chosen == {0, 2, 3},
        "ties should be broken at random among the best actions. With argmax, a blank memory "
        "would only ever try the first.",
    )


def skip(part: Any) -> None:
    skip_network, action = CheckNetwork(Q, (1, 3), (1, 2)), np.zeros(2, np.float32)
    _epsilon_greedy(lambda epsilon: part(skip_network, OBSERVATION, action, epsilon), first=1)


def noisy(part: Any) -> None:
    actor = CheckNetwork((0.2, -0.1), (1, 3))

    def draws(noise: float) -> np.ndarray:
        return np.array([part(actor, OBSERVATION, noise) for _ in range(DRAWS)])

    action = array(part(actor, OBSERVATION, 0.0), (2,), "one action of 2 numbers")
    shape = np.shape(part(CheckNetwork((0.2,), (1, 3)), OBSERVATION, 0.0))
    require(shape == (1,), f"an action of 1 number has shape (1,), not {shape}. Avoid squeeze().")
    expect(action, np.array([0.2, -0.1]), {}, "with no noise")
    errors = draws(0.1) - action
    require(errors.dtype == np.float32, "the action should be float32. Use .astype(np.float32).")
    require(errors.std() > 0, "it never explores. Add noise to the actor's action.")
    require(abs(errors.mean()) < 0.02, "the mean of its noise is not 0. Use randn, not rand.")
    require(0.085 < errors.std() < 0.115, "the noise's standard deviation should be `noise`.")
    require(not same(*errors.T), "each number of the action needs noise of its own.")
    require(abs(draws(2.0)).max() <= 1, "the action is out of range. Clip after adding the noise.")


def look_up(part: Any) -> None:
    def memory(scale: float, keys: Any) -> Tensor:
        return scale * tensor(keys, (1, 2), "a memory takes a batch, so its input").sum(1)

    memories = [partial(memory, scale) for scale in (1.0, -1.0, 2.0)]
    key, q = several(part(CheckNetwork((1.0, 2.0), (1, 3)), memories, OBSERVATION), "key, q")
    require(
        not tensor(key, (2,), "one key, without a batch axis,").requires_grad,
        "the key carries a gradient graph, which would be kept all episode. Use torch.no_grad().",
    )
    array(q, (3,), "q, with a value for each memory,")
    expect(key, np.array([1.0, 2.0]), {}, "for the key")
    expect(q, np.array([3.0, -3.0, 6.0]), {}, "for q")
