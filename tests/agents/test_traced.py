"""Under overlap, DQN's traced forward passes change no number, and leave nothing behind."""

import numpy as np
import pytest
import torch
from helpers import EveryStep, checkpoint, quick, same

import rlcourse as rl
from rlcourse import rules
from rlcourse.agents import DQN
from rlcourse.speed import traced

OVERLAP = {"overlap": True, "target_every": 8}
EVALUATIONS = {"eval_every": 20, "eval_episodes": 1, "eval_episode_cap": 30}


def spy(look, admits_it=False):
    callback = EveryStep(look)
    callback.only_looks, callback.ignores_agent = True, not admits_it
    return callback


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("dqn-pong", {}),
        ("dqn-catch", {"double": True, "freeze": 1, "reduction": "sum"}),
        ("dqn-cartpole", {"double": True, "dueling": True, "loss": "squared"}),
        ("dqn-cartpole", {"env": "FrozenLake-v1"}),  # which meets every state again and again
    ],
)
def test_a_run_is_the_same_as_without(preset, changes, monkeypatch):
    def is_traced(training):
        agent = training.agent
        return agent.batch_loss.__self__.online != agent.network.forward

    config, watch = OVERLAP | EVALUATIONS | changes, spy(is_traced)
    fast = quick(preset, config=config, callbacks=[watch])
    monkeypatch.setattr(traced, "suits", lambda _: False)
    plain = quick(preset, config=config)
    assert all(watch.seen)
    assert same(checkpoint(fast), checkpoint(plain))
    assert np.array_equal(fast.evaluations["predicted"], plain.evaluations["predicted"])


def test_a_stopping_rule_keeps_the_traces_but_a_subclass_of_it_does_not():
    class Mine(rl.StopWhen):
        pass

    for kind, expected in ((rl.StopWhen, True), (Mine, False)):
        watch = spy(lambda now: isinstance(now.agent.batch_loss.__self__, traced.TracedPasses))
        quick(config=OVERLAP, callbacks=[watch, kind(lambda env, step: step == 30)])
        assert watch.seen == [expected] * 30


def test_a_torch_that_cannot_trace_gives_the_same_run(monkeypatch):
    with_traces = quick(config=OVERLAP)
    monkeypatch.delattr(torch.jit, "trace")
    assert same(checkpoint(quick(config=OVERLAP)), checkpoint(with_traces))


@pytest.mark.parametrize("preset", ["dqn-cartpole", "dqn-pong"])
def test_an_action_is_never_older_than_the_weights_during_the_run_or_after_it(preset):
    def actions(agent):
        if not states:
            agent.observation_space.seed(0)
            states.extend(agent.observation_space.sample() for _ in range(4))
        acted = [agent.act(state, None, rng, explore=False).action for state in states]
        return acted, [agent.q_values(state).argmax() for state in states]

    states, rng, watch = [], np.random.default_rng(0), spy(lambda now: actions(now.agent))
    agent = quick(preset, config=OVERLAP | {"lr": 0.01}, callbacks=[watch]).agent
    remembered, fresh = zip(*watch.seen, strict=True)
    assert np.array_equal(remembered, fresh)
    assert len(np.unique(fresh, axis=0)) > 1
    for weights in agent.network.parameters():
        weights.data.zero_()
    assert not np.any(actions(agent))


def test_a_hook_that_a_callback_adds_sees_the_updates():
    def add_hook(training):
        if training.clock.step == 1:
            training.agent.network.head.register_forward_hook(lambda *call: seen.append(call[2]))

    seen = []
    run = quick(config=OVERLAP, callbacks=[spy(add_hook, admits_it=True)])
    assert sum(output.requires_grad for output in seen) == run.agent.updates > 1


def test_an_edited_loss_is_the_one_that_runs(monkeypatch):
    def no_loss(agent, batch):
        return {"loss": sum(0 * weights.sum() for weights in agent.network.parameters())}

    monkeypatch.setattr(DQN, "batch_loss", no_loss)
    assert quick(config=OVERLAP | {"log_every": 60}).metrics.last()["loss"] == 0


def test_a_learners_dueling_rule_is_really_called():
    def dueling_q(value, advantage):
        calls.append(len(value))
        return rules.dueling_q(value, advantage)

    calls = []
    run = quick(config=OVERLAP | {"dueling": True}, rules={"dueling_q": dueling_q})
    assert calls.count(run.config["batch_size"]) == 2 * run.agent.updates > 2
