"""Whatever the spaces, each agent trains, saves and resumes, or is refused with a cause."""

import math
import tempfile
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from helpers import Counter, checkpoint, quick, same
from hypothesis import given, settings
from hypothesis import strategies as st

import rlcourse as rl

TINY = {"hidden": [4], "batch_size": 2, "learning_starts": 6, "update_every": 3}
DEEP, CONTROL = TINY | {"convolutions": "auto"}, TINY | {"random_steps": 4}
AGENTS = {
    "q-cliff": {},
    "temporl-q-cliff": {},
    "dqn-cartpole": DEEP,
    "drqn-catch": DEEP | {"lstm_size": 4},
    "mfec-glassbridge": {},
    "nec-cartpole": DEEP,
    "ddpg-pendulum": CONTROL,
    "figar-pendulum": CONTROL,
    "temporl-ddpg-pendulum": CONTROL,
}

counts, shapes = st.integers(1, 4), st.lists(st.integers(1, 6), max_size=5).map(tuple)
small_shapes = st.lists(st.integers(1, 2), min_size=1, max_size=2).map(tuple)
kinds = [(0, 255, np.uint8), (0, 9, np.uint8), (0, 1, bool), (-3, 3, np.int16), (-9, 9, np.int64)]
floats = [(-1, 2, np.float32), (0, 1, np.float64), (-1, 1, np.float16)]


def boxes(shapes, kinds):
    pairs = st.tuples(shapes, st.sampled_from(kinds))
    return pairs.map(lambda pair: spaces.Box(*pair[1][:2], pair[0], pair[1][2]))


def nested(leaves):
    parts = st.lists(leaves, min_size=1, max_size=2)
    named = parts.map(lambda each: spaces.Dict([*zip("ba", each, strict=False)]))
    return leaves | parts.map(spaces.Tuple) | named


discrete = st.one_of(
    st.builds(spaces.Discrete, counts, start=st.integers(-2, 2)),
    st.lists(counts, min_size=1, max_size=3).map(spaces.MultiDiscrete),
    small_shapes.map(spaces.MultiBinary),
)
unusual = st.sampled_from([spaces.Text(3), spaces.Sequence(spaces.Discrete(2))])
every_box = boxes(shapes, [*kinds, *floats, (-np.inf, np.inf, np.float64)])
bounded = boxes(small_shapes | st.just(()), floats)
anything = nested(nested(st.one_of(discrete, every_box, unusual)))


def round_trip(preset, observations, actions):
    env = partial(Counter, 5, observations=observations, actions=actions)
    config = AGENTS[preset] | {"eval_episodes": 1, "env_options": {}}
    with tempfile.TemporaryDirectory() as folder:
        quick(preset, 13, config, env=env).save(folder)
        run = rl.load(folder, env=env, device="cpu")
        assert math.isfinite(run.evaluate(1).predicted[0])
        resumed = run.resume(18, progress=False)
        assert resumed.episodes["return"].tolist() == [5, 5, 5]
        assert same(checkpoint(resumed), checkpoint(quick(preset, 18, config, env=env)))


@pytest.mark.parametrize("preset", AGENTS)
@settings(max_examples=15)
@given(observations=anything, actions=anything)
def test_any_spaces_train_or_are_refused_before_a_step(preset, observations, actions):
    try:
        round_trip(preset, observations, actions)
    except rl.UsageError as error:
        assert type(error) is rl.UsageError  # and not a breach, or a divergence
        assert "does not fit" not in str(error)


@pytest.mark.parametrize("preset", AGENTS)
@settings(max_examples=10)
@given(data=st.data())
def test_spaces_that_suit_an_agent_are_never_refused(preset, data):
    observations = nested(discrete) if "q-" in preset else every_box | nested(discrete | every_box)
    actions = (
        bounded
        if "pendulum" in preset
        else nested(discrete.filter(lambda s: spaces.flatdim(s) < 5))
    )
    round_trip(preset, data.draw(observations), data.draw(actions))
