import pytest
from helpers import checkpoint, quick, same

from rlcourse import rules

CARTPOLE = {"env": "CartPole-v1"}
CALLERS = [
    ("dqn-cartpole", {}),
    ("double-cartpole", {"dueling": True}),
    ("drqn-catch", {"batch_size": 2}),
    ("mfec-mspacman", CARTPOLE),
    ("nec-cartpole", {}),
    ("ddpg-pendulum", {}),
    ("figar-pendulum", {}),
    ("temporl-ddpg-pendulum", {}),
    ("temporl-q-cliff", {}),
]


@pytest.mark.parametrize(("preset", "config"), CALLERS)
def test_a_learners_rules_are_the_ones_that_run(preset, config):
    called, plain = set(), quick(preset, config=config)

    def watched(name):
        return lambda *arguments: called.add(name) or getattr(rules, name)(*arguments)

    names = plain.agent.rules.keys() - {"transfer_weights"}  # which needs a source
    mine = quick(preset, config=config, rules={name: watched(name) for name in names})
    assert same(checkpoint(mine), checkpoint(plain))
    assert called == names
