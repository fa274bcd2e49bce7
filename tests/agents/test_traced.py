"""Under overlap, DQN's traced forward passes change no number, and leave nothing behind."""

import copy
import pickle

import numpy as np
import pytest
import torch
from helpers import EveryStep, checkpoint, quick, same

from rlcourse import rules
from rlcourse.speed import traced

OVERLAP = {"overlap": True, "eval_every": 20, "eval_episodes": 1, "eval_episode_cap": 30}


def looking(look):
    callback = EveryStep(look)
    callback.only_looks = True
    return callback


def is_traced(training):
    return "q_values" in vars(training.agent)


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
    watch = looking(is_traced)
    fast = quick(preset, config=OVERLAP | changes, callbacks=[watch])
    monkeypatch.setattr(traced, "suits", lambda _: False)
    plain = quick(preset, config=OVERLAP | changes)
    assert all(watch.seen)
    assert same(checkpoint(fast), checkpoint(plain))
    assert np.array_equal(fast.evaluations["predicted"], plain.evaluations["predicted"])


def test_a_torch_that_cannot_trace_gives_the_same_run(monkeypatch):
    with_traces = quick(config=OVERLAP)
    monkeypatch.delattr(torch.jit, "trace")
    assert same(checkpoint(quick(config=OVERLAP)), checkpoint(with_traces))


def test_a_value_is_never_older_than_the_weights():
    state = np.zeros(4, np.float32)

    def both(training):
        agent = training.agent
        return agent.q_values(state), agent.network(torch.zeros(1, 4)).detach().numpy()[0]

    watch = looking(both)
    quick(config=OVERLAP, callbacks=[watch])
    remembered, fresh = zip(*watch.seen, strict=True)
    assert np.array_equal(remembered, fresh)
    assert not np.array_equal(fresh[0], fresh[-1])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_the_trained_agent_and_copies_made_on_the_way_follow_changes_to_their_weights(clone):
    watch = looking(lambda training: clone(training.agent) if training.clock.step == 30 else None)
    trained = quick(config=OVERLAP, callbacks=[watch]).agent
    state = np.ones(4, np.float32)
    for agent in (watch.seen[29], trained):
        assert agent.q_values(state).any()
        for weights in agent.network.parameters():
            weights.data.zero_()
        assert not agent.q_values(state).any()


def test_a_learners_dueling_rule_is_really_called():
    def dueling_q(value, advantage):
        calls.append(len(value))
        return rules.dueling_q(value, advantage)

    calls = []
    run = quick(config=OVERLAP | {"dueling": True}, rules={"dueling_q": dueling_q})
    assert calls.count(run.config["batch_size"]) == 2 * run.agent.updates > 2
