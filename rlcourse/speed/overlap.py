"""The backward pass on a second core, while the loop goes on acting."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

from rlcourse.agents.descent import Descent, Losses, as_metrics
from rlcourse.speed.direct import DirectDescent, Gradients

STORED_AS = "late"  # in a checkpoint


def worker_thread() -> ThreadPoolExecutor:
    return _worker(os.getpid(), torch.get_num_threads())


@cache
def _worker(process: int, threads: int) -> ThreadPoolExecutor:
    """A thread does not survive a fork, and has thread counts and float settings of its own."""

    def set_up() -> None:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)

    return ThreadPoolExecutor(1, "gradients", set_up)


class OverlappedDescent(DirectDescent):
    """Applies each gradient of `minimise` at the next call.

    Acting only reads the weights meanwhile, so a run still repeats exactly. Without `second_core`
    it gets the same result on one thread, which is safe beside code that changes the weights.
    """

    def __init__(self, plain: Descent, direct_adam: bool, second_core: bool) -> None:
        super().__init__(plain, direct_adam)
        self.second_core = second_core
        self.pending: Future[Gradients] | Gradients = ()

    def minimise(self, losses: Losses, batch: Any, time: int) -> dict[str, Any]:
        lr = self.set_learning_rate(time)
        if gradients := self.pending_gradients():
            self.apply(gradients)
        self.pending, results = (), losses(batch)
        if self.second_core:
            self.pending = worker_thread().submit(self.gradients, results["loss"])
        else:
            self.pending = self.gradients(results["loss"])
        return {**as_metrics(results), "lr": lr}

    def pending_gradients(self) -> Gradients:
        return self.pending.result() if isinstance(self.pending, Future) else self.pending

    def state_dict(self) -> dict[str, Any]:
        gradients = list(self.pending_gradients())
        return super().state_dict() | ({STORED_AS: gradients} if gradients else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.pending = state.get(STORED_AS, ())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"pending": self.pending_gradients()}  # a Future cannot be copied
