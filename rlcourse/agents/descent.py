"""Gradient descent, as every agent with a network does it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from rlcourse.agents.base import AgentConfig
from rlcourse.agents.optimizers import configured_optimizer, laid_out_like
from rlcourse.errors import UsageError
from rlcourse.settings import Fraction, Needs

OUR_OPTIMIZER = Needs(lambda run: not run.parts.optimizer, "you passed your own optimizer")
ADAM = Needs(lambda run: run.optimizer == "adam", 'optimizer is not "adam"')
RMSPROP = Needs(lambda run: "rmsprop" in run.optimizer, "optimizer is not RMSprop")
ADAPTIVE = Needs(lambda run: run.optimizer != "sgd", 'optimizer is "sgd"')
FALLS = Needs(lambda run: run.lr_decay_steps, "lr_decay_steps is 0")

LearningRate = Annotated[PositiveFloat, OUR_OPTIMIZER]
Decay = Annotated[float, Field(ge=0, lt=1), OUR_OPTIMIZER]
Losses = Callable[[Any], dict[str, Tensor]]  # from a batch to its "loss", and other metrics


class DescentConfig(AgentConfig):
    optimizer: Annotated[Literal["adam", "sgd", "rmsprop", "rmsprop_inside"], OUR_OPTIMIZER] = (
        "adam"
    )
    """ "adam", "sgd", "rmsprop", or "rmsprop_inside", which adds optimizer_eps inside the root."""
    lr: LearningRate = 1e-3
    """The learning rate."""
    lr_decay_steps: NonNegativeInt = 0
    """Steps over which the learning rate falls linearly; 0 keeps it constant."""
    lr_decay_to: Annotated[Fraction, FALLS] = 0.1
    """The fraction of lr that is left after lr_decay_steps."""
    optimizer_eps: Annotated[PositiveFloat, OUR_OPTIMIZER, ADAPTIVE] = 1e-8
    """The constant added to the optimiser's denominator."""
    adam_momentum: Annotated[Decay, ADAM] = 0.9
    """β₁: the decay of Adam's running mean of gradients."""
    rmsprop_decay: Annotated[Decay, RMSPROP] = 0.95
    """The decay of RMSprop's running mean of squared gradients."""
    rmsprop_momentum: Annotated[Decay, RMSPROP] = 0.0
    """The momentum of a network's RMSprop."""
    max_grad_norm: NonNegativeFloat = 0.0
    """Longer gradients are scaled down to this norm; 0 leaves them alone."""
    cuda_graph: bool = True
    """On a CUDA GPU, record the update and replay it; not for DRQN, NEC or a loss of yours."""


def as_metrics(results: dict[str, Tensor]) -> dict[str, Any]:
    """Turn results into numbers. A GPU's stay tensors, since reading one would wait for it."""
    return {name: x.item() if x.is_cpu else x.detach() for name, x in results.items()}


class Descent:
    """An optimiser with its learning-rate schedule and gradient clipping."""

    def __init__(
        self,
        network: nn.Module,
        config: DescentConfig,
        make_optimizer: Callable | None = None,
    ) -> None:
        self.network, self.config = network, config
        self.parameters = list(network.parameters())
        self.trained = [parameter for parameter in self.parameters if parameter.requires_grad]
        build = make_optimizer or partial(configured_optimizer, config=config)
        self.optimizer = build(self.parameters)
        if not isinstance(self.optimizer, torch.optim.Optimizer):
            raise UsageError(
                f"optimizer returned a {type(self.optimizer).__name__}. Pass a function such as "
                "lambda parameters: torch.optim.SGD(parameters, lr=0.01)."
            )
        self.device = self.parameters[0].device if self.parameters else torch.device("cpu")
        self.first_rates = [group["lr"] for group in self.optimizer.param_groups]

    def minimise(self, losses: Losses, batch: Any, time: int) -> dict[str, Any]:
        """Take one step down `losses(batch)["loss"]`, and return that dictionary as metrics."""
        lr = self.set_learning_rate(time)
        results = losses(batch)
        self.descend(results["loss"])
        return {**as_metrics(results), "lr": lr}

    def descend(self, loss: Tensor, also: Sequence[Tensor] = ()) -> None:
        """Take one gradient step. `also` has NEC's memories, which need gradients too."""
        self.network.zero_grad()
        loss.backward(inputs=[*self.trained, *also])
        if self.config.max_grad_norm:
            nn.utils.clip_grad_norm_(self.trained, self.config.max_grad_norm)
        self.optimizer.step()

    def step(self, loss: Tensor, time: int, also: Sequence[Tensor] = ()) -> dict[str, Any]:
        """Do what `minimise` does, for a loss that is computed already."""
        lr = self.set_learning_rate(time)
        self.descend(loss, also)
        return {**as_metrics({"loss": loss}), "lr": lr}

    def set_learning_rate(self, time: int) -> float:
        """Set the learning rate to the schedule's value at environment step `time`."""
        config, groups = self.config, self.optimizer.param_groups
        progress = min(time / config.lr_decay_steps, 1) if config.lr_decay_steps else 0
        for group, first_rate in zip(groups, self.first_rates, strict=True):
            group["lr"] = first_rate * (1 - progress * (1 - config.lr_decay_to))
        return groups[0]["lr"]

    def state_dict(self) -> dict[str, Any]:
        # Hyperparameters are left out: they come from the config, and vary with torch's version.
        return {str(index): each for index, each in self.optimizer.state_dict()["state"].items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        moments = {int(index): each for index, each in state.items() if index.isdecimal()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        for parameter, values in self.optimizer.state.items():
            for name, value in values.items():
                if isinstance(value, Tensor) and value.shape == parameter.shape:
                    values[name] = laid_out_like(parameter, value)
