"""The libraries that search a large set of keys. Each is imported only when it is needed."""

import math
import sys
import warnings
from typing import Any

import numpy as np
import torch

from rlcourse.memory.neighbours import ApproximateIndex, ExactIndex, Index, Propose, SnapshotIndex

NO_FAISS = (
    "On macOS, faiss and torch each load their own OpenMP, which can kill the process. So the "
    'search is exact instead. For a large memory, set index to "pynndescent".'
)


def faiss_is_safe() -> bool:
    return sys.platform != "darwin"


def make_index(name: str, exact_up_to: int, device: torch.device) -> Index:
    """Build an index. "auto" is exact on a GPU, and faiss on a CPU, which needs little upkeep."""
    if name == "pynndescent":
        return SnapshotIndex(build_graph, exact_up_to, patience=40)
    if name == "faiss" and not faiss_is_safe():
        warnings.warn(NO_FAISS, stacklevel=1)
    if name == "exact" or (name == "auto" and device.type != "cpu") or not faiss_is_safe():
        return ExactIndex(device)
    return CellIndex(exact_up_to)


def build_graph(keys: np.ndarray) -> Propose:
    """Link each key to its near neighbours with pynndescent. A query walks along the links."""
    if "pynndescent" not in sys.modules:
        print(
            "Loading pynndescent. Its first use on a machine compiles for about three minutes.",
            flush=True,
        )
    from pynndescent import NNDescent

    # Equal keys would link only to each other, so the graph gets one of each.
    as_bytes = np.ascontiguousarray(keys).view(f"V{keys[0].nbytes}")[:, 0]
    _, firsts, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
    members, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    starts = sizes.cumsum() - sizes
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as about a graph that is smaller than its degree
        graph = NNDescent(keys[firsts], n_neighbors=20, random_state=0, n_jobs=1, compressed=True)
        graph.prepare()

    def propose(queries: np.ndarray, count: int) -> np.ndarray:
        found, distances = graph.query(queries, count, epsilon=0.15)
        slots = np.full(found.shape, -1)
        for row, near, real in zip(slots, found, np.isfinite(distances), strict=True):
            near = near[real]
            copies = np.minimum(sizes[near], count)
            nth = np.arange(copies.sum()) - np.repeat(copies.cumsum() - copies, copies)
            expanded = members[np.repeat(starts[near], copies) + nth][:count]
            row[: len(expanded)] = expanded
        return slots

    return propose


def _fit_cells(keys: np.ndarray) -> Any:
    """Cluster the keys into cells with faiss. A query scans only the few cells nearest to it."""
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    cells = max(1, min(round(math.sqrt(len(keys))), len(keys) // 40))
    # Four bits a number suffice to propose with, and scan far faster. Fitting them takes data.
    codes = f"PQ{keys.shape[1]}x4fsr" if len(keys) >= 2_000 else "Flat"
    index: Any = faiss.index_factory(keys.shape[1], f"IVF{cells},{codes}")
    index.cp.niter, index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 6, 40, 1
    index.train(keys)
    index.add(keys)
    index.nprobe = 14
    return index


def build_cells(keys: np.ndarray) -> Propose:
    if not faiss_is_safe():
        print(NO_FAISS)
        (exact := ExactIndex()).written(keys, np.arange(len(keys)))
        return exact.nearest
    cells = _fit_cells(keys)
    return lambda queries, count: cells.search(queries, count)[1]


class CellIndex(ApproximateIndex):
    """faiss's cells take new keys in place, up to a quarter as many as they were fitted to."""

    def _add(self, slots: np.ndarray) -> None:
        # A replaced key's entry is hidden. faiss's remove_ids would garble later entries.
        entries = self.cells.ntotal + np.arange(len(slots))
        replaced = self.entry_of[slots]
        replaced = replaced[replaced >= 0]
        np.bitwise_and.at(self.visible, replaced // 8, ~(1 << replaced % 8).astype(np.uint8))
        self.entry_of[slots], self.slot_of[entries] = entries, slots
        self.cells.add(self.keys[slots])
        self.added += len(slots)

    def _build(self) -> None:
        import faiss

        self.cells, size = _fit_cells(self.keys), len(self.keys)
        self.room = size // 4
        self.slot_of = np.append(np.arange(size), np.full(self.room, -1))
        self.entry_of = self.slot_of.copy()
        self.visible = np.full(len(self.slot_of) // 8 + 1, 255, np.uint8)  # a bit for each entry
        self.selector = faiss.IDSelectorBitmap(len(self.visible), faiss.swig_ptr(self.visible))
        self.options = faiss.SearchParametersIVF()
        self.options.sel, self.options.nprobe = self.selector, self.cells.nprobe

    def _candidates(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        entries = self.cells.search(queries, 2 * k, params=self.options)[1]
        return self.slot_of[entries], entries < 0
