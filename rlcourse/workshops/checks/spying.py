"""Runs a training loop on a scripted environment, and records its calls of the other parts."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from rlcourse.classroom.verdicts import require

STEPS = 63  # nine pairs of episodes


def weights(network: nn.Module) -> Tensor:
    return parameters_to_vector(network.parameters()).detach()


class Call(NamedTuple):
    step: int  # environment steps taken before it
    arguments: list[Any]
    weights: list[Tensor]  # of each network among the arguments, at the time
    rates: list[float]  # and each optimiser's learning rate
    result: Any


class Script(gym.Env):
    """Episodes terminate after 3 steps and are truncated after 4, in turn. No state comes twice."""

    observation_space = gym.spaces.Box(0, 9, (2,))

    def __init__(self, action_space: gym.Space, before_add: Callable = lambda *_: None) -> None:
        """`before_add` checks what goes into a buffer, where a mistake would crash much later."""
        self.action_space, self.before_add = action_space, before_add
        self.episodes: list[list[tuple]] = []
        self.calls: dict[str, list[Call]] = defaultdict(list)
        self.over, self.seeds = True, list[int | None]()

    @property
    def transitions(self) -> list[tuple]:
        return [transition for episode in self.episodes for transition in episode]

    def _observe(self, time: int) -> np.ndarray:
        return np.array([len(self.seeds) / 10, time / 2], np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        require(
            seed is None or seed not in self.seeds,
            "it resets with the same seed again, so every episode would start alike.",
        )
        require(len(self.seeds) < STEPS, "it resets too often. Reset only when an episode ends.")
        require(self.over or not self.episodes[-1], "it resets in the middle of an episode.")
        self.seeds.append(seed)
        self.episodes += [[]] if self.over else []
        self.over = False
        return self._observe(0), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        require(self.episodes, "it steps before the first reset.")
        require(not self.over, "it steps on after the end. Reset when terminated or truncated.")
        taken, episode = len(self.transitions), self.episodes[-1]
        require(taken < STEPS + 4, "it does not stop after settings.steps environment steps.")
        time, odd = len(episode) + 1, len(self.episodes) % 2 == 1
        terminated, truncated = odd and time == 3, time == 4
        reward, following = 1 + taken / 50, self._observe(time)
        episode.append((self._observe(time - 1), np.copy(action), reward, following, terminated))
        self.over = terminated or truncated
        return following.copy(), reward, terminated, truncated, {}

    def spy(self, name: str, part: Callable) -> Callable:
        """Wrap `part`, so that its calls are recorded under `name`."""
        signature = inspect.signature(part)

        def noted(*given: Any, **named: Any) -> Any:
            bound = signature.bind(*given, **named).args
            arguments = [list(each) if isinstance(each, list) else each for each in bound]
            networks = [weights(each) for each in bound if isinstance(each, nn.Module)]
            rates = [o.param_groups[0]["lr"] for o in bound if isinstance(o, torch.optim.Optimizer)]
            if name == "add":
                self.before_add(*bound)
            result = part(*given, **named)
            self.calls[name].append(Call(len(self.transitions), arguments, networks, rates, result))
            return result

        return noted

    def spy_on_instances(self, build: Callable) -> Callable:
        """Wrap a buffer's class, so that each buffer's `add` and `sample` are recorded."""

        def built(*given: Any, **named: Any) -> Any:
            buffer = build(*given, **named)
            buffer.add = self.spy("add", buffer.add)
            buffer.sample = self.spy("sample", buffer.sample)
            return buffer

        return built

    def called(self, name: str) -> list[Call]:
        require(self.calls[name], f"it never calls {name}.")
        return self.calls[name]

    def added(self) -> list[tuple]:
        """Return each row that the loop put into a replay buffer."""
        return [call.arguments[0] for call in self.called("add")]

    @contextmanager
    def watching(self, loop: Callable, *parts: str) -> Iterator[None]:
        """Record the calls of `parts`, by replacing them in the notebook or file of `loop`."""
        names = inspect.unwrap(loop).__globals__
        for part in parts:
            require(part in names, f"{part} is not defined. Run the cells above this one first.")
        real = {part: names[part] for part in parts}
        for name, part in real.items():
            is_class = inspect.isclass(part)
            names[name] = self.spy_on_instances(part) if is_class else self.spy(name, part)
        try:
            yield
        finally:
            names.update(real)
        taken = len(self.transitions)
        require(taken >= STEPS - 1, f"it took {taken} steps, where settings.steps is {STEPS}.")
