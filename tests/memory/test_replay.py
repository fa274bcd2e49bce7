import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlcourse.errors import UsageError
from rlcourse.memory import Replay

ACTIONS = spaces.Discrete(1000)
ENDINGS = ["goes on"] * 4 + ["terminated", "truncated", "life lost"]


def fill(replay, history, endings):
    """Plays out `endings` with numbered frames, and returns every transition stored whole."""
    transitions, frame, stack = [], 0, None
    for index, ending in enumerate(endings):
        if first := stack is None:
            frame += 1
            stack = [frame] * (history or 1)
        frame += 1
        after = [*stack[1:], frame]
        shape = (history, 1, 1) if history else (1,)
        observation, next_observation = np.reshape(stack, shape), np.reshape(after, shape)
        terminated = ending in ("terminated", "life lost")
        replay.add(observation, index, index + 1.0, next_observation, terminated, first)
        transitions.append((observation, next_observation, terminated, ending != "goes on"))
        stack = None if ending in ("terminated", "truncated") else after
    return transitions


def make(size, history=0, n_step=1):
    space = spaces.Box(0, 255, (history, 1, 1) if history else (1,), np.uint8)
    return Replay(size, space, ACTIONS, gamma=0.5, n_step=n_step)


@given(
    size=st.integers(1, 20),
    history=st.integers(0, 4),
    n_step=st.integers(1, 6),
    endings=st.lists(st.sampled_from(ENDINGS), min_size=1, max_size=60),
)
def test_agrees_with_a_list_of_whole_transitions(size, history, n_step, endings):
    replay = make(size, history, n_step)
    transitions = fill(replay, history, endings)
    batch = replay.batch(np.flatnonzero(replay.columns["usable"]))
    kept = sorted(batch.action.tolist())
    assert kept == list(range(len(endings) - len(kept), len(endings)))  # the newest, with no gaps
    assert 1 <= len(kept) <= size
    for observation, start, reward, terminated, discount, after in zip(*batch, strict=True):
        start = last = int(start)
        while last - start + 1 < n_step and not transitions[last][3] and last + 1 < len(endings):
            last += 1
        assert np.array_equal(observation.numpy(), transitions[start][0])
        assert np.array_equal(after.numpy(), transitions[last][1])
        assert reward == sum(0.5 ** (i - start) * (i + 1) for i in range(start, last + 1))
        assert (terminated, discount) == (transitions[last][2], 0.5 ** (last - start + 1))


def test_holds_its_size_and_samples_uniformly():
    replay = make(10, history=4)
    fill(replay, 4, ["goes on"] * 25)
    actions = replay.sample(10_000, np.random.default_rng(0)).action.numpy()
    assert len(replay) == 10
    assert np.allclose(np.bincount(actions)[15:], 1000, rtol=0.12)


def test_a_million_atari_transitions_store_each_frame_once():
    space = spaces.Box(0, 255, (4, 84, 84), np.uint8)
    assert Replay.bytes_needed(1_000_000, space, ACTIONS) <= 7.5e9
    allocated = sum(column.nbytes for column in Replay(996, space, ACTIONS, 0.9).columns.values())
    assert allocated == Replay.bytes_needed(1000, space, ACTIONS)


def test_an_empty_replay_says_so():
    with pytest.raises(UsageError, match="empty"):
        make(5).sample(1, np.random.default_rng(0))
