import numpy as np
import pytest
import torch
from helpers import Counter, EveryStep, checkpoint, quick, same

import rlcourse as rl
from rlcourse import presets
from rlcourse.agents import DQN, Decision
from rlcourse.errors import DivergedError
from rlcourse.training.config import Config

EVALUATE = {"eval_episodes": 2, "eval_every": 10, "eval_epsilon": 0.5, "heldout_states": 5}


class Holder(DQN):
    """Holds each action for 4 steps, and counts its decisions in the carry."""

    def act(self, observation, carry, rng, explore=True):
        count = np.zeros(1) if carry is None else carry[0] + 1
        return Decision(super().act(observation, carry, rng, explore).action, 4, (count,), {"a": 1})

    def observe(self, step):
        self.last = step.held, step.decision.carry[0].item(), step.decision.extras
        super().observe(step)


@pytest.mark.parametrize(("steps", "expected"), [(30, [0, 10, 20, 30]), (25, [0, 10, 20, 25])])
def test_evaluates_at_exact_multiples_and_at_the_end(steps, expected):
    run = quick(steps=steps, env=lambda: Counter(length=10), config=EVALUATE)
    assert run.evaluations["step"].tolist() == expected
    assert run.step == steps


def test_budgets_and_evaluations_in_episodes():
    config = {"eval_episodes": 1, "eval_every_episodes": 2}
    run = quick(steps=None, episodes=5, env=lambda: Counter(length=3), config=config)
    assert run.evaluations["episode"].tolist() == [0, 2, 4, 5]
    assert run.episodes["step"].tolist() == [3, 6, 9, 12, 15]


def test_evaluation_does_not_disturb_training():
    assert same(checkpoint(quick(config=EVALUATE)), checkpoint(quick()))


def test_the_seed_decides_everything():
    first, again, other = (quick(seed=seed, config=EVALUATE) for seed in (3, 3, 4))
    assert same(checkpoint(first), checkpoint(again))
    assert same(first.evaluations.columns, again.evaluations.columns)
    assert not same(checkpoint(first)["agent"]["network"], checkpoint(other)["agent"]["network"])


def test_training_leaves_torchs_settings_as_they_were():
    before = torch.get_rng_state(), torch.get_num_threads()
    watch = EveryStep(lambda training: torch.get_num_threads())
    quick(steps=2, config={"threads": 2}, callbacks=[watch])
    assert watch.seen == [2, 2]
    assert same((torch.get_rng_state(), torch.get_num_threads()), before)


def test_holds_and_carry_end_with_the_episode():
    watch = EveryStep(lambda training: training.agent.last[:2])
    run = quick(steps=8, env=lambda: Counter(length=6), agent=Holder, callbacks=[watch])
    assert watch.seen == [(1, 0), (2, 0), (3, 0), (4, 0), (1, 1), (2, 1), (1, 0), (2, 0)]
    assert run.episodes["decisions"].tolist() == [2]
    assert run.evaluate(episodes=1).decisions.tolist() == [2]


def test_a_run_resumes_in_mid_hold():
    watch = EveryStep(lambda training: training.agent.last)
    run = quick(steps=26, env=Counter, agent=Holder).resume(50, callbacks=[watch], progress=False)
    assert watch.seen[0] == (3, 1, {"a": 1})
    assert same(checkpoint(run), checkpoint(quick(steps=50, env=Counter, agent=Holder)))


@pytest.mark.parametrize(("bar", "steps"), [(10, 10), (11, 60)])
def test_a_solved_task_stops_early(bar, steps):
    run = quick(env=Counter, config={"solved_return": bar, "eval_episodes": 3})
    assert run.evaluations["step"].tolist() == [steps] == [run.step]
    assert run.evaluations["games"].tolist() == [3]
    assert run.resume(70, progress=False).step == 70


SOLVABLE = {"solved_return": 10, "eval_episodes": 3}


def test_a_run_says_that_it_is_solved(capsys):
    quick(env=Counter, config=SOLVABLE, progress=True)
    assert "Solved at step 10" in capsys.readouterr().out


def test_a_resumed_run_stops_early_if_it_is_given_the_bar_again(capsys):
    assert quick(env=Counter, config=SOLVABLE).resume(70, solved_return=10).step == 20
    assert "not stop early" not in capsys.readouterr().out


def test_otherwise_it_uses_its_new_budget_and_says_so(capsys):
    assert quick(env=Counter, config=SOLVABLE).resume(80).step == 80
    said = capsys.readouterr().out
    assert "solved_return=10" in said
    assert "Solved" not in said


def test_a_run_that_a_callback_stops_does_not_claim_to_be_solved(capsys):
    stop = [rl.StopWhen(lambda _, step: step == 5)]
    quick(env=Counter, config=SOLVABLE | {"solved_return": 11}, callbacks=stop, progress=True)
    assert "Solved" not in capsys.readouterr().out


def test_a_lucky_training_game_is_not_enough_to_stop():
    tasks = iter([Counter(reward=1), Counter(reward=0)])  # for training, and for evaluation
    run = quick(env=lambda: next(tasks), config={"solved_return": 10, "eval_episodes": 3})
    assert run.evaluations["step"].tolist() == [60]


@pytest.mark.parametrize("change", [{"steps": 5}, {"episodes": 5}, {"env": "ALE/Breakout-v5"}])
def test_a_new_budget_or_task_turns_the_early_stop_off(change):
    config = Config(*presets.find("dqn-atari")[1])
    assert config.replace({"lr": 0.1})["solved_return"] == 18
    assert config.replace(change)["solved_return"] == "off"


def test_a_stop_predicate_ends_a_run_that_can_go_on():
    run = quick(
        callbacks=[rl.StopWhen(lambda env, step: env.spec.id == "CartPole-v1" and step == 33)]
    )
    assert run.step == 33
    assert same(checkpoint(run.resume(progress=False)), checkpoint(quick()))


def test_evaluation_reports_raw_scores_and_the_return_that_was_learned():
    config = {"clip_rewards": True, "gamma": 0.5}
    run = quick(env=lambda: Counter(length=3, reward=7), config=config)
    result, first = run.evaluate(episodes=1), run.play().observations[0]
    assert (result.returns[0], result.discounted[0]) == (21, 1.75)
    assert result.predicted[0] == run.agent.q_values(first).max()


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(tmp_path):
    def spoil(training):
        training.env.unwrapped.reward = np.nan if training.clock.step >= 30 else 1.0

    with pytest.raises(DivergedError, match=r"(?s)reward became nan.*step 30"):
        quick(env=Counter, out="run", config={"checkpoint_every": 30}, callbacks=[EveryStep(spoil)])
    run = rl.load("run", env=Counter)
    assert run.step == 30
    assert same(checkpoint(run.resume(progress=False)), checkpoint(quick(env=Counter)))


@pytest.mark.parametrize("pack", [list, iter, lambda only: only[0]])
def test_callbacks_can_be_a_list_a_generator_or_a_single_one(pack):
    assert quick(callbacks=pack([rl.StopWhen(lambda _, step: step == 7)])).step == 7
