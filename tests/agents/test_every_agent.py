import pytest
from helpers import EVERY_AGENT, checkpoint, quick, same

from rlcourse import rules
from rlcourse.agents import ALGORITHMS
from rlcourse.api import prepare

CALLERS = [*EVERY_AGENT.items(), ("double-cartpole", {"dueling": True})]


@pytest.mark.parametrize(("preset", "config"), CALLERS)
def test_a_learners_rules_are_the_ones_that_run(preset, config):
    called, plain = set(), quick(preset, config=config)

    def watched(name):
        return lambda *arguments: called.add(name) or getattr(rules, name)(*arguments)

    names = plain.agent.rules.keys() - {"transfer_weights"}  # which needs a source
    mine = quick(preset, config=config, rules={name: watched(name) for name in names})
    assert same(checkpoint(mine), checkpoint(plain))
    assert called == names, "remove a rule that is never called in default_rules"


def test_the_shared_tests_have_a_preset_of_every_algorithm():
    assert {prepare(preset).config.algorithm for preset in EVERY_AGENT} == ALGORITHMS.keys()
