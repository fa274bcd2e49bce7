"""An update as a CUDA graph: recorded once, and then replayed with one launch and no Python."""

import gc
import warnings
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from rlcourse.agents import DRQN, NEC, Agent
from rlcourse.agents.descent import Descent, DescentConfig, Losses

WARM_UP = 3  # eager calls first, in which the optimiser and cuDNN set themselves up
CHECKED = 3  # replays that must agree with the eager update, each on a batch of its own
TOLERANCE = 0.05  # of the update's length: a GPU adds in no fixed order, and Adam magnifies that
# Rules that run before or after the gradient step, and so are never recorded.
OUTSIDE_THE_GRAPH = {"epsilon_schedule", "n_step_return", "skip_transitions", "soft_update"}
OUTSIDE_THE_GRAPH |= {"transfer_weights"}


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def use_graphs(agent: Agent) -> None:
    """Replace each `Descent` of the agent by one that replays a graph, where that is safe.

    A learner's code might count calls or print, so it must really run. DRQN's batches vary in
    shape, and NEC's update goes through the host's memory.
    """
    own_code = agent.own_network or agent.own_optimizer or agent.own_rules - OUTSIDE_THE_GRAPH
    if own_code or agent.is_subclassed or isinstance(agent, DRQN | NEC):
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
            self.recordings[losses] = Captured(update, self.device, self.optimizer)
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

    def __init__(
        self,
        update: Callable[[Any], dict[str, Tensor]],
        device: torch.device,
        optimizer: torch.optim.Optimizer | None = None,
    ) -> None:
        """With the `optimizer` that `update` steps, the first replays are checked."""
        self.update, self.device, self.stream = update, device, torch.cuda.Stream(device)
        self.optimizer = optimizer
        self.graph: Any = None
        self.calls, self.checked, self.failed = 0, 0, False

    def __call__(self, batch: Any) -> dict[str, Tensor]:
        self.calls += 1
        if self.calls <= WARM_UP:
            return self._on_the_side(batch)
        if self.graph is None and not self.failed:
            self._record(batch)
        if self.failed or any(a.shape != b.shape for a, b in zip(self.batch, batch, strict=True)):
            return self.update(batch)
        if self.optimizer and self.checked < CHECKED:
            return self._checked_replay(batch, self.optimizer)
        return self._replay(batch)

    def _replay(self, batch: Any) -> dict[str, Tensor]:
        for recorded, new in zip(self.batch, batch, strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return dict(zip(self.names, self.metrics.clone(), strict=True))

    def _checked_replay(self, batch: Any, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
        """Updates both ways from the same start, and keeps the eager result if they differ."""
        self.checked += 1
        weights = [each for each in optimizer.param_groups[0]["params"] if each in optimizer.state]
        states = [optimizer.state[each] for each in weights]
        groups = [weights, *([state[name] for state in states] for name in states[0])]
        start, recorded_gradients = _copies(groups), [each.grad for each in weights]
        expected, eager = self._on_the_side(batch), _copies(groups)
        _restore(groups, start)
        for each, gradient in zip(weights, recorded_gradients, strict=True):
            each.grad = gradient
        metrics = self._replay(batch)
        same_loss = torch.allclose(metrics["loss"], expected["loss"], rtol=1e-2, atol=1e-6)
        if same_loss and all(map(_moved_alike, start, eager, _copies(groups))):
            return metrics
        _restore(groups, eager)
        self._give_up("its replay gave another result than the update itself.")
        return expected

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
            self._give_up(error)

    def _give_up(self, cause: object) -> None:
        self.failed = True
        warnings.warn(
            f"The update could not be recorded as a CUDA graph, so it runs more slowly. Set "
            f"cuda_graph to false to skip the attempt. The cause: {cause}",
            stacklevel=2,
        )


def _copies(groups: list[list[Tensor]]) -> list[list[Tensor]]:
    return [[tensor.detach().clone() for tensor in group] for group in groups]


@torch.no_grad()
def _restore(groups: list[list[Tensor]], copies: list[list[Tensor]]) -> None:
    for tensor, copy in zip(chain(*groups), chain(*copies), strict=True):
        tensor.copy_(copy)


def _moved_alike(*start_eager_replayed: list[Tensor]) -> bool:
    start, eager, replayed = (torch.cat([t.flatten() for t in g]) for g in start_eager_replayed)
    rounding = 1e-7 * start.norm()
    return bool((replayed - eager).norm() <= TOLERANCE * (eager - start).norm() + rounding)
