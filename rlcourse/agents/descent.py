"""Gradient descent: the one update helper below the agents."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from rlcourse.agents.base import AgentConfig
from rlcourse.errors import UsageError
from rlcourse.settings import Fraction


class DescentConfig(AgentConfig):
    optimizer: Literal["adam", "rmsprop", "rmsprop_inside"] = "adam"
    """ "adam", "rmsprop", or "rmsprop_inside", which adds optimizer_eps inside the root."""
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


def rmsprop_inside(gradient: Tensor, squares: Tensor, decay: float, eps: float) -> Tensor:
    """g / √(u + eps), after updating u, the running mean of g², in place."""
    squares.lerp_(gradient.square(), 1 - decay)
    return gradient / (squares + eps).sqrt()


class RMSpropInside(torch.optim.Optimizer):
    """DeepMind's RMSprop. torch's adds eps outside the root, which matters when eps is 0.01."""

    def __init__(self, parameters: list[nn.Parameter], config: DescentConfig) -> None:
        super().__init__(parameters, {"lr": config.lr})
        self.config = config

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        config, (group,) = self.config, self.param_groups
        for parameter in group["params"]:
            if parameter.grad is not None:
                state = self.state[parameter]
                for name in {"squares", "velocity"} - state.keys():
                    state[name] = torch.zeros_like(parameter)
                settings = config.rmsprop_decay, config.optimizer_eps
                step = rmsprop_inside(parameter.grad, state["squares"], *settings)
                state["velocity"].mul_(config.rmsprop_momentum).add_(step)
                parameter.sub_(state["velocity"], alpha=group["lr"])


class Descent:
    """An optimiser with its learning-rate schedule and gradient clipping."""

    def __init__(self, network: nn.Module, config: DescentConfig, own: Callable | None) -> None:
        self.config = config
        self.parameters = list(network.parameters())
        self.trained = [parameter for parameter in self.parameters if parameter.requires_grad]
        self.optimizer = own(self.parameters) if own else self._configured_optimizer()
        if not isinstance(self.optimizer, torch.optim.Optimizer):
            raise UsageError(
                f"optimizer returned a {type(self.optimizer).__name__}. Pass a function such as "
                "lambda parameters: torch.optim.SGD(parameters, lr=0.01)."
            )
        self.first_rates = [group["lr"] for group in self.optimizer.param_groups]

    def _configured_optimizer(self) -> torch.optim.Optimizer:
        config = self.config
        if config.optimizer == "rmsprop_inside":
            return RMSpropInside(self.parameters, config)
        if config.optimizer == "rmsprop":
            settings = config.lr, config.rmsprop_decay, config.optimizer_eps
            return torch.optim.RMSprop(self.parameters, *settings, momentum=config.rmsprop_momentum)
        return torch.optim.Adam(self.parameters, config.lr, eps=config.optimizer_eps, fused=True)

    def step(self, loss: Tensor, time: int, also: Sequence[Tensor] = ()) -> dict[str, float]:
        """Take one step down `loss`, at the learning rate for environment step `time`.

        Only this network gets gradients, and the tensors in `also`, which the caller moves.
        """
        config = self.config
        progress = min(time / config.lr_decay_steps, 1) if config.lr_decay_steps else 0
        for group, rate in zip(self.optimizer.param_groups, self.first_rates, strict=True):
            group["lr"] = rate * (1 - progress * (1 - config.lr_decay_to))
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward(inputs=[*self.trained, *also])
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
