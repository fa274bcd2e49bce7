"""Nearest-neighbour search over keys that are added, replaced and moved."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch

Propose = Callable[[np.ndarray, int], np.ndarray]  # queries (B, d) and a count, to rows (B, count)
Build = Callable[[np.ndarray], Propose]  # from a fixed set of keys

MOVES_PER_KEY = 20  # gradient steps, on average, before an approximate index counts as stale


class Index(Protocol):
    """`keys` is always the whole live array: one row for each occupied slot."""

    def written(self, keys: np.ndarray, slots: np.ndarray) -> None:
        """Note that these distinct slots hold new keys."""

    def moved(self, keys: np.ndarray, slots: np.ndarray) -> None:
        """Note that these distinct slots' keys took a small gradient step."""

    def nearest(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Find slots (B, k), in any order, for a k of at most len(keys). This changes nothing."""


def squared_distances(keys: np.ndarray, slots: np.ndarray, queries: np.ndarray) -> np.ndarray:
    differences = keys.take(slots, axis=0) - queries[:, None]
    return np.vecdot(differences, differences)


class ExactIndex:
    """Compares each query with every key, in one matrix product. A GPU gets a copy of the keys."""

    SMALL = 400_000  # numbers; below this, calling torch takes longer than one query's arithmetic

    def __init__(self, device: torch.device | str = "cpu") -> None:
        self.small: tuple[np.ndarray, np.ndarray] | None = None
        self.device = torch.device(device)
        self._keys = self._norms = self.keys = self.norms = torch.empty(0, device=device)

    def written(self, keys: np.ndarray, slots: np.ndarray) -> None:
        rows, changed = torch.from_numpy(slots).to(self.device), keys[slots]
        self._norms = _with_room(self._norms, keys.shape[:1])
        self._norms[rows] = torch.from_numpy((changed**2).sum(axis=1)).to(self.device)
        self.norms = self._norms[: len(keys)]
        if self.device.type == "cpu":
            self.keys = torch.from_numpy(keys)
            self.small = (keys, self.norms.numpy()) if keys.size < self.SMALL else None
        else:
            self._keys = _with_room(self._keys, keys.shape)
            self._keys[rows] = torch.from_numpy(changed).to(self.device)
            self.keys = self._keys[: len(keys)]

    moved = written

    def nearest(self, queries: np.ndarray, k: int) -> np.ndarray:
        # |key − query|² = |key|² − 2 key·query + |query|², and the last term changes no rank.
        if self.small and len(queries) == 1:
            keys, norms = self.small
            return (norms - keys.dot(2 * queries[0])).argpartition(k - 1)[None, :k]
        batch = torch.from_numpy(queries).to(self.device)
        if len(batch) == 1:
            scores = torch.addmv(self.norms, self.keys, batch[0], alpha=-2)[None]
        else:
            scores = torch.addmm(self.norms, batch, self.keys.T, alpha=-2)
        if self.device.type == "cpu":
            return scores.numpy().argpartition(k - 1)[:, :k].copy()  # a view would keep it all
        return scores.topk(k, largest=False, sorted=False).indices.cpu().numpy()


def _with_room(tensor: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    if len(tensor) >= shape[0]:
        return tensor
    larger = tensor.new_zeros((shape[0] * 5 // 4, *shape[1:]))
    if len(tensor):
        larger[: len(tensor)] = tensor
    return larger


def best_candidates(
    keys: np.ndarray, queries: np.ndarray, slots: np.ndarray, unusable: np.ndarray, k: int
) -> np.ndarray:
    """Return the k of each query's candidate slots that the live keys put nearest."""
    distances = squared_distances(keys, slots, queries)
    if unusable.any():
        if (~unusable).sum(axis=1).min() < k:  # too few were proposed
            everything = ExactIndex()
            everything.written(keys, np.arange(len(keys)))
            return everything.nearest(queries, k)
        distances[unusable] = np.inf
    return slots[np.arange(len(slots))[:, None], distances.argpartition(k - 1)[:, :k]]


class ApproximateIndex(ABC):
    """Exact while the memory is small. Then a library proposes candidates, and the live keys rank
    them. Its index is built again when it has no `room` for new keys, or they have moved too far.
    """

    def __init__(self, exact_up_to: int) -> None:
        self.exact_up_to, self.exact = exact_up_to, ExactIndex()
        self.builds = self.room = self.added = self.moves = 0

    def written(self, keys: np.ndarray, slots: np.ndarray) -> None:
        self.keys = keys
        if len(keys) <= self.exact_up_to:
            self.exact.written(keys, slots)
        elif not self.builds or self.added + len(slots) > self.room:
            self.rebuild()
        else:
            self._add(slots)

    def moved(self, keys: np.ndarray, slots: np.ndarray) -> None:
        if not self.builds:
            self.exact.moved(keys, slots)
            return
        self.moves += len(slots)
        if self.moves > MOVES_PER_KEY * len(keys):
            self.rebuild()

    def rebuild(self) -> None:
        self.exact, self.added, self.moves = ExactIndex(), 0, 0
        self._build()
        self.builds += 1

    def nearest(self, queries: np.ndarray, k: int) -> np.ndarray:
        if not self.builds:
            return self.exact.nearest(queries, k)
        slots, unusable = self._candidates(queries, k)
        return best_candidates(self.keys, queries, slots, unusable, k)

    @abstractmethod
    def _build(self) -> None: ...

    @abstractmethod
    def _add(self, slots: np.ndarray) -> None: ...

    @abstractmethod
    def _candidates(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Propose over k slots for each query, as distances are rough, and say which to skip."""


class SnapshotIndex(ApproximateIndex):
    """For a library that cannot add keys: slots written since its snapshot are searched exactly."""

    def __init__(self, build: Build, exact_up_to: int, patience: float) -> None:
        """Plan a rebuild after `patience` × √size writes, which balances it against scanning."""
        super().__init__(exact_up_to)
        self.build, self.patience = build, patience

    def moved(self, keys: np.ndarray, slots: np.ndarray) -> None:
        super().moved(keys, slots)
        if self.added:
            self._copy_recent(slots[self.row_of[slots] >= 0])

    def _build(self) -> None:
        size, room = len(self.keys), math.ceil(self.patience * math.sqrt(len(self.keys)))
        self.propose: Any = None  # frees the old snapshot first
        self.propose, self.snapshot_size, self.room = self.build(self.keys), size, room
        self.recent_keys = np.zeros((room, self.keys.shape[1]), np.float32)
        self.recent_slots, self.row_of = np.zeros(room, np.int64), np.full(size + room, -1)

    def _add(self, slots: np.ndarray) -> None:
        new = slots[self.row_of[slots] < 0]
        rows = np.arange(self.added, self.added + len(new))
        self.row_of[new], self.recent_slots[rows] = rows, new
        self.added += len(new)
        self._copy_recent(slots)

    def _copy_recent(self, slots: np.ndarray) -> None:
        self.recent_keys[self.row_of[slots]] = self.keys[slots]
        self.exact.written(self.recent_keys[: self.added], self.row_of[slots])

    def _candidates(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        slots = self.propose(queries, min(2 * k, self.snapshot_size))
        unusable = (slots < 0) | (self.row_of[slots] >= 0)
        if not self.added:
            return slots, unusable
        recent = self.recent_slots[self.exact.nearest(queries, min(k, self.added))]
        return np.hstack([slots, recent]), np.hstack([unusable, np.zeros(recent.shape, bool)])
