"""The episodic dictionary of MFEC and NEC. An agent has one for each action."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from rlcourse.memory.columns import row_bytes, zeroed_columns
from rlcourse.memory.neighbours import ExactIndex, Index, squared_distances


def state_id(observation: Any) -> int:
    """Hash an observation. Keys cannot serve as ids, since rounding makes equal ones differ."""
    digest = hashlib.blake2b(np.asarray(observation).tobytes(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _layout(key_size: int, extra: Mapping[str, tuple]) -> dict[str, tuple]:
    whole = (), np.int64
    keys, values = ((key_size,), np.float32), ((), np.float32)
    return {"keys": keys, "values": values, "ids": whole, "last_used": whole, **extra}


class Dictionary:
    """Up to `capacity` entries of a key, a value, a state's id and a time of last use.

    `dictionary["values"]` is a column, with a row for each occupied slot. `extra` gives the shape
    and type of further columns, which are zero for a new entry. Memory grows with use.
    """

    def __init__(
        self,
        capacity: int,
        key_size: int,
        index: Index | None = None,
        extra: Mapping[str, tuple] | None = None,
    ) -> None:
        self.capacity, self.index, self.extra = capacity, index or ExactIndex(), extra or {}
        self.columns = zeroed_columns(0, _layout(key_size, self.extra))
        self.slot_of: dict[int, int] = {}
        self.time = 0

    @staticmethod
    def bytes_needed(capacity: int, key_size: int, extra: Mapping[str, tuple]) -> int:
        row = row_bytes(_layout(key_size, extra))
        return capacity * (row + 120)  # about what Python takes for an item of `slot_of`

    def __len__(self) -> int:
        return len(self.slot_of)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column][: len(self)]

    def nearest(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Find each query's k nearest slots (or all, if fewer) and their squared distances."""
        if not self.slot_of:
            return np.zeros((len(queries), 0), np.int64), np.zeros((len(queries), 0), np.float32)
        slots = self.index.nearest(queries, min(k, len(self)))
        return slots, squared_distances(self.columns["keys"], slots, queries)

    def touch(self, slots: Any) -> None:
        """Count these entries as used. Reading alone does not, so evaluation changes nothing."""
        self.time += 1
        self.columns["last_used"][slots] = self.time

    def write(
        self,
        ids: np.ndarray,
        keys: np.ndarray,
        values: np.ndarray,
        merge: Callable[[float, float], float],
        frames: np.ndarray | None = None,
    ) -> None:
        """Store entries in order. A known state gets the new key, and `merge(stored, new)`."""
        self._make_room(len(self) + len(ids))
        columns, victims, slots = self.columns, self._victims(len(ids)), []
        for row, (id_, value) in enumerate(zip(ids.tolist(), values.tolist(), strict=True)):
            if (slot := self.slot_of.get(id_)) is not None:
                value = merge(float(columns["values"][slot]), value)
            elif len(self) < self.capacity:
                slot = len(self)
            else:
                slot = next(victims)
                del self.slot_of[int(columns["ids"][slot])]
                for name in self.extra:
                    columns[name][slot] = 0
            self.slot_of[id_] = slot
            columns["ids"][slot], columns["keys"][slot] = id_, keys[row]
            columns["values"][slot] = value
            if frames is not None:
                columns["frames"][slot] = frames[row]
            self.touch(slot)
            slots.append(slot)
        if slots:
            self.index.written(self["keys"], np.unique(slots))

    def eviction_order(self, count: int) -> np.ndarray:
        """Choose the `count` slots to give up first: the least recently used, then the lowest."""
        ranks = self["last_used"] * len(self) + np.arange(len(self))
        oldest = ranks.argpartition(count - 1)[:count]
        return oldest[ranks[oldest].argsort()]

    def _victims(self, count: int) -> Iterator[int]:
        """Yield slots to evict. One ranking serves an episode, less any slots written since."""
        while True:
            ranked_at = self.time
            for slot in self.eviction_order(min(count, len(self))).tolist():
                if self.columns["last_used"][slot] <= ranked_at:
                    yield slot

    def shift(self, column: str, slots: np.ndarray, change: np.ndarray) -> None:
        """Add `change` to the keys or values of distinct slots."""
        self.columns[column][slots] += change
        if column == "keys":
            self.index.moved(self["keys"], slots)

    def _make_room(self, wanted: int) -> None:
        wanted = min(wanted, self.capacity)
        if wanted > len(self.columns["ids"]):
            rows = min(wanted * 3 // 2, self.capacity)
            for name, column in self.columns.items():
                self.columns[name] = np.zeros((rows, *column.shape[1:]), column.dtype)
                self.columns[name][: len(column)] = column

    def state_dict(self) -> dict[str, Any]:
        return {"time": self.time, **{name: self[name] for name in self.columns}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Load stored entries into an empty dictionary."""
        size, self.time = len(state["ids"]), state["time"]
        self._make_room(size)
        for name, column in self.columns.items():
            column[:size] = state[name]
        self.slot_of = {id_: slot for slot, id_ in enumerate(state["ids"].tolist())}
        if size:
            self.index.written(self["keys"], np.arange(size))
