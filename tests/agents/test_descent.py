"""The shortcuts in the update helper change no number."""

import copy

import pytest
import torch
from helpers import EveryStep, checkpoint, quick, same
from torch import nn

from rlcourse.agents.descent import Descent, DescentConfig
from rlcourse.networks import convolutional_trunk, dense_layers
from rlcourse.networks.layers import Stack


@pytest.mark.parametrize("longest", [0.01, 1e6])
def test_a_step_is_torchs_own_bit_for_bit(longest):
    torch.manual_seed(0)
    trunk, features = convolutional_trunk((3, 8, 8), [(4, 3, 2)])
    ours = Stack(*trunk, *dense_layers(features, [5], layer_norm=True))
    theirs = nn.Sequential(*copy.deepcopy(list(ours)))
    theirs[0].__class__ = nn.Conv2d
    descent = Descent(ours, DescentConfig(max_grad_norm=longest), None)
    adam = torch.optim.Adam(theirs.parameters(), 1e-3, fused=True)
    for images in torch.randn(4, 6, 3, 8, 8):
        descent.step(ours(images).square().sum(), 0)
        adam.zero_grad()
        theirs(images).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), longest)
        adam.step()
    assert same(ours.state_dict(), theirs.state_dict())


def test_hooks_on_a_layer_still_run():
    agent, seen = quick(steps=1).agent, []
    agent.network.head[0].register_forward_hook(lambda *call: seen.append(call[2].shape))
    agent.q_values([0, 0, 0, 0])
    assert seen == [(1, 64)]


def test_overlap_makes_the_same_updates_one_later():
    def weights(overlap):
        watch = EveryStep(lambda training: copy.deepcopy(training.agent.network.state_dict()))
        config = {"overlap": overlap, "random_steps": 99, "lr_decay_steps": 0}
        quick(config=config, callbacks=[watch])
        return watch.seen

    at_once, late = weights(False), weights(True)
    assert same(late[4:], at_once[:-4])  # an update comes every four steps
    assert not same(late[-1], at_once[-1])


def test_an_agent_with_a_gradient_in_the_making_can_be_copied():
    run = quick(config={"overlap": True})
    assert same(copy.deepcopy(run.agent).state_dict(), checkpoint(run)["agent"])


def test_a_callback_may_change_the_weights_under_overlap_and_else_changes_nothing():
    def reset(training):
        training.agent.network.load_state_dict(training.agent.network.state_dict())

    watched = quick("dqn-pong", callbacks=[EveryStep(reset)])
    assert watched.agent.descent.watched
    assert same(checkpoint(watched), checkpoint(quick("dqn-pong")))
