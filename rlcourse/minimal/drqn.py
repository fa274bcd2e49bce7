"""DRQN (Hausknecht and Stone, 2015) in a T-maze. Run: python drqn.py --seed 0"""

import argparse
import copy
import random
from collections import deque
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import Module

Batch = tuple[Tensor, ...]  # observations (B, L + 1, F); actions, rewards, terminated, mask (B, L)


@dataclass
class DRQNSettings:
    steps: int = 6_000
    gamma: float = 0.9
    lr: float = 5e-3
    buffer_size: int = 1_000  # episodes
    batch_size: int = 32
    window: int = 10
    update_every: int = 6
    target_every: int = 120
    epsilon_end: float = 0.02
    epsilon_steps: int = 3_000


class TMaze(gym.Env):
    """A cue says up or down. At the junction, 3 to 6 steps later, turning that way pays 1."""

    observation_space, action_space = gym.spaces.Box(0, 1, (3,)), gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.cue, self.distance = self.np_random.integers(2), int(self.np_random.integers(3, 7))
        return np.array([self.cue == 0, self.cue == 1, 0], np.float32), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        turned, self.distance = self.distance == 0, self.distance - 1
        lamps = np.array([0, 0, self.distance == 0], np.float32)
        return lamps, float(turned and action == self.cue), turned, False, {}


class RecurrentQNetwork(Module):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(inputs, 64, batch_first=True), nn.Linear(64, actions)

    def forward(self, observations: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        self.lstm.flatten_parameters()  # a GPU wants one block, which a copied network has lost
        outputs, state = self.lstm(observations, state)
        return self.head(outputs), state  # (B, T, inputs) to (B, T, actions)


class EpisodeBuffer:
    def __init__(self, capacity: int) -> None:
        self.episodes: deque[list[Tensor]] = deque(maxlen=capacity)

    def add(self, observations: list, actions: list, rewards: list, terminated: list) -> None:
        columns = observations, actions, rewards, terminated, [1] * len(actions)  # and the mask
        self.episodes.append([torch.tensor(np.array(c), dtype=torch.float32) for c in columns])

    def sample(self, count: int, window: int) -> Batch:
        windows = []
        for observations, *rest in random.choices(self.episodes, k=count):
            start = random.randint(0, max(0, len(observations) - 1 - window))
            end = start + window
            windows.append([observations[start : end + 1], *(c[start:end] for c in rest)])
        columns = zip(*windows, strict=True)
        return tuple(nn.utils.rnn.pad_sequence(list(c), batch_first=True) for c in columns)


@torch.no_grad()
def choose_action(network: Module, observation: np.ndarray, state: Any, epsilon: float) -> tuple:
    device = next(network.parameters()).device
    # The network runs before a random action too, so that it remembers every observation.
    q, state = network(torch.tensor(observation, device=device)[None, None], state)
    return random.randrange(q.numel()) if random.random() < epsilon else int(q.argmax()), state


@torch.no_grad()
def window_target(target_network: Module, batch: Batch, gamma: float) -> Tensor:
    observations, _, rewards, terminated, _ = batch
    every_q, _ = target_network(observations)  # from the first on, or it would miss a cue there
    return rewards + gamma * (1 - terminated) * every_q[:, 1:].amax(dim=2)


def update(network: Module, optimizer: torch.optim.Optimizer, batch: Batch, y: Tensor) -> None:
    observations, actions, _, _, mask = batch
    every_q, _ = network(observations[:, :-1])
    q = every_q.gather(2, actions.long()[:, :, None])[:, :, 0]
    loss = 0.5 * (mask * (q - y).square()).sum() / mask.sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train_drqn(env: gym.Env, network: Module, settings: DRQNSettings) -> None:
    device = next(network.parameters()).device
    target_network = copy.deepcopy(network)
    optimizer = torch.optim.Adam(network.parameters(), settings.lr)
    buffer, has_data = EpisodeBuffer(settings.buffer_size), False
    observations, steps, state = [env.reset()[0]], [], None
    for step in range(1, settings.steps + 1):
        epsilon = max(settings.epsilon_end, 1 - step / settings.epsilon_steps)
        action, state = choose_action(network, observations[-1], state, epsilon)
        observation, reward, terminated, truncated, info = env.step(action)
        observations.append(observation)
        steps.append((action, reward, terminated))
        if terminated or truncated:
            buffer.add(observations, *map(list, zip(*steps, strict=True)))
            observations, steps, state, has_data = [env.reset()[0]], [], None, True
        if "episode" in info:
            print(f"step {step}: return {info['episode']['r']:.1f}")

        if has_data and step % settings.update_every == 0:
            windows = buffer.sample(settings.batch_size, settings.window)
            batch = tuple(column.to(device) for column in windows)
            update(network, optimizer, batch, window_target(target_network, batch, settings.gamma))
        if step % settings.target_every == 0:
            target_network.load_state_dict(network.state_dict())


def evaluate(env: gym.Env, network: Module, episodes: int = 100) -> float:
    total = 0.0
    for _ in range(episodes):
        observation, state, terminated, truncated = env.reset()[0], None, False, False
        while not (terminated or truncated):
            action, state = choose_action(network, observation, state, 0)
            observation, reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
    return total / episodes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="such as cuda or mps")
    args = parser.parse_args()
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # networks this small gain nothing from more
    env = gym.wrappers.RecordEpisodeStatistics(TMaze())
    env.reset(seed=args.seed)
    network = RecurrentQNetwork(inputs=3, actions=2).to(args.device)
    train_drqn(env, network, DRQNSettings())
    print(f"final score: {evaluate(env, network):.2f}")
