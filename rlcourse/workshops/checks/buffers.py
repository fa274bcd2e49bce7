"""Checks of replay buffers, and of the skips that go into one."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcourse.classroom.verdicts import Mistake, kind_of, require, same, several, tensor
from rlcourse.minimal import temporl

DRAWS = 400


def _transition(number: int) -> tuple:
    observation = np.full(3, number, np.float32)
    return observation, number % 4, number / 2, observation + 0.5, number % 3 == 0


def _skip(number: int) -> tuple:
    observation, _, *rest = _transition(number)
    return observation, np.array([number / 8], np.float32), *rest, number % 5


def _sample(buffer: Any, *arguments: int) -> Any:
    try:
        return buffer.sample(*arguments)
    except ValueError as error:
        if "larger" not in str(error):  # as both random and NumPy say it
            raise
        raise Mistake("it cannot draw more than it holds. Draw with replacement.") from None


def _floats(column: Any, shape: tuple[int, ...], what: str, whole: bool = False) -> Tensor:
    types = (torch.float32, torch.int64) if whole else (torch.float32,)
    require(
        tensor(column, shape, what).dtype in types,
        f"{what} should be torch.float32, not {column.dtype}: networks and arithmetic need that.",
    )
    return column


def _drawn(buffer: Any, make: Any) -> list[int]:
    """Check a large sample, and return the numbers of its transitions."""
    batch, example = _sample(buffer, DRAWS), make(1)
    require(
        isinstance(batch, tuple | list) and len(batch) == len(example),
        "sample should return a tuple, with one tensor for each item of a transition.",
    )
    for place, (column, item) in enumerate(zip(batch, example, strict=True)):
        _floats(column, (DRAWS, *np.shape(item)), f"item {place} of a sample", type(item) is int)
    numbers = batch[0][:, 0].long().tolist()
    require(min(numbers) > 0, "it samples slots that nothing has been written to yet.")
    require(
        all(same([column[row] for column in batch], make(numbers[row])) for row in range(20)),
        "a row mixes items from different transitions. Draw once, and use that for every item.",
    )
    return numbers


def _keeps_the_newest(drawn: set[int], newest: range) -> None:
    require(len(drawn) <= len(newest), "it keeps more than its capacity. Drop the oldest.")
    require(not drawn < set(newest), "it holds fewer items than its capacity. Check for > and >=.")
    require(drawn == set(newest), "when it is full, it loses newer items. Drop the oldest.")


def replay_buffer(build: Any) -> None:
    for make in _transition, _skip:
        buffer = build(10)
        for number in range(1, 7):
            buffer.add(make(number))
        numbers = _drawn(buffer, make)
        require(numbers != _drawn(buffer, make), "two samples are alike. Draw at random.")
        require(len(set(numbers)) == 6, "some stored transitions are never drawn.")
        for number in range(7, 26):
            buffer.add(make(number))
        _keeps_the_newest(set(_drawn(buffer, make)), range(16, 26))


def _add_episode(buffer: Any, number: int, length: int) -> None:
    """Add an episode, which observes its number and the time. One with an odd number terminates."""
    observations = [np.array([number, t], np.float32) for t in range(length + 1)]
    ends = [number % 2 == 1 and t == length - 1 for t in range(length)]
    buffer.add(observations, [t % 2 for t in range(length)], [t + 0.5 for t in range(length)], ends)


def _windows(buffer: Any, lengths: dict[int, int], window: int) -> set[tuple[int, int]]:
    """Check a large sample, and return the episode and the start of each of its windows."""
    names = "observations, actions, rewards, terminated, mask"
    observations, *columns = several(_sample(buffer, DRAWS, window), names)
    require(
        getattr(observations, "shape", ())[1:2] != (window,),
        "a window of L steps needs L + 1 observations: the last step has a next observation too.",
    )
    _floats(observations, (DRAWS, window + 1, 2), "observations")
    for name, column in zip(names.split(", ")[1:], columns, strict=True):
        _floats(column, (DRAWS, window), name, whole=name in ("actions", "mask"))
    require(columns[0].min() >= 0, "pad actions with 0, so that gather can read them.")
    starts = [(number, start) for number, start in observations[:, 0].long().tolist()]
    found = dict(zip(starts, zip(observations, *columns, strict=True), strict=True))
    for (number, start), (seen, *steps, mask) in found.items():
        require(number in lengths, "a window starts with padding. Put the padding at its end.")
        t = np.arange(start, min(start + window, lengths[number]))
        require(
            same(mask, np.arange(window) < len(t)),
            "mask should be 1 for each real step, and 0 for each step of padding.",
        )
        require(
            same(seen[: len(t) + 1], [(number, time) for time in range(start, t[-1] + 2)]),
            "a window's observations should be consecutive ones of a single episode.",
        )
        ends = (number % 2 == 1) & (t == lengths[number] - 1)
        require(
            same([column[: len(t)] for column in steps], (t % 2, t + 0.5, ends)),
            "actions, rewards and terminated are out of line with the observations. Step t is "
            "what followed observation t.",
        )
    return set(found)


def episode_buffer(build: Any) -> None:
    buffer, lengths = build(3), {1: 2, 2: 7, 3: 4}
    for number, length in lengths.items():
        _add_episode(buffer, number, length)
    starts = _windows(buffer, lengths, 4)
    require({number for number, _ in starts} == {1, 2, 3}, "some episodes are never drawn.")
    require((2, 1) in starts, "its windows all start at the episode's start. Draw the start too.")
    require((2, 3) in starts, "an episode's last window is never drawn, and it holds the ending.")
    for number in range(4, 9):
        _add_episode(buffer, number, lengths.setdefault(number, 5))
    _keeps_the_newest({number for number, _ in _windows(buffer, lengths, 4)}, range(6, 9))


def _by_start_and_length(skips: Any) -> dict[tuple[int, int], tuple]:
    require(isinstance(skips, list), f"it should return a list, not {kind_of(skips)}.")
    require(all(len(skip) == 6 for skip in skips), "each skip should be a tuple of six items.")
    return {(int(skip[0][0]) - 1, int(skip[5])): skip for skip in skips}


def skip_transitions(part: Any) -> None:
    states, action = [np.full(3, t + 1, np.float32) for t in range(4)], np.ones(1, np.float32)
    for count, planned, ends in (3, 3, False), (2, 4, False), (1, 1, True), (2, 4, True):
        steps = [
            (states[t], action, t + 1.0, states[t + 1], ends and t == count - 1)
            for t in range(count)
        ]
        answer = part(list(steps), planned, 0.5)
        got = _by_start_and_length(answer)
        right = _by_start_and_length(temporl.skip_transitions(steps, planned, 0.5))
        extra, missing = got.keys() - right.keys(), right.keys() - got.keys()
        require(all(j > 0 for _, j in got), "a skip's length counts its steps, from 1.")
        require(
            all(i + j >= count for i, j in extra),
            "it returns skips that ended at an earlier step. Those are in the buffer already.",
        )
        require(ends or not extra, "it returns longer skips, though the episode has not ended.")
        require(not extra, "a skip from step i, counted from 0, has at most planned − i steps.")
        require(
            all(i + j > count for i, j in missing),
            "a skip is missing. Every step of the repetition so far is the start of one.",
        )
        require(
            not missing or len(got) == count,
            "some longer skips are missing. Their lengths go up to and including planned − i.",
        )
        require(
            not missing,
            "the overshoot rule is missing: after termination, the longer skips that fit in the "
            "plan would have ended in the same way.",
        )
        require(len(answer) == len(right), "it returns a skip twice.")
        for place, skip in right.items():
            require(
                same(got[place][2], skip[2]),
                f"with rewards {[step[2] for step in steps]} and γ = 0.5, the skip from step "
                f"{place[0]} pays {skip[2]}, not {got[place][2]}. Discount from its own start.",
            )
            require(
                same(got[place], skip),
                "a skip should take next_observation and terminated from the newest step.",
            )
