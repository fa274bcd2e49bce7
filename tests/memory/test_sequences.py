import numpy as np
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlcourse.memory import SequenceReplay

ENDINGS = st.sampled_from(["terminated", "truncated", "life lost"])


def fill(replay, episodes, history):
    """Frames count up from 1. Returns each episode's observations; a step pays its frame."""
    frame, first, stored = 0, True, []
    for length, ending in episodes:
        if first:
            frame += 1
            stack = [frame] * history
        seen = [np.reshape(stack, (history, 1))]
        for t in range(length):
            stack, last = [*stack[1:], frame + 1], t == length - 1
            seen.append(np.reshape(stack, (history, 1)))
            ends = last and ending != "truncated", last and ending == "truncated"
            replay.add(seen[-2], frame % 3, frame, seen[-1], *ends, first, frame)
            frame, first = frame + 1, False
        first = ending != "life lost"
        stored.append((np.array(seen), ending != "truncated"))
    return stored


@given(
    episodes=st.lists(st.tuples(st.integers(1, 7), ENDINGS), min_size=1, max_size=12),
    size=st.integers(7, 40),
    history=st.integers(1, 3),
    window=st.integers(1, 8),
    n=st.integers(1, 4),
)
def test_no_window_crosses_an_episode(episodes, size, history, window, n):
    both = spaces.Box(0, 999, (history, 1)), spaces.Discrete(3)
    replay = SequenceReplay(size, *both, gamma=0.5, n_step=n, state_shape=(1,))
    stored = fill(replay, episodes, history)[-len(replay.episodes) :]
    assert [length for _, length in replay.episodes] == [len(seen) - 1 for seen, _ in stored]
    assert 0 < len(replay) <= size

    batch = replay.sample(len(stored), window, np.random.default_rng(0))
    drawn = set()
    for observations, action, reward, d, discount, later, mask, state in zip(*batch, strict=True):
        frame, length = int(observations[0, -1, 0]), int(mask.sum())
        number = next(i for i, (seen, _) in enumerate(stored) if frame in seen[:-1, -1])
        (seen, terminated), start = stored[number], frame - stored[number][0][0, -1, 0]
        drawn.add(number)
        assert length == min(window, len(seen) - 1)
        assert np.array_equal(observations[: length + 1], seen[start : start + length + 1])
        assert not observations[length + 1 :].any()
        assert state == frame
        for t in range(length):
            m = min(n, length - t)
            assert (action[t], later[t], discount[t]) == ((frame + t) % 3, t + m, 0.5**m)
            assert reward[t] == sum(0.5**i * (frame + t + i) for i in range(m))
            assert d[t] == (terminated and start + t + m == len(seen) - 1)
    assert len(drawn) == len(stored)


def test_windows_start_everywhere_that_they_fit():
    replay = SequenceReplay(20, spaces.Box(0, 99, (1, 1)), spaces.Discrete(3), gamma=1)
    fill(replay, [(6, "terminated")], history=1)
    starts, _ = replay.draw(200, 4, np.random.default_rng(0))
    assert set(starts) == {0, 1, 2}


def test_a_full_replay_does_not_wait_for_more_episodes_than_fit():
    replay = SequenceReplay(10, spaces.Box(0, 99, (1, 1)), spaces.Discrete(3), gamma=1)
    fill(replay, [(4, "terminated")] * 2, history=1)
    assert not replay.ready(8)
    fill(replay, [(4, "terminated")], history=1)
    assert replay.ready(8)
