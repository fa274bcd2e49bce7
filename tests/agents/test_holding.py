"""TempoRL and FiGAR."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import Counter, EveryStep, quick, same

import rlcourse as rl
from rlcourse import envs, rules
from rlcourse.agents import Decision, Step
from rlcourse.memory import Hold

TORQUE = spaces.Box(-1, 1, (1,))


def test_skip_transitions_of_the_worked_example():
    emitted = [rules.skip_transitions([1, 2, 3][:m], 0.5, 3, False) for m in (1, 2, 3)]
    expected = (0, 1, 1), (0, 2, 2), (1, 1, 2), (0, 3, 2.75), (1, 2, 3.5), (2, 1, 3)
    assert sorted(skip for step in emitted for skip in step) == sorted(expected)


def test_only_termination_teaches_the_skips_that_overshoot():
    taken = [(0, 2, 2), (1, 1, 2)]
    overshooting = [(0, 3, 2), (0, 4, 2), (1, 2, 2), (1, 3, 2)]
    assert sorted(rules.skip_transitions([1, 2], 0.5, 4, False)) == taken
    assert sorted(rules.skip_transitions([1, 2], 0.5, 4, True)) == sorted(taken + overshooting)


def test_a_skip_is_credited_with_the_decisions_that_it_saves():
    hold = Hold()
    for held in (1, 2, 3):
        hold.add(held, 0.0, held)
    skips = hold.skips(rules.skip_transitions, 0.5, 3, False, cost=8)
    assert sorted(skips) == [(1, 3, 4 + 2, 0.125), (2, 2, 4, 0.25), (3, 1, 0, 0.5)]


@pytest.mark.parametrize(
    ("temporl", "plain"),
    [("temporl-q-zigzag", "q-zigzag"), ("temporl-ddpg-pendulum", "ddpg-pendulum")],
)
def test_temporl_with_skips_of_one_makes_its_behaviour_learners_choices(temporl, plain):
    def choices(preset, config):
        actions = EveryStep(lambda training: training.player.actions[-1])
        config |= {"lr_decay_steps": 0} if "ddpg" in preset else {}
        quick(preset, 80, config, callbacks=[actions])
        return actions.seen

    assert same(choices(temporl, {"max_skip": 1}), choices(plain, {}))
    assert not same(choices(temporl, {"max_skip": 2}), choices(plain, {}))


@pytest.mark.parametrize("truncates", [False, True])
@pytest.mark.parametrize("preset", ["figar-pendulum", "temporl-ddpg-pendulum"])
def test_a_time_limit_in_mid_hold_is_not_terminal(preset, truncates):
    config = {"max_skip": 20, "random_steps": 99}
    agent = quick(preset, 30, config, env=lambda: Counter(3, truncates, actions=TORQUE)).agent
    skips = getattr(agent, "skip_replay", agent.replay).state_dict()
    assert skips["terminated"].any() == agent.replay.columns["terminated"].any() == (not truncates)
    assert (skips["length"].max() == 3) == truncates  # a terminal state trains longer holds too


def test_figar_stores_one_transition_for_a_decision():
    agent = quick("figar-pendulum", 1, {"gamma": 0.5, "decision_cost": 0.25}).agent
    decision, rows = Decision(np.float32([1]), hold=3), len(agent.replay)
    for held in (1, 2, 3):
        here, there = np.full(3, held), np.full(3, held + 1)
        agent.observe(Step(here, decision, held, there, False, False, False, held))
    stored = {name: column[rows].flat[0] for name, column in agent.replay.columns.items()}
    assert len(agent.replay) == rows + 1
    assert (stored["reward"], stored["discount"], stored["length"]) == (2.75 - 0.25, 0.125, 3)
    assert (stored["observation"], stored["next_observation"]) == (1, 4)


@pytest.mark.parametrize("explore", [False, True])
def test_figar_draws_repetitions_from_one_up_by_their_softmax(explore):
    config = {"max_skip": 3, "skip_epsilon": 0, "random_steps": 0}
    agent, rng = quick("figar-pendulum", 1, config).agent, np.random.default_rng(0)
    last = agent.actor.repetition[-1].requires_grad_(False)
    last.weight.zero_(), last.bias.copy_(torch.tensor([3.0, 0, 0]))
    holds = [agent.act(np.zeros(3, np.float32), None, rng, explore).hold for _ in range(500)]
    assert np.bincount(holds) / 500 == pytest.approx([0, 0.91, 0.045, 0.045], abs=0.04)


class Rhythm(gym.Env):
    """Ends when the action changes, and pays if it was held for exactly three steps."""

    observation_space, action_space = spaces.Discrete(6), spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        if self.time and action != self.action:
            return 0, float(self.time == 3), True, False, {}
        self.time, self.action = self.time + 1, action
        return self.time, 0.0, self.time == 5, False, {}


def test_figar_learns_a_rewarded_repetition():
    config = {"max_skip": 4, "random_steps": 999, "entropy_bonus": 0.05, "decision_cost": 0}
    config |= {"output_scale": 1, "batch_size": 32, "hidden": [16, 16], "actor_lr": 0.01}
    config |= {"learning_starts": 150, "update_every": 1}
    agent = quick("figar-pendulum", 400, config, env=Rhythm).agent
    assert agent.repetition_chances(0)[3 - 1] > 0.8


def test_tabular_temporl_finds_the_true_values_and_the_longest_tied_skips():
    config = {"episodes": 1000, "epsilon_start": 0.5, "epsilon_episodes": 1000, "lr": 1}
    run = rl.train("temporl-q-cliff", config=config, progress=False)
    grid, agent = envs.make(envs.TaskConfig(env="Cliff")).unwrapped, run.agent
    terminal = np.isin(grid.cells.ravel(), ["#", "G"])
    assert agent.value(0) == pytest.approx(grid.optimal_q_values(0.99)[0].max())
    assert np.abs(agent.skip_table).max() <= 1
    assert not agent.skip_table[terminal].any()
    result = run.evaluate(1)
    assert (result.returns, result.lengths) == (1, 15)
    assert result.decisions <= 6


def test_values_that_differ_by_rounding_are_tied():
    agent = quick("temporl-q-cliff", 1).agent
    agent.table[0], agent.skip_table[0, 3] = [0, 0, 0, 1], [0.8, 0.8, 0.8 - 1e-12, 0.7, 0, 0, 0]
    assert agent.act(0, None, np.random.default_rng(0), explore=False)[:2] == (3, 3)
