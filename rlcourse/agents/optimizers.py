"""The optimisers that a config can name."""

from typing import Any

import torch
from torch import Tensor, nn


def rmsprop_inside(gradient: Tensor, squares: Tensor, decay: float, eps: float) -> Tensor:
    """Return g / √(u + eps), after updating u, the running mean of g², in place."""
    squares.lerp_(gradient.square(), 1 - decay)
    return gradient / (squares + eps).sqrt()


class RMSpropInside(torch.optim.Optimizer):
    """DeepMind's RMSprop. torch's adds eps outside the root, which matters when eps is 0.01."""

    def __init__(self, parameters: list[nn.Parameter], config: Any) -> None:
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
                decay, eps = config.rmsprop_decay, config.optimizer_eps
                step = rmsprop_inside(parameter.grad, state["squares"], decay, eps)
                state["velocity"].mul_(config.rmsprop_momentum).add_(step)
                parameter.sub_(state["velocity"], alpha=group["lr"])


def configured_optimizer(parameters: list[nn.Parameter], config: Any) -> torch.optim.Optimizer:
    if config.optimizer == "adam":
        betas = config.adam_momentum, 0.999
        return torch.optim.Adam(parameters, config.lr, betas, eps=config.optimizer_eps, fused=True)
    if config.optimizer == "sgd":
        return torch.optim.SGD(parameters, config.lr)
    if config.optimizer == "rmsprop_inside":
        return RMSpropInside(parameters, config)
    decay, eps, momentum = config.rmsprop_decay, config.optimizer_eps, config.rmsprop_momentum
    return torch.optim.RMSprop(parameters, config.lr, alpha=decay, eps=eps, momentum=momentum)


def laid_out_like(parameter: Tensor, tensor: Tensor) -> Tensor:
    """Give `tensor` its parameter's order in memory, which fused Adam takes for granted."""
    same = tensor.stride() == parameter.stride()
    return tensor if same else torch.empty_like(parameter).copy_(tensor)
