"""Acting in NumPy takes the action that torch would, or leaves the choice to torch."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

import rlcourse as rl
from rlcourse.networks import Encoder, QNetwork, trunk_and_head
from rlcourse.rules import dueling_q
from rlcourse.speed import greedy


def network_for(shape, dueling=None, hidden=(8,), actions=4, **encoding):
    torch.manual_seed(0)
    space = spaces.Box(0, 255, shape, np.uint8, seed=0)
    encoder, convolutions = Encoder(space, **encoding), [(5, 4, 2), (6, 3, 1)]
    inputs = encoder.output_space.shape
    layers = trunk_and_head(inputs, actions, convolutions, hidden, bool(dueling), dueling)
    return QNetwork(encoder, *layers, 0.1), space


def test_the_shipped_agent_plays_the_same_game():
    run = rl.pretrained("dqn-pong", device="cpu")
    game, choose = (
        run.play(steps=200),
        greedy.chooser(run.agent.network, run.agent.observation_space),
    )
    chosen = [choose(observation) for observation in game.observations]
    assert chosen.count(None) < 10
    assert all(ours in (None, theirs) for ours, theirs in zip(chosen, game.actions, strict=True))


@pytest.mark.parametrize("shape", [(1, 12, 17), (3, 15, 11), (2, 3, 12, 12)])
@pytest.mark.parametrize(
    "design",
    [
        {"hidden": ()},
        {"hidden": (9, 7), "dueling": dueling_q, "center_pixels": True, "frame_differences": True},
    ],
)
def test_it_follows_the_weights_of_any_image_network(shape, design):
    network, space = network_for(shape, **design)
    choose, images = greedy.chooser(network, space), np.array([space.sample() for _ in range(20)])
    for weights in network.parameters():
        weights.data.normal_()
    assert [*map(choose, images)] == network(torch.from_numpy(images)).argmax(1).tolist()


@pytest.mark.parametrize("gap", [0, 1e-6, np.nan])
def test_a_close_call_is_left_to_torch(gap):
    network, space = network_for((2, 12, 12))
    choose, last = greedy.chooser(network, space), network.head[-1]
    last.weight.data.zero_()
    last.bias.data.copy_(torch.tensor([0, 1, 1, 0]) + gap * torch.arange(4))
    assert choose(space.sample()) is None


def test_so_are_one_nan_and_advantages_that_a_large_value_drowns():
    network, space = network_for((2, 12, 12), dueling=dueling_q)
    choose = greedy.chooser(network, space)
    network.head.value[-1].bias.data.fill_(1e6)
    assert choose(space.sample()) is None
    network, space = network_for((2, 12, 12))
    choose = greedy.chooser(network, space)
    network.head[-1].bias.data.copy_(torch.tensor([np.nan, 0, 1, 5]))
    assert choose(space.sample()) is None


def test_a_network_that_it_does_not_know_is_left_to_torch(monkeypatch):
    network, space = network_for((2, 12, 12))
    network.trunk[1] = nn.Tanh()
    assert greedy.chooser(network, space) is None
    assert greedy.chooser(*network_for((2, 12, 12), actions=1)) is None
    monkeypatch.setattr(Encoder, "forward", lambda _, frames: frames / 64)
    assert greedy.chooser(*network_for((2, 12, 12))) is None
