"""Networks learn in train mode, and act and give targets in eval mode."""

import pytest
import torch
from helpers import quick
from torch import nn

from rlcourse.agents import DDPG, DQN, DRQN, FiGAR, TempoRLDDPG
from rlcourse.networks.modes import depends_on_mode

ONLY_GRADIENTS_TRAIN = {(True, True), (False, False)}


class Witness(nn.Module):
    """Notes whether it is in train mode, and whether a gradient is being taken."""

    def __init__(self, note):
        super().__init__()
        self.note = note

    def forward(self, x):
        self.note((self.training, torch.is_grad_enabled()))
        return x


@pytest.fixture
def seen():
    return set()


@pytest.fixture
def witness(seen):
    return lambda: Witness(lambda modes: seen.add(modes))


class OwnLoss(DQN):
    def batch_loss(self, batch):
        return {"loss": self.network(batch.observation).square().mean()}


@pytest.mark.parametrize(
    ("preset", "agent"),
    [("double-cartpole", None), ("dqn-cartpole", OwnLoss), ("nec-cartpole", None)],
)
def test_a_learners_network_is_in_train_mode_just_when_it_learns(preset, agent, seen, witness):
    def network(observations, outputs):
        return nn.Sequential(witness(), nn.Linear(4, outputs.shape[0] if outputs.shape else 2))

    quick(preset, network=network, agent=agent).play(steps=3, film=False)
    assert seen == ONLY_GRADIENTS_TRAIN


@pytest.mark.parametrize(
    ("preset", "kind"),
    [
        ("drqn-tmaze", DRQN),
        ("ddpg-pendulum", DDPG),
        ("figar-pendulum", FiGAR),
        ("temporl-ddpg-pendulum", TempoRLDDPG),
    ],
)
def test_so_are_the_networks_that_a_subclass_changes(preset, kind, seen, witness):
    class Mine(kind):
        def setup(self):
            super().setup()
            for part in vars(self).values():
                if isinstance(part, nn.Module):
                    part.trunk.append(witness())

    quick(preset, 40, {"batch_size": 2}, agent=Mine).play(steps=3, film=False)
    assert seen == ONLY_GRADIENTS_TRAIN


def test_ddpgs_target_networks_get_batch_normalisations_statistics():
    class Normalised(DDPG):
        def build_networks(self):
            actor, critic = super().build_networks()
            critic.trunk.append(nn.BatchNorm1d(3))
            return actor, critic

    agent = quick("ddpg-pendulum", 24, agent=Normalised).agent
    online, target = (each.trunk[-1].running_mean for each in (agent.critic, agent.target_critic))
    assert online.any() and online.equal(target)


@pytest.mark.parametrize("preset", ["dqn-catch", "drqn-catch", "nec-cartpole", "figar-pendulum"])
def test_the_packages_own_networks_never_leave_train_mode(preset, monkeypatch):
    monkeypatch.setattr(nn.Module, "train", lambda *_: pytest.fail("switching costs time"))
    agent = quick(preset, 40, {"batch_size": 2}).agent
    assert agent.updates and all(getattr(agent, name).training for name in agent.network_names)


def test_only_layers_that_are_known_to_ignore_the_mode_are_trusted():
    class Noisy(nn.Linear):
        pass

    assert not depends_on_mode(nn.Sequential(nn.Linear(1, 1), nn.LSTM(1, 1)))
    for layer in nn.Dropout(), nn.BatchNorm1d(1), Noisy(1, 1), nn.LSTM(1, 1, 2, dropout=0.5):
        assert depends_on_mode(nn.Sequential(nn.Linear(1, 1), layer))
