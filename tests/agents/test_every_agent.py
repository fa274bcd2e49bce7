import pytest
from helpers import EVERY_AGENT, checkpoint, quick, same

from rlcourse import rules

CALLERS = [*EVERY_AGENT.items(), ("double-cartpole", {"dueling": True})]


@pytest.mark.parametrize(("preset", "config"), CALLERS)
def test_a_learners_rules_are_the_ones_that_run(preset, config):
    called, plain = set(), quick(preset, config=config)

    def watched(name):
        return lambda *arguments: called.add(name) or getattr(rules, name)(*arguments)

    names = plain.agent.rules.keys() - {"transfer_weights"}  # which needs a source
    mine = quick(preset, config=config, rules={name: watched(name) for name in names})
    assert same(checkpoint(mine), checkpoint(plain))
    assert called == names
