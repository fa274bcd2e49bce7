"""An update as a CUDA graph: recorded once, and then replayed with one launch and no Python."""

import gc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlcourse.agents import Agent
from rlcourse.agents.descent import Descent, DescentConfig, Losses
from rlcourse.errors import warn

WARM_UP = 3  # eager calls first, in which the optimiser and cuDNN set themselves up
# Rules that run before or after the gradient step, and so are never recorded.
OUTSIDE_THE_GRAPH = {"epsilon_schedule", "n_step_return", "skip_transitions", "soft_update"}
OUTSIDE_THE_GRAPH |= {"transfer_weights"}


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def use_graphs(agent: Agent) -> None:
    """Replace each `Descent` of the agent by one that replays a graph, where that is safe.

    A learner's code might count calls or print, so it must really run.
    """
    own_code = agent.own_network or agent.own_optimizer or agent.own_rules - OUTSIDE_THE_GRAPH
    if own_code or agent.is_subclassed or not agent.has_fixed_shapes:
        return
    for name, plain in vars(agent).items():
        if type(plain) is Descent and _suits(plain.config, agent.device):
            setattr(agent, name, GraphDescent(plain, agent.device))


def _suits(config: DescentConfig, device: torch.device) -> bool:
    return config.cuda_graph and config.optimizer in ("adam", "rmsprop") and has_graphs(device)


class GraphDescent(Descent):
    """Takes over the optimiser of `plain`, and records `minimise` once for each loss function."""

    def __init__(self, plain: Descent, device: torch.device) -> None:
        vars(self).update(vars(plain))
        self.recordings: dict[Losses, Captured] = {}
        self.rate = torch.tensor(self.config.lr, device=device)  # a number would be recorded as is
        self.optimizer.param_groups[0]["capturable"] = device.type == "cuda"

    def minimise(self, losses: Losses, batch: Any, time: int) -> dict[str, Any]:
        lr = self.set_learning_rate(time)
        self.optimizer.param_groups[0]["lr"] = self.rate.fill_(lr)
        if losses not in self.recordings:
            update = partial(self._update, losses)
            self.recordings[losses] = Captured(update, self.device)
        return {**self.recordings[losses](batch), "lr": lr}

    def _update(self, losses: Losses, batch: Any) -> dict[str, Tensor]:
        results = losses(batch)
        self.descend(results["loss"])
        return {name: value.detach() for name, value in results.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.recordings = {}  # they use the old moments
        super().load_state_dict(state)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"recordings": {}}  # they cannot be copied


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
            return self._warm_up(batch)
        if self.graph is None and not self.failed:
            self._record(batch)
        if self.failed or any(a.shape != b.shape for a, b in zip(self.batch, batch, strict=True)):
            return self.update(batch)
        for recorded, new in zip(self.batch, batch, strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return dict(zip(self.names, self.metrics.clone(), strict=True))

    def _warm_up(self, batch: Any) -> dict[str, Tensor]:
        main = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(main)
        with torch.cuda.stream(self.stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")  # it is about to be captured
            metrics = self.update(batch)
        main.wait_stream(self.stream)
        return metrics

    def _record(self, batch: Any) -> None:
        """Record the update. That runs nothing, so the weights stay as they are if it fails."""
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
            warn(
                "The update could not be recorded as a CUDA graph, so it runs more slowly. Set "
                f"cuda_graph to false to skip the attempt. The cause: {error}"
            )
