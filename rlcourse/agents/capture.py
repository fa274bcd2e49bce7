"""An update as a CUDA graph: recorded once, and then replayed with one launch and no Python."""

import gc
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

WARM_UP = 3  # eager calls first, in which the optimiser and cuDNN set themselves up


class Captured:
    """Calls `update(batch)`, whose batches are named tuples of tensors on one GPU.

    A replay reads and writes the same memory as the recording did. So `update` may depend only
    on tensors, and whatever changes them between calls must do so in place.
    """

    def __init__(self, update: Callable[[Any], dict[str, Tensor]], device: torch.device) -> None:
        self.update, self.device, self.stream = update, device, torch.cuda.Stream(device)
        self.graph: Any = None
        self.calls, self.failed = 0, False

    def __call__(self, batch: Any) -> dict[str, Tensor]:
        self.calls += 1
        if self.calls <= WARM_UP:
            return self._on_the_side(batch)
        if self.graph is None and not self.failed:
            self._record(batch)
        if self.failed or any(a.shape != b.shape for a, b in zip(self.batch, batch, strict=True)):
            return self.update(batch)
        for recorded, new in zip(self.batch, batch, strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return dict(zip(self.names, self.metrics.clone(), strict=True))

    def _on_the_side(self, batch: Any) -> dict[str, Tensor]:
        main = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(main)
        with torch.cuda.stream(self.stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")  # it is about to be captured
            metrics = self.update(batch)
        main.wait_stream(self.stream)
        return metrics

    def _record(self, batch: Any) -> None:
        """Recording runs nothing, so the weights are as they were, also if it fails."""
        gc.collect()  # an earlier run's graph must not be freed in mid-recording
        self.batch = type(batch)(*(tensor.clone() for tensor in batch))
        graph, main = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self.device)
        try:
            # The outer context restores the stream, which a failed recording does not.
            with torch.cuda.stream(main), torch.cuda.graph(graph, stream=self.stream):
                metrics = self.update(self.batch)
                self.names, self.metrics = list(metrics), torch.stack(list(metrics.values()))
            self.graph = graph
        except RuntimeError as error:
            self.failed = True
            warnings.warn(
                f"The update could not be recorded as a CUDA graph, so it runs more slowly. Set "
                f"cuda_graph to false to skip the attempt. The cause: {error}",
                stacklevel=2,
            )
