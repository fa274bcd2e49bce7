"""DQN (Mnih et al., 2015) on CartPole. Run: python dqn.py --seed 0 [--double] [--dueling]"""

import argparse
import copy
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import Module

Batch = tuple[Tensor, ...]  # observations, actions, rewards, next_observations, terminated


@dataclass
class DQNSettings:
    steps: int = 30_000
    gamma: float = 0.995
    lr: float = 5e-3  # falls to 0 over the run
    buffer_size: int = 30_000
    batch_size: int = 64
    learning_starts: int = 1_000
    update_every: int = 4
    target_every: int = 50
    epsilon_end: float = 0.05
    epsilon_steps: int = 8_000


class QNetwork(Module):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        hidden = nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
        self.layers = nn.Sequential(*hidden, nn.Linear(128, actions))

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(observations)  # (B, inputs) to (B, actions)


class DuelingNetwork(Module):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU())
        self.value = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 1))
        self.advantage = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, actions))

    def forward(self, observations: Tensor) -> Tensor:
        features = self.trunk(observations)
        advantage = self.advantage(features)
        return self.value(features) + advantage - advantage.mean(dim=1, keepdim=True)


class ReplayBuffer:
    def __init__(self, capacity: int) -> None:
        self.transitions: deque[tuple] = deque(maxlen=capacity)  # drops the oldest when full

    def add(self, transition: tuple) -> None:
        self.transitions.append(transition)

    def sample(self, count: int) -> Batch:
        columns = zip(*random.choices(self.transitions, k=count), strict=True)
        return tuple(torch.tensor(np.array(column), dtype=torch.float32) for column in columns)


@torch.no_grad()
def choose_action(network: Module, observation: np.ndarray, epsilon: float) -> int:
    device = next(network.parameters()).device
    q = network(torch.tensor(observation, device=device)[None])[0]
    return random.randrange(len(q)) if random.random() < epsilon else int(q.argmax())


@torch.no_grad()
def dqn_target(network: Module, target_network: Module, batch: Batch, gamma: float) -> Tensor:
    _, _, rewards, next_observations, terminated = batch
    return rewards + gamma * (1 - terminated) * target_network(next_observations).amax(dim=1)


@torch.no_grad()
def double_target(network: Module, target_network: Module, batch: Batch, gamma: float) -> Tensor:
    _, _, rewards, next_observations, terminated = batch
    choices = network(next_observations).argmax(dim=1, keepdim=True)  # one network chooses,
    next_values = target_network(next_observations).gather(1, choices)[:, 0]  # the other values
    return rewards + gamma * (1 - terminated) * next_values


def update(network: Module, optimizer: torch.optim.Optimizer, batch: Batch, y: Tensor) -> None:
    observations, actions, *_ = batch
    q = network(observations).gather(1, actions.long()[:, None])[:, 0]
    loss = 0.5 * (q - y).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train_dqn(env: gym.Env, network: Module, target_rule: Callable, settings: DQNSettings) -> None:
    device = next(network.parameters()).device
    target_network = copy.deepcopy(network)
    optimizer = torch.optim.Adam(network.parameters(), settings.lr)
    buffer = ReplayBuffer(settings.buffer_size)
    observation, _ = env.reset()
    for step in range(1, settings.steps + 1):
        epsilon = max(settings.epsilon_end, 1 - step / settings.epsilon_steps)
        action = choose_action(network, observation, epsilon)
        next_observation, reward, terminated, truncated, info = env.step(action)
        # A time limit is not a terminal state, so `truncated` is not stored.
        buffer.add((observation, action, reward, next_observation, terminated))
        observation = env.reset()[0] if terminated or truncated else next_observation
        if "episode" in info:
            print(f"step {step}: return {info['episode']['r']:.1f}")

        if step >= settings.learning_starts and step % settings.update_every == 0:
            optimizer.param_groups[0]["lr"] = settings.lr * (1 - step / settings.steps)
            batch = tuple(column.to(device) for column in buffer.sample(settings.batch_size))
            y = target_rule(network, target_network, batch, settings.gamma)
            update(network, optimizer, batch, y)
        if step % settings.target_every == 0:
            target_network.load_state_dict(network.state_dict())


def evaluate(env: gym.Env, network: Module, episodes: int = 20) -> float:
    total = 0.0
    for _ in range(episodes):
        observation, terminated, truncated = env.reset()[0], False, False
        while not (terminated or truncated):
            action = choose_action(network, observation, 0)
            observation, reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
    return total / episodes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="such as cuda or mps")
    parser.add_argument("--double", action="store_true", help="van Hasselt et al., 2016")
    parser.add_argument("--dueling", action="store_true", help="Wang et al., 2016")
    args = parser.parse_args()
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # a network this small gains nothing from more
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))
    env.reset(seed=args.seed)
    network = (DuelingNetwork if args.dueling else QNetwork)(inputs=4, actions=2).to(args.device)
    train_dqn(env, network, double_target if args.double else dqn_target, DQNSettings())
    print(f"final score: {evaluate(env, network):.1f}")
