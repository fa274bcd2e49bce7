import numpy as np
import pytest
from helpers import quick

import rlcourse as rl
from rlcourse.classroom import probe
from rlcourse.envs.grids import Grid


def test_finds_the_true_values_of_the_probes():
    config = {"gamma": 0.8, "epsilon_end": 1, "eval_every_episodes": 0}
    report = probe("q-cliff", episodes=300, config=config)
    for name, true in report.true.items():
        assert np.allclose(report.learned[name], true, atol=1e-3)


@pytest.mark.parametrize("grid", ["Cliff", "Bridge", "ZigZag"])
def test_solves_each_grid(grid):
    run = rl.train(f"q-{grid}", progress=False)
    assert run.evaluate(episodes=3).returns.tolist() == [1, 1, 1]
    assert run.agent.value(0) == pytest.approx(Grid(grid).optimal_q_values(0.99)[0].max(), abs=0.04)
    assert np.abs(run.agent.table).max() <= 1
    assert not run.agent.table[np.isin(Grid(grid).cells.ravel(), ["#", "G"])].any()


def test_a_blank_table_tries_every_action():
    agent, rng = quick("q-cliff", steps=1).agent, np.random.default_rng(0)
    assert {agent.act(50, None, rng, explore=False).action for _ in range(50)} == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("decay", "expected"),
    [("linear", [1, 0.505, 0.01]), ("geometric", [1, 0.1, 0.01]), ("constant", [0.01] * 3)],
)
def test_epsilon_schedules(decay, expected):
    config = {"epsilon_decay": decay, "epsilon_end": 0.01, "epsilon_episodes": 10}
    agent = quick("q-cliff", 1, config).agent
    assert [agent.epsilon_at(episode) for episode in (0, 5, 20)] == pytest.approx(expected)
