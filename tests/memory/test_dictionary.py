import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlcourse.memory import Dictionary
from rlcourse.memory.approximate import CellIndex
from rlcourse.memory.neighbours import ExactIndex, SnapshotIndex


def build_by_scanning(keys):
    """Stands for an approximate library: it knows the keys only as they were."""
    index = ExactIndex()
    index.written(keys.copy(), np.arange(len(keys)))
    return index.nearest


class Naive:
    def __init__(self, capacity):
        self.capacity, self.entries, self.time = capacity, [], 0

    def touch(self, slots):
        self.time += 1
        for slot in slots:
            self.entries[slot]["last_used"] = self.time

    def write(self, id_, key, value):
        slot = next((i for i, entry in enumerate(self.entries) if entry["ids"] == id_), None)
        if slot is not None:
            value += 0.5 * self.entries[slot]["values"]
        elif len(self.entries) < self.capacity:
            slot = len(self.entries)
            self.entries.append({})
        else:
            slot = min(range(self.capacity), key=lambda i: self.entries[i]["last_used"])
        self.entries[slot] = {"ids": id_, "keys": key, "values": value}
        self.touch([slot])


KEY = st.tuples(st.integers(-3, 3), st.integers(-3, 3))  # few enough for equal keys to be common
WRITE = st.lists(st.tuples(st.integers(0, 25), KEY, st.integers(-9, 9)), max_size=14)
QUERY = st.tuples(KEY, st.integers(1, 6))


@pytest.mark.parametrize(
    "index", [ExactIndex, lambda: SnapshotIndex(build_by_scanning, 3, 1.5), lambda: CellIndex(3)]
)
@given(capacity=st.integers(1, 12), rounds=st.lists(st.tuples(WRITE, QUERY, st.booleans())))
def test_the_dictionary_agrees_with_a_naive_one(index, capacity, rounds):
    real, naive = Dictionary(capacity, 2, index()), Naive(capacity)
    for entries, (query, k), reload in rounds:
        ids, keys, values = (np.array([entry[i] for entry in entries]) for i in range(3))
        real.write(ids, keys, values, lambda stored, new: new + 0.5 * stored)
        for entry in entries:
            naive.write(*entry)
        if reload:
            state, real = real.state_dict(), Dictionary(capacity, 2, index())
            real.load_state_dict(state)
        for column in ("ids", "keys", "values", "last_used"):
            assert np.allclose(real[column].ravel(), np.ravel([e[column] for e in naive.entries]))

        (slots,), (distances,) = real.nearest(np.float32([query]), k)
        true = [np.sum(np.subtract(entry["keys"], query) ** 2) for entry in naive.entries]
        assert sorted(distances) == sorted(true)[:k]
        assert [true[slot] for slot in slots] == list(distances)
        assert len(set(slots)) == len(slots)
        real.touch(slots), naive.touch(slots)


def test_memory_grows_with_use_and_eviction_clears_extra_columns():
    assert Dictionary(10**9, 64).columns["keys"].nbytes == 0
    dictionary = Dictionary(1, 1, extra={"squares": ((), np.float32)})
    for id_, left in ((1, 0), (1, 7), (2, 0)):
        dictionary.write(np.array([id_]), np.zeros((1, 1)), np.zeros(1), max)
        assert dictionary["squares"] == left
        dictionary["squares"][0] = 7


@pytest.mark.parametrize(
    ("build", "least"),
    [(lambda: SnapshotIndex(build_by_scanning, 500, 12), 0.99), (lambda: CellIndex(500), 0.9)],
)
def test_recall_under_insertion_eviction_and_moving_keys(build, least):
    rng, index = np.random.default_rng(0), build()
    dictionary, recalls = Dictionary(3000, 4, index), []
    for round_ in range(30):
        keys = rng.standard_normal((200, 4), np.float32).repeat(2, axis=0)[:200]  # each one twice
        dictionary.write(200 * round_ + np.arange(200), keys, np.zeros(200), max)
        moved = rng.choice(len(dictionary), 100, replace=False)
        dictionary.shift("keys", moved, 0.05 * rng.standard_normal((100, 4), np.float32))
        queries = rng.standard_normal((8, 4), np.float32)
        true = np.sort(((dictionary["keys"] - queries[:, None]) ** 2).sum(axis=2))
        slots, distances = dictionary.nearest(queries, 11)
        assert all(len(set(row)) == 11 for row in slots)
        recalls.append(distances <= true[:, 10:11] + 1e-5)
    assert np.mean(recalls) >= least
    assert 3 < index.builds < 15


@pytest.mark.parametrize("index", [SnapshotIndex(build_by_scanning, 0, 1), CellIndex(0)])
def test_keys_that_keep_moving_bring_on_a_rebuild(index):
    dictionary = Dictionary(9, 1, index)
    dictionary.write(np.arange(9), np.arange(9.0)[:, None], np.zeros(9), max)
    for _ in range(21):
        dictionary.shift("keys", np.arange(9), np.float32(1))
    assert dictionary.nearest(np.float32([[21]]), 1)[0] == 0


def test_cells_find_keys_that_were_replaced_in_place_and_those_that_were_not():
    rng, index = np.random.default_rng(0), CellIndex(exact_up_to=0)
    dictionary = Dictionary(4000, 16, index)
    for start, count in ((0, 4000), (4000, 300), (3900, 300), (4300, 300)):
        keys = rng.standard_normal((count, 16), np.float32)
        dictionary.write(start + np.arange(count), keys, np.zeros(count), max)
    assert index.builds == 1
    assert np.array_equal(dictionary.nearest(dictionary["keys"], 1)[0][:, 0], np.arange(4000))
