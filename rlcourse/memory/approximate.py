"""The libraries that search a large, fixed set of keys. Each is imported only when it is needed."""

import math
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rlcourse.memory.neighbours import ExactIndex, Index, SnapshotIndex

Propose = Callable[[np.ndarray, int], np.ndarray]


def make_index(name: str, exact_up_to: int, device: torch.device) -> Index:
    """ "auto" scans every key on a GPU. On a CPU it takes faiss, whose rebuilds are far quicker."""
    if name == "exact" or (name == "auto" and device.type != "cpu"):
        return ExactIndex(device)
    if name == "pynndescent":
        return SnapshotIndex(build_graph, exact_up_to, patience=40)
    return SnapshotIndex(build_cells, exact_up_to, patience=10)


def build_graph(keys: np.ndarray) -> Propose:
    """pynndescent links each key to its near neighbours, and a query walks along the links."""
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


def build_cells(keys: np.ndarray) -> Propose:
    """faiss clusters the keys into cells, and a query scans only the few cells nearest to it."""
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    cells = max(1, min(round(math.sqrt(len(keys))), len(keys) // 40))
    # Four bits a number suffice to propose with, and scan far faster. Fitting them takes data.
    codes = f"PQ{keys.shape[1]}x4fsr" if len(keys) >= 2_000 else "Flat"
    index: Any = faiss.index_factory(keys.shape[1], f"IVF{cells},{codes}")
    index.cp.niter, index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 6, 40, 1
    index.train(keys)
    index.add(keys)
    index.nprobe = 12
    return lambda queries, count: index.search(queries, count)[1]
