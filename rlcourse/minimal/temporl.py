"""TempoRL (Biedenkapp et al., 2021) with DDPG, on Pendulum. Run: python temporl.py --seed 0"""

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
from torch.optim import Adam, Optimizer

Batch = tuple[Tensor, ...]  # observations, actions, rewards, next_observations, terminated


@dataclass
class TempoRLSettings:
    steps: int = 5_000
    gamma: float = 0.98
    lr: float = 2e-3
    tau: float = 0.02
    noise: float = 0.1
    buffer_size: int = 100_000
    batch_size: int = 96
    learning_starts: int = 600
    skip_epsilon: float = 0.1


class Critic(Module):
    def __init__(self, inputs: int, actions: int, outputs: int = 1) -> None:
        super().__init__()
        hidden = nn.Linear(inputs + actions, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
        self.layers = nn.Sequential(*hidden, nn.Linear(64, outputs))

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.layers(torch.cat([observations, actions], dim=1))  # (B, outputs)


def make_actor(inputs: int, actions: int) -> Module:
    hidden = nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(64, actions), nn.Tanh())  # actions from -1 to 1


class ReplayBuffer:
    def __init__(self, capacity: int) -> None:
        self.transitions: deque[tuple] = deque(maxlen=capacity)  # drops the oldest when full

    def add(self, transition: tuple) -> None:
        self.transitions.append(transition)

    def sample(self, count: int) -> Batch:
        columns = zip(*random.choices(self.transitions, k=count), strict=True)
        return tuple(torch.tensor(np.array(column), dtype=torch.float32) for column in columns)


@torch.no_grad()
def choose_action(actor: Module, observation: np.ndarray, noise: float) -> np.ndarray:
    action = actor(torch.tensor(observation, device=next(actor.parameters()).device)[None])[0]
    return (action + noise * torch.randn_like(action)).clamp(-1, 1).cpu().numpy()


def descend(optimizer: Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


@torch.no_grad()
def ddpg_target(target_actor: Module, target_critic: Module, batch: Batch, gamma: Any) -> Tensor:
    _, _, rewards, next_observations, terminated = batch
    next_values = target_critic(next_observations, target_actor(next_observations))[:, 0]
    return rewards + gamma * (1 - terminated) * next_values


def update(actor: Module, critic: Module, optimizers: list, batch: Batch, y: Tensor) -> None:
    observations, actions, *_ = batch
    descend(optimizers[1], (critic(observations, actions)[:, 0] - y).square().mean())
    descend(optimizers[0], -critic(observations, actor(observations)).mean())  # climbs the critic


@torch.no_grad()
def soft_update(target: Module, online: Module, tau: float) -> None:
    for old, new in zip(target.parameters(), online.parameters(), strict=True):
        old.lerp_(new, tau)


@torch.no_grad()
def choose_skip(skip_network: Module, observation: np.ndarray, action: Any, epsilon: float) -> int:
    device = next(skip_network.parameters()).device if isinstance(skip_network, Module) else "cpu"
    values = skip_network(*(torch.tensor(x, device=device)[None] for x in (observation, action)))[0]
    best = 1 + int(values.argmax())  # the first output is for a skip of one step
    return random.randint(1, len(values)) if random.random() < epsilon else best


def skip_transitions(repetition: list[tuple], planned: int, gamma: float) -> list[tuple]:
    _, action, _, end, terminated = repetition[-1]
    skips, total = [], 0.0
    for i, (start, _, reward, *_) in reversed(list(enumerate(repetition))):
        total, length = reward + gamma * total, len(repetition) - i
        longest = planned - i if terminated else length  # longer skips would have ended here too
        skips += [(start, action, total, end, terminated, j) for j in range(length, longest + 1)]
    return skips


def update_skips(skip_network: Module, optimizer: Optimizer, batch: Batch, y: Tensor) -> None:
    observations, actions, *_, lengths = batch
    values = skip_network(observations, actions).gather(1, lengths.long()[:, None] - 1)[:, 0]
    descend(optimizer, (values - y).square().mean())


def train_temporl(
    env: gym.Env, actor: Module, critic: Module, skip_network: Module, settings: TempoRLSettings
) -> None:
    device = next(actor.parameters()).device
    targets = copy.deepcopy(actor), copy.deepcopy(critic)
    optimizers = [Adam(each.parameters(), settings.lr) for each in (actor, critic, skip_network)]
    buffer, skip_buffer = ReplayBuffer(settings.buffer_size), ReplayBuffer(settings.buffer_size)
    observation, repetition = env.reset()[0], list[tuple]()
    for step in range(1, settings.steps + 1):
        learning = step >= settings.learning_starts
        if not repetition:
            action = choose_action(actor, observation, settings.noise if learning else 1.0)
            planned = choose_skip(skip_network, observation, action, settings.skip_epsilon)
        next_observation, reward, terminated, truncated, info = env.step(action)
        repetition.append((observation, action, reward, next_observation, terminated))
        buffer.add(repetition[-1])
        for skip in skip_transitions(repetition, planned, settings.gamma):
            skip_buffer.add(skip)
        if terminated or truncated or len(repetition) == planned:
            repetition = []
        observation = env.reset()[0] if terminated or truncated else next_observation
        if "episode" in info:
            print(f"step {step}: return {info['episode']['r']:.1f}")
        if learning:
            batch = tuple(column.to(device) for column in buffer.sample(settings.batch_size))
            skips = tuple(column.to(device) for column in skip_buffer.sample(settings.batch_size))
            y = ddpg_target(*targets, batch, settings.gamma)
            update(actor, critic, optimizers[:2], batch, y)
            soft_update(targets[0], actor, settings.tau)
            soft_update(targets[1], critic, settings.tau)
            y = ddpg_target(*targets, skips[:5], settings.gamma ** skips[5])  # γ for each step
            update_skips(skip_network, optimizers[2], skips, y)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="such as cuda or mps")
    args = parser.parse_args()
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # networks this small gain nothing from more
    env = gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), np.float32(-1), np.float32(1))
    env.reset(seed=args.seed)
    recorded = gym.wrappers.RecordEpisodeStatistics(env, buffer_length=10)
    networks = make_actor(3, 1), Critic(3, 1), Critic(3, 1, outputs=4)
    actor, critic, skip_network = (network.to(args.device) for network in networks)
    train_temporl(recorded, actor, critic, skip_network, TempoRLSettings())
    print(f"final score: {np.mean(recorded.return_queue):.1f}")  # of the last 10 episodes
