"""Trials: evaluations between games that can stop a run."""

import itertools

import pytest
from gymnasium.spaces import Discrete
from helpers import Counter, EveryStep, checkpoint, quick, same

import rlcourse as rl

TRIALS = {"solved_return": 10, "eval_episodes": 3, "trial_every": 25}
FORECAST = TRIALS | {"trial_penalty": 3}
REWARDS = {"+": 1, "-": -1, ".": 0}


class Script(Counter):
    """Each game is a text, such as "-0 +1 .2", of rewards and observations. The last repeats.

    The games go to seeds in the order in which those first come.
    """

    def __init__(self, *games, length=20):
        super().__init__(length, observations=Discrete(10))
        self.games, self.numbers, self.steps = games, {}, 0

    def reset(self, *, seed=None, options=None):
        number = self.numbers.setdefault(seed, len(self.numbers))
        words = self.games[number % len(self.games)].split()
        self.words = itertools.chain(words, itertools.repeat(words[-1]))
        return 0, super().reset(seed=seed)[1]

    def step(self, action):
        self.steps += 1
        reward, observation = next(self.words)
        return int(observation), REWARDS[reward], *super().step(action)[2:]


def judged_by(judge, config, training="-0", **options):
    """The run, and the steps that its trials took, by the step at which each was held."""
    tasks, watch = iter([Script(training), judge]), EveryStep(lambda _: judge.steps)
    run = quick(env=lambda: next(tasks), config=config, callbacks=[watch], **options)
    pairs = enumerate(itertools.pairwise([0, *watch.seen]), 1)
    return run, {step: after - before for step, (before, after) in pairs if after > before}


def test_a_trial_stops_a_run_whose_training_games_fall_short_and_is_its_evaluation():
    tasks = iter([Counter(reward=0), Counter(reward=1)])
    run = quick(env=lambda: next(tasks), config=TRIALS)
    assert run.evaluations["step"].tolist() == [25] == [run.step]
    usual = quick(steps=25, env=Counter, config={"eval_episodes": 3}).evaluations.last()
    for column in ("games", "return", "length", "discounted"):
        assert run.evaluations.last()[column] == usual[column]


@pytest.mark.parametrize(
    ("game", "steps"),
    [
        ("-1 -2 +3 -4 -5 +6", 5),  # a fourth penalty
        ("+1 -2 +1 -2 +3", 3),  # a loop with a penalty in it
    ],
)
def test_a_forecast_gives_up_a_game_once_it_is_bound_to_fail(game, steps):
    run, trials = judged_by(Script(game), FORECAST)
    assert trials == {25: steps, 50: steps}
    assert run.evaluations["step"].tolist() == [60]
    assert run.evaluations.last()["length"] == 20  # the last evaluation plays it whole


def test_without_trial_penalty_a_failing_game_is_played_whole():
    assert judged_by(Script("+1", "-1"), TRIALS)[1] == {25: 40, 50: 40}


def test_the_game_that_failed_is_played_first_next_time():
    assert judged_by(Script("+1", "+2", "-3"), FORECAST)[1] == {25: 2 + 2 + 2, 50: 2}


def test_a_game_that_joins_an_earlier_one_inherits_its_penalties():
    run, trials = judged_by(Script("+1 -2 -3 +4", "-5 +1 -2 -3 +4", "+4"), FORECAST)
    assert trials == {25: 5 + 2 + 1 + 6 + 3 * 20}
    assert run.evaluations.last()["return_min"] == 14
    run, trials = judged_by(Script("+1 -2 -3 +4", "-5 -6 +1 -2 -3 +4"), FORECAST)
    assert trials[25] == 5 + 3
    assert run.step == 60


def test_rallies_that_only_end_alike_are_told_apart():
    run, trials = judged_by(Script(".1 +3 +4", ".2 +3 -5"), FORECAST)
    assert trials[25] == 4 + 4  # and no whole game
    assert run.step == 60


def test_a_forecast_that_proves_wrong_does_not_stop_the_run():
    run, trials = judged_by(Script("+1 +1 -2"), FORECAST)
    assert trials[25] == 2 + 8 + 20
    assert run.step == 60


def test_a_game_that_never_repeats_is_judged_by_its_return():
    for bar, step in (10, 25), (11, 60):
        tasks = iter([Counter(reward=0), Counter(reward=1)])
        assert quick(env=tasks.__next__, config=FORECAST | {"solved_return": bar}).step == step


def test_a_good_training_game_is_followed_by_whole_games_whatever_their_penalties():
    run, _ = judged_by(Script("-1 -2 -3 -4 +5"), FORECAST, training="+0")
    assert run.step == 20


def test_a_streak_in_training_sets_off_trials_also_after_a_resume():
    config = FORECAST | {"trial_every": 0, "trial_streak": 2}
    game = "+0 -0 +0 .0 +0 .0 +0 -0 +0 +0 .0"
    assert [*judged_by(Script("-1"), config, game, steps=26)[1]] == [5, 7, 10, 25]

    def tasks():
        return iter([Script(game), Script("+1")]).__next__

    quick(env=tasks(), config=config, out="run", callbacks=[rl.StopWhen(lambda _, step: step == 4)])
    assert rl.load("run", env=tasks()).resume(progress=False).step == 5


def test_trials_wait_for_a_training_game_that_is_good_enough():
    config = FORECAST | {"trial_every": 15, "trial_from_return": -14}
    tasks = iter([Script("-0", "+0 +0 +0 -0", "-0"), Script("+1")])  # -20, -14, -20
    assert quick(env=tasks.__next__, config=config).step == 45
    assert judged_by(Script("+1"), config)[1] == {}  # every game scores -20


@pytest.mark.parametrize("when", [{}, {"trial_every": 0, "trial_streak": 3}])
def test_no_trial_interrupts_a_game_of_the_same_object(when):
    one = Counter()
    with pytest.warns(UserWarning, match="no trial is held") as caught:
        run = quick(env=lambda: one, config=TRIALS | {"solved_return": 99} | when)
    assert len(caught) == 1
    assert run.episodes["length"].tolist() == [10] * 6


@pytest.mark.parametrize("when", [{"trial_every": 7}, {"trial_streak": 9, "trial_penalty": 1}])
def test_failed_trials_change_nothing_in_training(when):
    tried = quick(config=TRIALS | {"solved_return": 501} | when)
    assert same(checkpoint(tried), checkpoint(quick()))
