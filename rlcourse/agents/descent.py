"""Gradient descent: the one update helper below the agents."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from rlcourse.agents.base import AgentConfig
from rlcourse.errors import UsageError
from rlcourse.settings import Fraction


class DescentConfig(AgentConfig):
    optimizer: Literal["adam", "rmsprop"] = "adam"
    """ "adam" or "rmsprop"."""
    lr: PositiveFloat = 1e-3
    """The learning rate."""
    lr_decay_steps: NonNegativeInt = 0
    """Steps over which the learning rate falls in a straight line; 0 keeps it constant."""
    lr_decay_to: Fraction = 0.1
    """The fraction of lr that is left after lr_decay_steps."""
    optimizer_eps: PositiveFloat = 1e-8
    """The constant added to the optimiser's denominator, outside the root."""
    rmsprop_decay: Annotated[float, Field(ge=0, lt=1)] = 0.95
    """The decay of RMSprop's running mean of squared gradients."""
    max_grad_norm: NonNegativeFloat = 0.0
    """Longer gradients are scaled down to this norm; 0 leaves them alone."""


class Descent:
    """An optimiser with its learning-rate schedule and gradient clipping."""

    def __init__(self, network: nn.Module, config: DescentConfig, own: Callable | None) -> None:
        self.config = config
        self.parameters = list(network.parameters())
        self.optimizer = own(self.parameters) if own else self._configured_optimizer()
        if not isinstance(self.optimizer, torch.optim.Optimizer):
            raise UsageError(
                f"optimizer returned a {type(self.optimizer).__name__}. Pass a function such as "
                "lambda parameters: torch.optim.SGD(parameters, lr=0.01)."
            )
        self.first_rates = [group["lr"] for group in self.optimizer.param_groups]

    def _configured_optimizer(self) -> torch.optim.Optimizer:
        config = self.config
        if config.optimizer == "rmsprop":
            return torch.optim.RMSprop(
                self.parameters, config.lr, alpha=config.rmsprop_decay, eps=config.optimizer_eps
            )
        return torch.optim.Adam(self.parameters, config.lr, eps=config.optimizer_eps, fused=True)

    def step(self, loss: Tensor, time: int) -> dict[str, float]:
        """Take one step down `loss`, at the learning rate for environment step `time`."""
        config = self.config
        progress = min(time / config.lr_decay_steps, 1) if config.lr_decay_steps else 0
        for group, rate in zip(self.optimizer.param_groups, self.first_rates, strict=True):
            group["lr"] = rate * (1 - progress * (1 - config.lr_decay_to))
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()
        if config.max_grad_norm:
            nn.utils.clip_grad_norm_(self.parameters, config.max_grad_norm)
        self.optimizer.step()
        return {"loss": loss.item(), "lr": self.optimizer.param_groups[0]["lr"]}

    def state_dict(self) -> dict[str, Any]:
        # Hyperparameters are left out: they come from the config, and vary with torch's version.
        return {str(index): state for index, state in self.optimizer.state_dict()["state"].items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        moments = {int(index): values for index, values in state.items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        for parameter, values in self.optimizer.state.items():
            for name, value in values.items():
                # Fused Adam takes a moment to be laid out in memory like its parameter.
                if isinstance(value, Tensor) and value.shape == parameter.shape:
                    values[name] = torch.empty_like(parameter).copy_(value)
