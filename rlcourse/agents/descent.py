"""Gradient descent: the one update helper below the agents."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from rlcourse.agents.base import AgentConfig
from rlcourse.agents.capture import Captured
from rlcourse.agents.optimizers import (
    RMSpropInside,
    clip_gradients,
    fused_adam_step,
    laid_out_like,
    rmsprop_inside,
)
from rlcourse.errors import UsageError
from rlcourse.settings import Fraction

__all__ = ["Descent", "DescentConfig", "RMSpropInside", "rmsprop_inside"]

Losses = Callable[[Any], dict[str, Tensor]]  # from a batch to its "loss", and other metrics
Gradients = Sequence[Tensor | None]


class DescentConfig(AgentConfig):
    optimizer: Literal["adam", "sgd", "rmsprop", "rmsprop_inside"] = "adam"
    """ "adam", "sgd", "rmsprop", or "rmsprop_inside", which adds optimizer_eps inside the root."""
    lr: PositiveFloat = 1e-3
    """The learning rate."""
    lr_decay_steps: NonNegativeInt = 0
    """Steps over which the learning rate falls in a straight line; 0 keeps it constant."""
    lr_decay_to: Fraction = 0.1
    """The fraction of lr that is left after lr_decay_steps."""
    optimizer_eps: PositiveFloat = 1e-8
    """The constant added to the optimiser's denominator."""
    rmsprop_decay: Annotated[float, Field(ge=0, lt=1)] = 0.95
    """The decay of RMSprop's running mean of squared gradients."""
    rmsprop_momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The momentum of a network's RMSprop."""
    max_grad_norm: NonNegativeFloat = 0.0
    """Longer gradients are scaled down to this norm; 0 leaves them alone."""
    cuda_graph: bool = True
    """On a CUDA GPU, record the update and replay it; not for DRQN, NEC or your own code."""


def _gradients(loss: Tensor, leaves: Sequence[Tensor]) -> Gradients:
    return torch.autograd.grad(loss, leaves, allow_unused=True)


@cache
def _second_core(process: int, threads: int) -> ThreadPoolExecutor:
    """A thread does not survive a fork, and has thread counts and float settings of its own."""

    def settle() -> None:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)

    return ThreadPoolExecutor(1, "gradients", settle)


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


class Descent:
    """An optimiser with its learning-rate schedule and gradient clipping.

    With `overlap`, a CPU works out the gradient of `minimise` on a second thread, and applies it
    at the next call. Acting only reads the weights meanwhile, so the run still repeats exactly.
    If they are `watched` by code that might change them, it gets the same result on one thread.

    `stock` promises that the losses given to `minimise` are the package's own, which a GPU may
    record and replay. A learner's code might count calls or print, so it always really runs.
    """

    def __init__(
        self,
        network: nn.Module,
        config: DescentConfig,
        own: Callable | None,
        stock: bool = False,
        overlap: bool = False,
        watched: bool = False,
    ) -> None:
        self.config = config
        self.parameters = list(network.parameters())
        self.trained = [parameter for parameter in self.parameters if parameter.requires_grad]
        self.device = self.parameters[0].device if self.parameters else torch.device("cpu")
        recordable = stock and not own and config.optimizer in ("adam", "rmsprop")
        self.records = recordable and config.cuda_graph and has_graphs(self.device)
        self.overlap = overlap and self.device.type == "cpu" and not self.records
        self.watched = watched
        self.late: Callable[[], Gradients] | None = None  # waits for the gradient in the making
        self.captured: dict[Callable, Captured] = {}
        self.optimizer = own(self.parameters) if own else self._configured_optimizer()
        if not isinstance(self.optimizer, torch.optim.Optimizer):
            raise UsageError(
                f"optimizer returned a {type(self.optimizer).__name__}. Pass a function such as "
                "lambda parameters: torch.optim.SGD(parameters, lr=0.01)."
            )
        self.first_rates = [group["lr"] for group in self.optimizer.param_groups]
        self.direct = not own and config.optimizer == "adam" and self.device.type == "cpu"
        if self.records:  # a number would be recorded once and for all
            self.rate = torch.tensor(config.lr, device=self.device)

    def _configured_optimizer(self) -> torch.optim.Optimizer:
        config = self.config
        if config.optimizer == "rmsprop_inside":
            return RMSpropInside(self.parameters, config)
        if config.optimizer == "sgd":
            return torch.optim.SGD(self.parameters, config.lr)
        options: dict[str, Any] = {"eps": config.optimizer_eps}
        options["capturable"] = self.records and self.device.type == "cuda"
        if config.optimizer == "rmsprop":
            options |= {"alpha": config.rmsprop_decay, "momentum": config.rmsprop_momentum}
            return torch.optim.RMSprop(self.parameters, config.lr, **options)
        return torch.optim.Adam(self.parameters, config.lr, fused=True, **options)

    def minimise(self, losses: Losses, batch: Any, time: int) -> dict[str, Any]:
        """One step down `losses(batch)["loss"]`. Returns all of that dictionary, as metrics."""
        rate = self._schedule(time)
        if not self.records:
            return {**self._update(losses, batch), "lr": rate}
        if losses not in self.captured:
            self.captured[losses] = Captured(partial(self._update, losses), self.device)
        return {**self.captured[losses](batch), "lr": rate}

    def step(self, loss: Tensor, time: int, also: Sequence[Tensor] = ()) -> dict[str, Any]:
        """Take one step down `loss`, at the learning rate for environment step `time`.

        Only this network gets gradients, and the tensors in `also`, which the caller moves.
        """
        rate = self._schedule(time)
        self._apply(_gradients(loss, [*self.trained, *also]), also)
        return {"loss": self._metric(loss), "lr": rate}

    def _update(self, losses: Losses, batch: Any) -> dict[str, Any]:
        if self.late:
            self._apply(self.late())
            self.late = None
        results = losses(batch)
        metrics = {name: self._metric(value) for name, value in results.items()}
        if self.overlap and self.watched:
            self.late = partial(list, _gradients(results["loss"], self.trained))
        elif self.overlap:
            core = _second_core(os.getpid(), torch.get_num_threads())
            self.late = core.submit(_gradients, results["loss"], self.trained).result
        else:
            self._apply(_gradients(results["loss"], self.trained))
        return metrics

    def _metric(self, value: Tensor) -> Any:
        """Reading a GPU's number would wait for it, so the loop does that later, for many."""
        return value.item() if value.is_cpu and not self.records else value.detach()

    def _schedule(self, time: int) -> float:
        config = self.config
        progress = min(time / config.lr_decay_steps, 1) if config.lr_decay_steps else 0
        rates = [rate * (1 - progress * (1 - config.lr_decay_to)) for rate in self.first_rates]
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = self.rate.fill_(rate) if self.records else rate
        return rates[0]

    def _apply(self, every_gradient: Gradients, also: Sequence[Tensor] = ()) -> None:
        for leaf, gradient in zip([*self.trained, *also], every_gradient, strict=True):
            leaf.grad = gradient if gradient is None else laid_out_like(leaf, gradient)
        if self.config.max_grad_norm:
            clip_gradients(self.trained, self.config.max_grad_norm, may_wait=not self.records)
        if self.direct:
            fused_adam_step(self.optimizer)
        else:
            self.optimizer.step()

    def state_dict(self) -> dict[str, Any]:
        # Hyperparameters are left out: they come from the config, and vary with torch's version.
        moments = self.optimizer.state_dict()["state"]
        late = {"late": list(self.late())} if self.late else {}
        return {str(index): values for index, values in moments.items()} | late

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.captured = {}  # recordings use the old moments
        moments = {int(index): values for index, values in state.items() if index != "late"}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        for parameter, values in self.optimizer.state.items():
            for name, value in values.items():
                if isinstance(value, Tensor) and value.shape == parameter.shape:
                    values[name] = laid_out_like(parameter, value)
        late = [each if each is None else each.to(self.device) for each in state.get("late", [])]
        self.late = partial(list, late) if late else None

    def __getstate__(self) -> dict[str, Any]:
        # Neither a thread's promise nor a recording can be copied.
        return vars(self) | {"captured": {}, "late": self.late and partial(list, self.late())}
