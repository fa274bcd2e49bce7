"""DDPG (Lillicrap et al., 2016) on Pendulum. Run: python ddpg.py --seed 0"""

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
class DDPGSettings:
    steps: int = 5_000
    gamma: float = 0.98
    lr: float = 2e-3
    tau: float = 0.02
    noise: float = 0.1
    buffer_size: int = 100_000
    batch_size: int = 96
    learning_starts: int = 600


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


def train_ddpg(env: gym.Env, actor: Module, critic: Module, settings: DDPGSettings) -> None:
    device = next(actor.parameters()).device
    target_actor, target_critic = copy.deepcopy(actor), copy.deepcopy(critic)
    optimizers = [Adam(network.parameters(), settings.lr) for network in (actor, critic)]
    buffer = ReplayBuffer(settings.buffer_size)
    observation, _ = env.reset()
    for step in range(1, settings.steps + 1):
        learning = step >= settings.learning_starts
        action = choose_action(actor, observation, settings.noise if learning else 1.0)
        next_observation, reward, terminated, truncated, info = env.step(action)
        buffer.add((observation, action, reward, next_observation, terminated))
        observation = env.reset()[0] if terminated or truncated else next_observation
        if "episode" in info:
            print(f"step {step}: return {info['episode']['r']:.1f}")
        if learning:
            batch = tuple(column.to(device) for column in buffer.sample(settings.batch_size))
            y = ddpg_target(target_actor, target_critic, batch, settings.gamma)
            update(actor, critic, optimizers, batch, y)
            soft_update(target_actor, actor, settings.tau)
            soft_update(target_critic, critic, settings.tau)


def evaluate(env: gym.Env, actor: Module, episodes: int = 20) -> float:
    total = 0.0
    for _ in range(episodes):
        observation, terminated, truncated = env.reset()[0], False, False
        while not (terminated or truncated):
            action = choose_action(actor, observation, 0)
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
    env = gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), np.float32(-1), np.float32(1))
    env.reset(seed=args.seed)
    actor, critic = make_actor(3, 1).to(args.device), Critic(3, 1).to(args.device)
    train_ddpg(gym.wrappers.RecordEpisodeStatistics(env), actor, critic, DDPGSettings())
    print(f"final score: {evaluate(env, actor):.1f}")
