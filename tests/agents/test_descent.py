"""The plain update is ordinary torch, and the quicker ones change no number."""

import copy
import re
from pathlib import Path

import pytest
import torch
from helpers import EveryStep, checkpoint, quick, same
from torch import nn

import rlcourse as rl
from rlcourse.agents import DQN
from rlcourse.agents.descent import Descent, DescentConfig
from rlcourse.networks import convolutional_trunk, dense_layers
from rlcourse.speed import direct
from rlcourse.speed.direct import DirectDescent


@pytest.mark.parametrize("longest", [0.01, 1e6])
@pytest.mark.parametrize("way", ["plain", "direct", "direct without private names"])
def test_a_step_is_torchs_own_bit_for_bit(longest, way):
    torch.manual_seed(0)
    trunk, features = convolutional_trunk((3, 8, 8), [(4, 3, 2)])
    ours = nn.Sequential(*trunk, *dense_layers(features, [5], layer_norm=True))
    theirs = nn.Sequential(*copy.deepcopy(list(ours)))
    theirs[0].__class__ = nn.Conv2d
    descent = Descent(ours, DescentConfig(max_grad_norm=longest), None)
    descent = descent if way == "plain" else DirectDescent(descent, direct_adam=way == "direct")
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


def test_networks_are_ordinary_modules():
    agent, seen = quick(steps=1).agent, set()
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.add(module)):
        agent.q_values([0, 0, 0, 0])
    assert seen == set(agent.network.modules())
    assert all(layer.training for layer in agent.network.train().modules())


@pytest.mark.parametrize(
    ("preset", "name"),
    [("dqn-catch", "descent"), ("nec-cartpole", "descent"), ("figar-pendulum", "actor_descent")],
)
def test_a_torch_without_a_private_name_trains_alike_by_the_plain_path(preset, name, monkeypatch):
    fast = quick(preset, config={"max_grad_norm": 1})
    monkeypatch.setattr(direct, "PRIVATE_NAMES", ["_removed_in_this_version"])
    plain = quick(preset, config={"max_grad_norm": 1})
    assert [type(getattr(run.agent, name)) for run in (fast, plain)] == [DirectDescent, Descent]
    assert same(checkpoint(fast), checkpoint(plain))


@pytest.mark.parametrize("name", ["_fused_adam_", "_foreach_add_", "_foreach_norm"])
def test_training_needs_none_of_the_private_names(name, monkeypatch):
    fast = quick(config={"max_grad_norm": 0})
    monkeypatch.delattr(torch, name)
    plain = quick(config={"max_grad_norm": 0})
    assert type(plain.agent.descent) is Descent
    torch.testing.assert_close(*(run.agent.network.state_dict() for run in (fast, plain)))


def test_plain_update_runs_the_code_that_lesson_01_prints(monkeypatch):
    calls, descend = [], Descent.descend
    monkeypatch.setattr(Descent, "descend", lambda *given: calls.append(descend(*given)))
    fast, plain = quick(), quick(config={"plain_update": True})
    assert len(calls) == plain.agent.updates > 0
    assert same(checkpoint(fast), checkpoint(plain))


def test_a_descent_takes_its_former_arguments_and_no_misspelt_one():
    agent = quick(steps=1).agent
    descent = Descent(agent.network, agent.config, own=torch.optim.SGD, stock=True)
    assert (type(descent.optimizer), descent.device.type) == (torch.optim.SGD, "cpu")
    with pytest.raises(TypeError, match="make_optimiser"):
        Descent(agent.network, agent.config, make_optimiser=torch.optim.SGD)


def test_private_torch_names_stay_in_one_file():
    private = re.compile(r"torch\._|\._(modules|parameters|forward|backward)")
    files = Path(rl.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text("utf-8"))] == ["direct.py"]


def test_a_subclass_is_known_as_a_learners_whatever_its_module_is_called():
    mine = type("Mine", (DQN,), {"__module__": "rlcourse.agents.dqn"})
    agents = (quick(steps=1, config={"overlap": True}, agent=each).agent for each in (DQN, mine))
    assert [(each.is_stock, each.descent.second_core) for each in agents] == [(1, 1), (0, 0)]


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
    assert not watched.agent.descent.second_core
    assert same(checkpoint(watched), checkpoint(quick("dqn-pong")))


@pytest.mark.parametrize("how", ["by position, with hints", "by its former name"])
def test_an_optimiser_that_a_subclass_builds_is_left_alone(how):
    def adam(parameters):
        return torch.optim.Adam(parameters, amsgrad=True, fused=True)

    class Mine(DQN):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            by_position = Descent(self.network, self.config, adam, self.is_stock)
            by_name = Descent(self.network, self.config, own=adam)
            self.descent = by_position if "position" in how else by_name

    descent = quick(agent=Mine).agent.descent
    assert type(descent) is Descent
    assert descent.optimizer.defaults["amsgrad"]


def test_gradients_keep_the_networks_order_and_never_pile_up_outside_an_optimiser():
    network = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    descent = Descent(network, DescentConfig(), lambda every: torch.optim.SGD(every[:1:-1], 0))
    assert list(map(id, descent.trained)) == list(map(id, network.parameters()))
    for _ in range(2):
        descent.step(network(torch.ones(1)).sum(), 0)
    assert network[0].bias.grad == network[1].weight


def test_adam_momentum_reaches_the_direct_update_as_it_does_the_plain_one():
    def weights(**config):
        return quick(config=config).agent.network.state_dict()

    low = weights(adam_momentum=0.5)
    assert same(low, weights(adam_momentum=0.5, plain_update=True))
    assert not same(low, weights())
