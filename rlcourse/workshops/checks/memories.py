"""Checks of episodic memories, their keys, and the returns that are written to them."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcourse.classroom.verdicts import array, expect, require, same, tensor
from rlcourse.minimal import nec
from rlcourse.minimal.mfec import Memory, MFECSettings

EMPTY_SLOTS = "it counts empty slots as neighbours. Search only those that have been written."
TOO_MANY = "it averages over every entry. Use only the k nearest."
FARTHEST = "it uses the k farthest entries. Use the nearest."
ENTRIES = {1.0: 10.0, 2.0: 20.0, 4.0: 60.0, 8.0: 5.0}  # values, by their place on a line
LINE = "with values of 10, 20, 60 and 5 at 1, 2, 4 and 8 on a line, k = 2 and a query at 2.6"


def random_projection(build: Any) -> None:
    project, level = build(30, 400, 0), np.ones(30, np.float32)
    key = array(project(level), (400,), "with key_size 400, a key")
    require(
        same(project(level), key),
        "one observation gets two keys, so no state could be found again. Draw the matrix once, "
        "in __init__.",
    )
    require(same(build(30, 400, 0)(level), key), "the same seed should give the same matrix.")
    require(not same(build(30, 400, 1)(level), key), "another seed should give another matrix.")
    zigzag = np.resize(np.array([1, -1], np.float32), 30)
    require(same(project(level + zigzag), key + project(zigzag)), "it should be linear: a matrix.")
    require(
        0.7 < np.linalg.norm(key) / np.linalg.norm(project(zigzag)) < 1.4,
        "it distorts distances. The matrix needs numbers with a mean of 0: normal, not uniform "
        "from 0 to 1.",
    )


def _evicts_the_least_recently_used(
    write: Callable[[float, float], Any], read: Callable[[float], Any]
) -> None:
    """Check which entry is dropped from a memory with a capacity of 3 and k = 1."""
    for place in 1.0, 2.0, 4.0:
        write(place, place)
    read(1.1)
    write(8.0, 8.0)
    kept = [place for place in ENTRIES if same(read(place), place)]
    require(len(kept) < 4, "it keeps more than its capacity.")
    require(len(kept) > 2, "it holds fewer entries than its capacity. Check for > and >=.")
    require(8.0 in kept, "once it is full, it takes nothing new. Replace an old entry.")
    require(
        1.0 in kept,
        "when full, it drops the oldest entry, although that was just read. Drop the least "
        "recently used: being a neighbour counts as use.",
    )
    require(kept == [1.0, 4.0, 8.0], "when full, it should drop the least recently used entry.")


def _keeps_what_the_solution_keeps(own: Sequence[Callable], solution: Sequence[Callable]) -> None:
    """Compare two memories, each given as (write, read), over many random writes and reads."""
    for _ in range(200):
        place, value = float(random.choice([1, 2, 4, 8, 16])), random.random()
        if random.random() < 0.6:
            own[0](place, value), solution[0](place, value)
        else:
            place += random.choice([0, 0.1])
            require(
                same(own[1](place), solution[1](place)),
                "after many reads and writes, it holds the wrong entries or values. Every read and "
                "write, also of a known entry, should note a new time of last use. A replaced "
                "entry should be forgotten everywhere, and values are floats.",
            )


def mfec_memory(build: Any) -> None:
    def on_a_line(capacity: int, k: int, kind: Any = build) -> tuple[Callable, Callable]:
        memory = kind(MFECSettings(key_size=2, capacity=capacity, k=k))
        return (
            lambda place, value: memory.write(np.array([place, 0.0]), value),
            lambda place: memory.read(np.array([place, 0.0])),
        )

    write, read = on_a_line(10, 2)
    expect(read(1.0), 0.0, {}, "while it is empty")
    write(1.0, 10.0)
    halved = {EMPTY_SLOTS: 0.0, "with fewer than k entries, average those that there are.": 5.0}
    expect(read(0.1), 10.0, halved, "with one entry, of value 10")
    for place, value in list(ENTRIES.items())[1:]:
        write(place, value)
    averages = {TOO_MANY: 23.75, FARTHEST: 7.5, "it gives the sum. Divide that by k.": 80.0}
    expect(read(2.6), 40.0, averages, LINE)
    unmatched = {"a stored key should give its own value, without its neighbours'.": 40.0}
    expect(read(4.0), 60.0, unmatched, "for a stored key of value 60")
    write(4.0, 60.0)
    twice = {"a known key gets a second entry. Update the one that it has.": 60.0}
    expect(read(3.9), 40.0, twice, "beside a key that was written twice")
    write(4.0, 30.0)
    merges = {
        "a worse return replaces a better one. Keep the maximum.": 30.0,
        "a known key's returns are averaged. Keep the maximum.": 45.0,
    }
    expect(read(4.0), 60.0, merges, "after a key is written with 60 and then 30")
    write(4.0, 70.0)
    stuck = {"a better return should replace a known key's value.": 60.0}
    expect(read(4.0), 70.0, stuck, "after a key is written with 60 and then 70")
    write(9.0, -3.0)
    floor = {"a new entry takes the maximum with 0, so it could never be negative.": 0.0}
    expect(read(9.0), -3.0, floor, "for a new key of value −3")
    _evicts_the_least_recently_used(*on_a_line(3, 1))
    _keeps_what_the_solution_keeps(on_a_line(3, 1), on_a_line(3, 1, Memory))


def nec_memory(build: Any) -> None:
    def on_a_line(kind: Any, capacity: int, k: int) -> tuple[Any, Callable, Callable]:
        settings = nec.NECSettings(key_size=2, capacity=capacity, k=k, delta=0.5, write_rate=0.25)
        memory = kind(settings)

        def write(place: float, value: float, state: float | None = None) -> None:
            memory.write(str(state or place).encode(), torch.tensor([place, 0.0]), value)

        def read(place: float) -> Tensor:
            return tensor(memory(torch.tensor([[place, 0.0]])), (1,), "for one query, Q")[0]

        return memory, write, read

    def after_a_step(kind: Any) -> tuple[Tensor, Tensor | None]:
        """Return Q after one step of SGD on the memory, and the gradient at the queries."""
        memory, write, _ = on_a_line(kind, 10, 2)
        require([*memory.parameters()], "it has no parameters. Make keys and values nn.Parameter.")
        optimizer = torch.optim.SGD(memory.parameters(), 0.02)
        for place, value in ENTRIES.items():
            write(place, value)
        queries = torch.tensor([[2.6, 0.0], [7.0, 1.0], [1.2, 0.0]], requires_grad=True)
        q = tensor(memory(queries), (3,), "for three queries, Q")
        require(q.requires_grad, "no gradient gets through it. Only the search may use no_grad.")
        q.sum().backward()
        optimizer.step()
        return memory(queries), queries.grad

    solution, pair = nec.DifferentiableMemory, torch.tensor([[2.6, 0.0], [7.0, 0.0]])
    memory, write, read = on_a_line(build, 10, 2)
    require(isinstance(memory, nn.Module), "it should be an nn.Module.")
    expect(read(1.0), 0.0, {}, "while it is empty")
    tensor(memory(pair), (2,), "for two queries to an empty memory, Q")
    write(1.0, 10.0)
    require(not read(0.1) < 9.99, EMPTY_SLOTS + " Then divide by the sum of the weights.")
    for place, value in list(ENTRIES.items())[1:]:
        write(place, value)
    gaps, values = np.abs(np.array(list(ENTRIES)) - 2.6), np.array(list(ENTRIES.values()))
    right, near, far = 1 / (gaps**2 + 0.5), np.array([0, 1, 1, 0]), np.array([1, 0, 0, 1])
    weightings = {
        "it weighs its neighbours alike, so the keys would get no gradient.": near,
        "its weights use the distance. Use the squared distance.": near / (gaps + 0.5),
        "δ is missing from the weights.": near / gaps**2,
        TOO_MANY: right,
        FARTHEST: far * right,
    }
    mistakes = {say: np.average(values, weights=w) for say, w in weightings.items()}
    expect(read(2.6), np.average(values, weights=near * right), mistakes, LINE + " (δ = 0.5)")
    require(
        same(memory(pair), [read(2.6), read(7.0)]),
        "a query's value depends on the other queries. Sum over each row alone, with dim=1.",
    )

    (q, slope), (right_q, right_slope) = after_a_step(build), after_a_step(solution)
    require(
        slope is not None and same(slope, right_slope),
        "the gradient does not reach the queries, so the network could not learn. Work out the "
        "neighbours' distances outside no_grad.",
    )
    require(
        same(q, right_q, 1e-3),
        "a gradient step should move both the stored keys and the stored values. Make each an "
        "nn.Parameter in __init__, and write into it in place.",
    )

    _, write, read = on_a_line(build, 10, 1)
    write(1.0, 8.0)
    write(5.0, 4.0, state=1.0)
    write(2.0, 99.0)
    merges = {
        "a known state's value is replaced, or it gets a second entry. Move it by write_rate.": 4.0,
        "a known state should move towards its new return, even a lower one.": 8.0,
        "a known state should move only the fraction write_rate of the way.": 5.0,
        "a known state should take its new key, since the network has changed.": 99.0,
    }
    expect(read(5.0), 7.0, merges, "after a state is written with 8 and then 4, at a rate of 0.25")
    _evicts_the_least_recently_used(*on_a_line(build, 3, 1)[1:])
    _keeps_what_the_solution_keeps(*(on_a_line(kind, 3, 1)[1:] for kind in (build, solution)))


def discounted_returns(part: Any) -> None:
    mistakes = {
        "the returns are in reverse order. Entry t belongs to step t.": [4, 4, 3],
        "the discount is missing.": [7, 6, 4],
        "it discounts from the episode's start. Each return counts from its own step.": [3, 2, 1],
        "it adds up the past. A return looks forward.": [1, 2.5, 5.25],
        "a step's own reward is discounted too.": [1.5, 2, 2],
    }
    expect(part([1.0, 2.0, 4.0], 0.5), [3, 4, 4], mistakes, "for rewards [1, 2, 4] and γ = 0.5")
    expect(part([-2.0], 0.9), [-2], {}, "for the rewards [−2]")


def n_step_returns(part: Any) -> None:
    rewards, values = [1.0, 2.0, 4.0], [8.0, 16.0, 32.0, 64.0]
    mistakes = {
        "it never bootstraps. After n rewards, add the discounted value.": [2, 4, 4],
        "its value is one step early. After m rewards from t comes values[t + m].": [6, 12, 20],
        "near the end, the value is discounted by γ^n. With m < n rewards, use γ^m.": [10, 20, 20],
        "it adds no value at the episode's end, where a time limit needs the last one.": [10, 4, 4],
        "it adds no value when fewer than n rewards are left. Use the last one.": [10, 20, 4],
        "the value is not discounted.": [34, 68, 68],
    }
    given = f"for rewards {rewards}, values {values} and γ = 0.5"
    expect(part(list(rewards), list(values), 0.5, 2), [10, 20, 36], mistakes, f"{given}, at n = 2")
    for n, right in (1, [9, 18, 36]), (5, [11, 20, 36]):
        expect(part(list(rewards), list(values), 0.5, n), right, {}, f"{given}, at n = {n}")
