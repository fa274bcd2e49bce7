"""A learner's environment trains rightly, or gets the cause and the fix."""

import sys
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from helpers import Counter, EveryStep, checkpoint, quick, same

import rlcourse as rl
from rlcourse import cli
from rlcourse.envs import TaskConfig, make, resolve_id

BYTES = spaces.Box(0, 255, (4, 4), np.uint8)
NAMED = spaces.Dict(place=spaces.Discrete(3), speed=spaces.Box(0, 1, (2,)))


def spoiled(space=None, **changes):
    """An environment whose fourth step returns something else."""

    class Spoiled(Counter):
        def step(self, action):
            names = "observation", "reward", "terminated", "truncated", "info"
            result = dict(zip(names, super().step(action), strict=True))
            return tuple((result | changes if self.time == 4 else result).values())

    return lambda: Spoiled(observations=space)


class OldStep(Counter):
    def step(self, action):
        seen, reward, done, _, info = super().step(action)
        return seen, reward, done, info


class OldReset(Counter):
    def reset(self):
        return super().reset()[0]


class NoInfo(Counter):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


@pytest.fixture
def registered():
    before = dict(gym.registry)
    yield
    for id_ in gym.registry.keys() - before.keys():
        if not str(gym.registry[id_].entry_point).startswith(("ale_py", "minigrid")):
            del gym.registry[id_]


@pytest.mark.parametrize("kind", [OldStep, OldReset, NoInfo])
@pytest.mark.parametrize("how", ["bare", "wrapped", "by id"])
def test_the_old_api_is_named_and_the_same_folder_serves_after_the_fix(kind, how, registered):
    gym.register("Old-v0", kind, max_episode_steps=9)
    env = {"bare": kind, "wrapped": lambda: wrappers.TimeLimit(kind(), 9), "by id": "Old-v0"}[how]
    if (kind, how) == (NoInfo, "by id"):
        env = lambda: kind(observations=spaces.Box(0, 1, (2,)))  # noqa: E731  # unpacks as a pair
    with pytest.raises((TypeError, ValueError), match=r"old Gym API.*return observation"):
        quick(env=env, out="run")
    assert quick(env=Counter, out="run").step == 60


def test_an_error_of_the_environments_own_is_left_as_it_is():
    class Buggy(Counter):
        def step(self, action):
            _x, _y = [1, 2, 3]

    with pytest.raises(ValueError, match="too many values") as error:
        quick(env=Buggy)
    assert not isinstance(error.value, rl.UsageError)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (spoiled(spaces.Discrete(10), observation=10), r"10.*out of range.*Discrete\(10\)"),
        (spoiled(spaces.Discrete(10), observation=-1), "-1.*out of range"),
        (spoiled(spaces.Discrete(10), observation=2.5), "2.5.*no int64"),
        (spoiled(spaces.Discrete(10), observation=(1, 2)), r"shape \(2,\)"),
        (spoiled(observation=np.zeros(4)), r"shape \(4,\).*\(3,\)"),
        (spoiled(observation=0.5), r"shape \(\)"),
        (spoiled(observation=None), "None.*no array"),
        (spoiled(observation={"x": 1}), "no array"),
        (spoiled(observation=[1, [2, 3], 4]), "no array"),
        (spoiled(observation=np.ones(3) * 1j), "real numbers"),
        (spoiled(BYTES, observation=np.full((4, 4), 0.5)), "0.5.*no uint8"),
        (spoiled(BYTES, observation=np.full((4, 4), 300)), "300.*no uint8"),
        (spoiled(BYTES, observation=np.zeros((2, 8), np.uint8)), r"shape \(2, 8\)"),
        (spoiled(NAMED, observation={"place": 1}), "other parts"),
        (spoiled(NAMED, observation={"place": -1, "speed": [0, 0]}), r"-1.*Discrete\(3\)"),
        (spoiled(spaces.Tuple([spaces.Discrete(2)] * 2), observation=(0, 0, 0)), "other parts"),
        (spoiled(spaces.MultiDiscrete([2, 3]), observation=[2, 0]), "out of range"),
        (spoiled(spaces.MultiBinary(2), observation=[2, 0]), "out of range"),
        (spoiled(reward=None), "reward = None.*one number"),
        (spoiled(reward=np.ones(2)), "reward = .*one number"),
        (spoiled(reward=np.complex64(1j)), "one number"),
        (spoiled(terminated=np.ones(2, bool)), "terminated = .*not one"),
        (spoiled(truncated={}, info=False), "truncated = {}.*terminated, truncated, info"),
        (gym.Env, "no usable observation_space"),
        (lambda: Counter(actions=[0, 1]), "no usable action_space"),
        (lambda: Counter, r"lambda: MyEnv\(\)"),
        (lambda: gym.make_vec("CartPole-v1", 2), "not gym.make_vec"),
        (lambda: Counter(observations=spaces.Sequence(spaces.Discrete(2))), "no fixed size"),
        (
            lambda: Counter(observations=spaces.Dict(a=BYTES, log=spaces.Sequence(BYTES))),
            r"\['log'\].*FilterObservation",
        ),
    ],
)
def test_a_breach_gets_its_cause(env, message):
    with pytest.raises(rl.UsageError, match=message):
        quick(env=env, out="run")
    assert not list(Path().glob("run/[!.]*"))


@pytest.mark.parametrize(
    "env",
    [
        spoiled(reward=np.ones(1, np.float32)),
        spoiled(reward=torch.ones(1, requires_grad=True)),
        spoiled(reward=True, terminated=np.False_, truncated=0),
        spoiled(truncated=None),
        spoiled(observation=[0, 1, 0.5]),
        spoiled(observation=torch.zeros(1, 3)),
        spoiled(spaces.Box(-0.1, 0.1, (1,)), observation=np.array([0.1])),
        spoiled(BYTES, observation=np.full((4, 4), 7.0)),
        spoiled(spaces.Discrete(3), observation=np.array([2.0])),
    ],
)
def test_what_can_be_read_without_loss_trains_without_a_word(env):
    with warnings.catch_warnings(action="error"):
        assert quick(env=env).episodes["return"].tolist() == [10] * 6


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (spoiled(observation=np.float32([0, 7, 0])), "7.*outside Box"),
        (spoiled(NAMED, observation={"place": 0, "speed": [0, 2]}), "2.*outside Dict"),
        (spoiled(info=None), "None as its info"),
    ],
)
def test_a_harmless_breach_trains_with_one_warning(env, message):
    with pytest.warns(rl.UsageWarning, match=message) as warned:
        run = quick(env=env, config={"eval_episodes": 2, "terminal_on_life_loss": True})
    assert (len(warned), run.episodes["return"].tolist()) == (1, [10] * 6)


@pytest.mark.parametrize("bounds", [(0, 2**40), (-(2**40), 0)])
def test_whole_numbers_too_large_for_float32_get_a_warning(bounds):
    with pytest.warns(rl.UsageWarning, match="rounds whole numbers"):
        make(TaskConfig(env=""), lambda: Counter(observations=spaces.Box(*bounds, (1,), int)))


def test_what_an_environment_does_to_its_arguments_and_results_reaches_no_record(registered):
    class Tidy(Counter):
        def __init__(self, lengths, render_mode="rgb_array"):
            super().__init__(lengths[-1], actions=spaces.Box(-1, 1, (2,)))
            self.render_mode = render_mode

        def render(self):
            return np.full((2, 2, 3), self.time, np.uint8)

    class Careless(Tidy):
        metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

        def __init__(self, lengths, render_mode):
            super().__init__([lengths.pop()], render_mode)
            self.seen, self.picture = np.zeros(3, np.float32), np.zeros((2, 2, 3), np.uint8)

        def step(self, action):
            self.seen[:], *rest = super().step(action)
            action *= 100
            return self.seen, *rest

        def render(self):
            self.picture[:] = super().render()
            return self.picture

    gym.register("Careless-v0", Careless)
    config = {"env_options": {"lengths": [5, 7]}}
    careless = quick("figar-pendulum", env="Careless-v0", config=config)
    tidy = quick("figar-pendulum", env=lambda: Tidy([7]))
    assert same(checkpoint(careless), checkpoint(tidy))
    assert careless.config["env_options"] == {"lengths": [5, 7]}
    assert same(careless.play().frames, tidy.play().frames)


@pytest.mark.parametrize(
    ("space", "count", "last"),
    [
        (spaces.MultiDiscrete([3, 2]), 6, [2, 1]),
        (spaces.MultiDiscrete([[2, 2], [1, 3]], start=[[0, -1], [4, 0]]), 12, [[1, 0], [4, 2]]),
        (spaces.MultiBinary(3), 8, [1, 1, 1]),
        (spaces.Tuple([spaces.Discrete(2, start=1), spaces.MultiBinary(1)]), 4, (2, [1])),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3)), 6, {"a": 1, "b": 2}),
    ],
)
def test_each_combination_of_actions_is_one_action(space, count, last):
    class Noting(Counter):
        def step(self, action):
            taken.append(action)
            return super().step(action)

    taken, env = [], make(TaskConfig(env=""), lambda: Noting(99, actions=space))
    env.reset()
    for action in range(count):
        env.step(action)
    assert (env.action_space.n, len(set(map(repr, taken)))) == (count, count)
    np.testing.assert_equal(taken[-1], last)
    assert quick(env=lambda: Counter(actions=space)).agent.q_values(np.zeros(3)).shape == (count,)


def test_a_table_numbers_the_states_of_blackjack_and_a_network_reads_them_one_hot():
    run = quick("q-cliff", env="Blackjack-v1", out="run")
    assert rl.load("run").agent.table.shape == (704, 2)
    hand = gym.make("Blackjack-v1").reset(seed=3)[0]
    assert run.make_env().reset(seed=3)[0] == np.ravel_multi_index(hand, (32, 11, 2))
    assert quick(env="Blackjack-v1").agent.observation_space.shape == (45,)


@pytest.mark.parametrize(
    ("shape", "layout", "axes", "read_as"),
    [
        ((10, 10, 6), "auto", (2, 0, 1), (6, 10, 10)),
        ((4, 4, 16), "auto", (2, 0, 1), (16, 4, 4)),
        ((30, 20, 6), "auto", (2, 0, 1), (6, 30, 20)),
        ((6, 10, 10), "auto", (0, 1, 2), (6, 10, 10)),
        ((12, 6, 7), "auto", (0, 1, 2), (12, 6, 7)),
        ((4, 40, 40, 3), "auto", (0, 3, 1, 2), (12, 40, 40)),
        ((4, 3, 40, 40), "auto", (0, 1, 2, 3), (12, 40, 40)),
        ((3, 3, 3), "channels_last", (2, 0, 1), (3, 3, 3)),
        ((9, 3, 3), "channels_first", (0, 1, 2), (9, 3, 3)),
        ((5, 4), "flat", (0, 1), (20,)),
    ],
)
def test_images_in_any_layout(shape, layout, axes, read_as):
    def own():
        return Counter(observations=spaces.Box(0, 255, shape, np.uint8))

    seen = make(TaskConfig(env="", history=1, image_layout=layout), own).reset(seed=0)[0]
    assert seen.shape == (read_as if layout == "flat" else (1, *read_as))
    assert np.array_equal(seen.ravel(), own().reset(seed=0)[0].transpose(axes).ravel())


@pytest.mark.parametrize(
    ("shape", "former"), [((10, 10, 7), "channels_first"), ((2, 6, 6, 3), "flat")]
)
def test_a_stored_run_keeps_the_layout_that_an_earlier_release_gave_it(shape, former):
    def own():
        return Counter(observations=spaces.Box(0, 1, shape))

    straight = quick("dqn-catch", 40, {"image_layout": former}, env=own)
    record = (
        quick("dqn-catch", 25, {"image_layout": former}, env=own, out="run").folder / "run.json"
    )
    record.write_text(record.read_text().replace(f'"image_layout": "{former}",', ""))
    run = rl.load("run", env=own, device="cpu").resume(40, progress=False)
    assert same(checkpoint(run), checkpoint(straight))
    assert rl.load("run", env=own).evaluate(1).lengths == [10]


def test_one_shared_object_is_refused_only_where_evaluation_would_interrupt_it():
    one = Counter()
    with pytest.raises(rl.UsageError, match="same object"):
        quick(env=lambda: wrappers.TimeLimit(one, 99), config={"eval_every": 7, "eval_episodes": 1})
    assert set(quick(env=lambda: one, config={"eval_episodes": 1}).episodes["length"]) == {10}


def test_a_module_is_imported_when_the_user_names_it(registered, monkeypatch):
    assert quick(env="gymnasium.envs.classic_control:CartPole-v1").config["env"] == "CartPole-v1"
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    Path("my_envs.py").write_text(
        "import gymnasium as g, helpers\ng.register('My-v0', helpers.Counter)"
    )
    quick(env="my_envs:My-v0", out="run")
    del gym.registry["My-v0"], sys.modules["my_envs"]
    with pytest.raises(rl.UsageError, match="--import MODULE"):
        rl.load("run").evaluate()
    cli.app(["resume", "run", "--steps", "70", "--import", "my_envs"], standalone_mode=False)
    assert rl.load("run").step == 70
    for name, message in {
        "absent:My-v0": "Cannot import",
        "my_envs.py:My-v0": "write my_envs",
    }.items():
        with pytest.raises(rl.UsageError, match=message):
            quick(env=name)


def test_a_namespace_is_never_swapped_for_another(registered):
    for name in ("Tiny/Breakout-v1", "Tiny/Breakout"):
        with pytest.raises(rl.UsageError, match="no namespace 'Tiny' is registered"):
            resolve_id(name)
    gym.register("Tiny/Breakout-v9", Counter)
    assert resolve_id("tiny/breakout") == "Tiny/Breakout-v9"
    assert resolve_id("ALE/Breakout-v5") == "ALE/Breakout-v5"


def test_ids_that_were_registered_in_a_notebook_train_in_a_sweep(registered, monkeypatch):
    class Long(gym.Wrapper):
        def __init__(self):
            super().__init__(gym.make("MountainCar-v0").unwrapped)

        metadata = {}  # noqa: RUF012

    monkeypatch.setattr(sys.modules["__main__"], "Long", Long, raising=False)
    gym.register("ByClass-v0", Long, max_episode_steps=5)
    gym.register("me/ByName-v0", "__main__:Long", max_episode_steps=10)
    ids = "ByClass-v0", "me/ByName-v0"
    arms = {id_: {"preset": "dqn-cartpole-plain", "env": id_, "steps": 20} for id_ in ids}
    runs = rl.sweep(arms, [0], workers=1, device="cpu", progress=False)
    assert [len(run.episodes) for (run,) in runs.values()] == [4, 2]


def test_an_evaluation_keeps_the_memory_of_drqn_over_a_lost_life_and_training_does_not():
    env, config = spoiled(info={"life_lost": True}), {"terminal_on_life_loss": True}
    carries = EveryStep(lambda training: training.player.decision.carry is not None)
    run = quick("drqn-catch", 9, config, env=env, callbacks=[carries])
    assert carries.seen == [time != 4 for time in range(1, 10)]
    episode = run.play()
    assert episode.steps[3].terminated
    assert np.allclose(
        episode.steps[-1].decision.carry, run.agent.remember(episode.observations)[1], atol=1e-6
    )


def test_an_environment_that_never_seeds_its_generator_gets_one_warning():
    class Unseeded(Counter):
        def reset(self, *, seed=None, options=None):
            return super().reset()

    with pytest.warns(rl.UsageWarning, match=r"super\(\).reset\(seed=seed\)") as warned:
        quick(env=Unseeded)
    assert len(warned) == 1


def test_so_does_one_that_never_ends(monkeypatch):
    monkeypatch.setattr("rlcourse.envs.checking.LONG_EPISODE", 20)
    with pytest.warns(rl.UsageWarning, match="set max_episode_steps") as warned:
        quick(env=Counter)
        quick(env=lambda: Counter(-1), config={"max_episode_steps": 30})
        quick(env=lambda: Counter(-1))
    assert len(warned) == 1
