"""Neural Episodic Control (Pritzel et al., 2017) on CartPole. Run: python nec.py --seed 0"""

import argparse
import random
from collections import deque
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import Module
from torch.optim import SGD, Adam

Batch = tuple[Tensor, ...]  # observations, actions, returns


@dataclass
class NECSettings:
    steps: int = 12_000
    gamma: float = 0.99
    n: int = 100
    key_size: int = 8
    capacity: int = 2_000  # for each action
    k: int = 15
    delta: float = 1e-3
    write_rate: float = 0.1
    lr: float = 3e-3
    memory_lr: float = 1e-3
    update_every: int = 8
    batch_size: int = 32
    epsilon_end: float = 0.01
    epsilon_steps: int = 3_000


def make_key_network(inputs: int, key_size: int) -> Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, key_size))


class DifferentiableMemory(Module):
    def __init__(self, settings: NECSettings) -> None:
        super().__init__()
        self.keys = nn.Parameter(torch.zeros(settings.capacity, settings.key_size))
        self.values = nn.Parameter(torch.zeros(settings.capacity))
        self.states: list[bytes] = []  # what each slot is about: keys drift, so they cannot say
        self.last_used = nn.Buffer(torch.zeros(settings.capacity))  # so that `to` moves it too
        self.settings, self.time = settings, 0

    def forward(self, queries: Tensor) -> Tensor:
        if not (size := len(self.states)):
            return queries.new_zeros(len(queries))
        with torch.no_grad():  # which neighbours are chosen has no gradient; their weights have
            nearness = -torch.cdist(queries, self.keys[:size])
            slots = nearness.topk(min(self.settings.k, size)).indices  # (B, k)
        self.last_used[slots] = self.time = self.time + 1
        distances = (self.keys[slots] - queries[:, None]).square().sum(dim=2)
        weights = 1 / (distances + self.settings.delta)
        return (weights * self.values[slots]).sum(dim=1) / weights.sum(dim=1)

    @torch.no_grad()
    def write(self, state: bytes, key: Tensor, value: float) -> None:
        if state in self.states:
            slot = self.states.index(state)
            self.values[slot] += self.settings.write_rate * (value - self.values[slot])
        else:
            slot = int(self.last_used.argmin())  # an empty slot, or else the least recently used
            self.states[slot : slot + 1], self.values[slot] = [state], value
        self.keys[slot] = key
        self.last_used[slot] = self.time = self.time + 1


class ReplayBuffer:
    def __init__(self, capacity: int) -> None:
        self.transitions: deque[tuple] = deque(maxlen=capacity)  # drops the oldest when full

    def add(self, transition: tuple) -> None:
        self.transitions.append(transition)

    def sample(self, count: int) -> Batch:
        columns = zip(*random.choices(self.transitions, k=count), strict=True)
        return tuple(torch.tensor(np.array(column), dtype=torch.float32) for column in columns)


def choose_action(q: np.ndarray, epsilon: float) -> int:
    if random.random() < epsilon:
        return random.randrange(len(q))
    return int(random.choice(np.flatnonzero(q == q.max()).tolist()))  # a blank memory tries all


@torch.no_grad()
def look_up(network: Module, memories: list, observation: np.ndarray) -> tuple[Tensor, np.ndarray]:
    key = network(torch.tensor(observation, device=next(network.parameters()).device)[None])
    return key[0], torch.cat([memory(key) for memory in memories]).cpu().numpy()


def n_step_returns(rewards: list, values: list, gamma: float, n: int) -> list[float]:
    returns = []
    for t in range(len(rewards)):
        end = min(t + n, len(rewards))
        terms = [*rewards[t:end], values[end]]
        returns.append(float(np.dot(gamma ** np.arange(len(terms)), terms)))
    return returns


def update(network: Module, memories: list, optimizers: list, batch: Batch) -> None:
    observations, actions, returns = batch
    keys, errors = network(observations), []
    for action, memory in enumerate(memories):
        errors.append(memory(keys[actions == action]) - returns[actions == action])
    for optimizer in optimizers:
        optimizer.zero_grad()
    torch.cat(errors).square().mean().backward()
    for optimizer in optimizers:
        optimizer.step()


def train_nec(env: gym.Env, network: Module, memories: list, settings: NECSettings) -> None:
    device = next(network.parameters()).device
    stored = nn.ModuleList(memories).parameters()
    optimizers = [Adam(network.parameters(), settings.lr), SGD(stored, settings.memory_lr)]
    buffer, has_data = ReplayBuffer(settings.steps), False
    observation, episode = env.reset()[0], []
    for step in range(1, settings.steps + 1):
        key, q = look_up(network, memories, observation)
        action = choose_action(q, max(settings.epsilon_end, 1 - step / settings.epsilon_steps))
        next_observation, reward, terminated, truncated, info = env.step(action)
        episode.append((observation, key, action, reward, q.max()))
        observation = next_observation
        if terminated or truncated:
            states, keys, actions, rewards, values = map(list, zip(*episode, strict=True))
            values.append(0 if terminated else look_up(network, memories, observation)[1].max())
            for t, total in enumerate(n_step_returns(rewards, values, settings.gamma, settings.n)):
                memories[actions[t]].write(states[t].tobytes(), keys[t], total)
                buffer.add((states[t], actions[t], total))
            observation, episode, has_data = env.reset()[0], [], True
        if "episode" in info:
            print(f"step {step}: return {info['episode']['r']:.1f}")
        if has_data and step % settings.update_every == 0:
            batch = tuple(column.to(device) for column in buffer.sample(settings.batch_size))
            update(network, memories, optimizers, batch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="such as cuda or mps")
    args = parser.parse_args()
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # networks this small gain nothing from more
    env, settings = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"), 10), NECSettings()
    env.reset(seed=args.seed)
    memories = [DifferentiableMemory(settings).to(args.device) for _ in range(2)]
    train_nec(env, make_key_network(4, settings.key_size).to(args.device), memories, settings)
    print(f"final score: {np.mean(env.return_queue):.1f}")  # of the last 10 episodes
