"""Runs an agent that is made of a workshop's parts on the probe environments."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from rlcourse.classroom.probing import ProbeReport
from rlcourse.envs.probes import PROBES, Probe
from rlcourse.minimal.ddpg import DDPGSettings
from rlcourse.minimal.dqn import DQNSettings
from rlcourse.minimal.drqn import DRQNSettings
from rlcourse.minimal.mfec import MFECSettings
from rlcourse.minimal.nec import NECSettings
from rlcourse.minimal.temporl import TempoRLSettings

GAMMA = 0.8
CONTROL_STEPS, READINGS = 350, 40
STATES = np.eye(2, dtype=np.float32)
RANDOM_PLAY: dict[str, Any] = {"gamma": GAMMA, "epsilon_end": 1.0}
NOISY_PLAY: dict[str, Any] = {"gamma": GAMMA, "noise": 1.5, "learning_starts": 30, "tau": 0.3}
# MFEC never bootstraps, and a recurrent network is never trained on the step after the limit.
WITHOUT_TIME_LIMIT_PROBE = "mfec", "drqn"


class Blended(gym.Wrapper):
    """Gives a probe a continuous action, from −1 to 1, which mixes its two actions' rewards.

    It averages `critic` over the last steps, because Adam makes the values oscillate.
    """

    def __init__(self, env: gym.Env, critic: Any) -> None:
        super().__init__(env)
        self.action_space = gym.spaces.Box(-1, 1, (1,), seed=env.action_space.np_random)
        self.critic, self.steps = critic, 0
        self.readings: list[Tensor] = []

    def step(self, action: Any) -> tuple:
        self.steps += 1
        if self.steps > CONTROL_STEPS - READINGS:
            self.readings.append(_at_both_ends(self.critic))
        probe: Any = self.unwrapped
        rewards = [outcome.reward for (outcome,) in probe.outcomes[probe.state]]
        observation, _, *rest = super().step(0)
        return observation, float(np.interp(action[0], (-1, 1), rewards)), *rest

    def learned(self) -> Tensor:
        return torch.stack([*self.readings, _at_both_ends(self.critic)]).mean(0)


def dqn(parts: Any, env: gym.Env, device: torch.device) -> Any:
    settings = DQNSettings(700, learning_starts=20, update_every=2, target_every=10, **RANDOM_PLAY)
    parts.train_dqn(env, network := parts.QNetwork(2, 2).to(device), parts.dqn_target, settings)
    return network(torch.tensor(STATES, device=device))


def drqn(parts: Any, env: gym.Env, device: torch.device) -> Any:
    settings = DRQNSettings(400, lr=0.01, update_every=2, target_every=20, **RANDOM_PLAY)
    parts.train_drqn(env, network := parts.RecurrentQNetwork(2, 2).to(device), settings)
    probe: Any = env.unwrapped
    histories = STATES[:, None] if len(probe.starts) > 1 else STATES[None]
    return network(torch.tensor(histories, device=device), None)[0].flatten(0, 1)


def mfec(parts: Any, env: gym.Env, device: torch.device) -> Any:
    settings = MFECSettings(200, capacity=10, **RANDOM_PLAY)
    project = parts.RandomProjection(2, settings.key_size, 0)
    memories = [parts.Memory(settings), parts.Memory(settings)]
    parts.train_mfec(env, project, memories, settings)
    return torch.tensor([[memory.read(project(state)) for memory in memories] for state in STATES])


def nec(parts: Any, env: gym.Env, device: torch.device) -> Any:
    settings = NECSettings(300, n=1, capacity=10, delta=1e-5, write_rate=0.5, **RANDOM_PLAY)
    network = parts.make_key_network(2, settings.key_size).to(device)
    memories = [parts.DifferentiableMemory(settings).to(device) for _ in range(2)]
    parts.train_nec(env, network, memories, settings)
    keys = network(torch.tensor(STATES, device=device))
    return torch.stack([memory(keys) for memory in memories], dim=1)


def ddpg(parts: Any, env: gym.Env, device: torch.device) -> Any:
    actor, critic = parts.make_actor(2, 1).to(device), parts.Critic(2, 1, 1).to(device)
    settings = DDPGSettings(CONTROL_STEPS, lr=0.007, **NOISY_PLAY)
    parts.train_ddpg(blended := Blended(env, critic), actor, critic, settings)
    return blended.learned()


def temporl(parts: Any, env: gym.Env, device: torch.device) -> Any:
    built = parts.make_actor(2, 1), parts.Critic(2, 1, 1), parts.Critic(2, 1, 2)
    networks = [network.to(device) for network in built]
    settings = TempoRLSettings(CONTROL_STEPS, lr=0.007, skip_epsilon=1.0, **NOISY_PLAY)
    parts.train_temporl(blended := Blended(env, networks[2]), *networks, settings)
    return blended.learned()


@torch.no_grad()
def _at_both_ends(critic: Any) -> Tensor:
    """Return a critic's last output, at the actions −1 and 1."""
    states = torch.tensor(STATES, device=next(critic.parameters()).device)
    return torch.stack([critic(states, states.new_full((2, 1), a))[:, -1] for a in (-1, 1)], dim=1)


def _repeated_twice(probe: Probe, q: np.ndarray) -> np.ndarray:
    """Return the value of taking each action twice, and then playing optimally."""
    values = np.zeros_like(q)
    for state, action in np.ndindex(q.shape):
        ((next_state, reward, terminated, _),) = probe.outcomes[state][action]
        values[state, action] = reward + GAMMA * (1 - terminated) * q[next_state, action]
    return values


def run(agent: str, parts: Any, seed: int, device: torch.device) -> ProbeReport:
    learn = {each.__name__: each for each in (dqn, drqn, mfec, nec, ddpg, temporl)}[agent]
    true, learned = {}, {}
    for name in PROBES:
        if name == "ProbeTimeLimit" and agent in WITHOUT_TIME_LIMIT_PROBE:
            continue
        q = Probe(name).optimal_q_values(GAMMA)
        true[name] = _repeated_twice(Probe(name), q) if agent == "temporl" else q
        env = gym.make(f"rlcourse/{name}-v0")
        env = gym.wrappers.TransformObservation(env, STATES.__getitem__, gym.spaces.Box(0, 1, (2,)))
        env.reset(seed=seed)
        env.action_space.seed(seed)
        learned[name] = learn(parts, env, device).detach().cpu().numpy()[: len(q)]
    return ProbeReport(true, learned)
