"""An unfinished episode is never a score."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from helpers import Counter, quick

import rlcourse as rl
from rlcourse import plots


@pytest.mark.parametrize(("steps", "games"), [(25, 2), (20, 2), (11, 1), (7, 1)])
def test_an_evaluation_by_steps_counts_whole_games_and_finishes_the_first(steps, games):
    run = quick(steps=1, env=Counter, config={"eval_steps": steps})
    assert run.evaluate(steps=steps).returns.tolist() == [10] * games
    assert (run.evaluations["games"][-1], run.evaluations["return"][-1]) == (games, 10)


def test_a_game_that_reaches_the_cap_has_no_score_and_one_at_a_time_limit_has():
    run = quick(steps=1, env=lambda: Counter(length=-1), config={"eval_episode_cap": 9})
    result = run.evaluate(episodes=2)
    assert np.isnan([*result.returns, *result.discounted]).all()
    assert "no score" in repr(result)
    assert run.evaluate(2, config={"max_episode_steps": 9}).returns.tolist() == [9, 9]


def test_such_a_game_neither_solves_a_run_nor_makes_a_best_agent(capsys):
    config = {"eval_episodes": 1, "eval_episode_cap": 9, "solved_return": 5}
    run = quick(env=Counter, config=config, progress=True)
    assert (run.step, run.evaluations["unfinished"].tolist()) == (60, [1])
    assert np.isnan(rl.load(run.folder).evaluations["return"]).all()
    assert not (run.folder / "best.safetensors").exists()
    assert "no score" in capsys.readouterr().err
    with pytest.raises(rl.UsageError, match="has no return"):
        plots.scores({"endless": [run]})


def test_a_game_in_which_nothing_seems_to_happen_is_played_to_its_end():
    run = quick(steps=1, env=lambda: Counter(600, observations=Discrete(1), reward=0))
    assert run.evaluate(episodes=1).lengths.tolist() == [600]


def test_an_atari_game_that_only_repeats_itself_has_the_score_of_its_time_limit():
    config = {"fire_reset": False, "eval_epsilon": 0, "max_episode_steps": 800}
    run = quick("dqn-breakout", 1, config)
    run.agent.q_values = lambda observation: np.zeros(4)  # which never serves
    result, whole = run.evaluate(1), run.play(film=False)
    assert result.lengths[0] < len(whole.steps) == 800
    assert result.returns[0] == whole.score


def test_a_game_that_play_cuts_short_has_no_score():
    run = quick(steps=1, env=Counter)
    assert np.isnan(run.play(steps=9).score)
    assert "unfinished" in repr(run.play(steps=9))
    assert run.play(steps=10).score == 10
