"""DeepMind's RMSprop, and torch's Adam and clipping with less Python around them."""

import math
from typing import Any

import torch
from torch import Tensor, nn


def rmsprop_inside(gradient: Tensor, squares: Tensor, decay: float, eps: float) -> Tensor:
    """g / √(u + eps), after updating u, the running mean of g², in place."""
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
                settings = config.rmsprop_decay, config.optimizer_eps
                step = rmsprop_inside(parameter.grad, state["squares"], *settings)
                state["velocity"].mul_(config.rmsprop_momentum).add_(step)
                parameter.sub_(state["velocity"], alpha=group["lr"])


def laid_out_like(parameter: Tensor, tensor: Tensor) -> Tensor:
    """Fused Adam takes a gradient or moment to be in the same order in memory as its parameter."""
    same = tensor.stride() == parameter.stride()
    return tensor if same else torch.empty_like(parameter).copy_(tensor)


def clip_gradients(parameters: list[nn.Parameter], longest: float, may_wait: bool) -> None:
    """torch's clip_grad_norm_, bit for bit, in a third of the time."""
    reached = [each for each in parameters if each.grad is not None]
    gradients: list[Any] = [each.grad for each in reached]
    if not gradients:
        return
    norms = torch._foreach_norm(gradients)
    if (
        may_wait
        and norms[0].is_cpu
        and math.hypot(*map(Tensor.item, norms)) + 1e-6 < 0.99 * longest
    ):
        return
    norm = torch.linalg.vector_norm(torch.stack(norms))
    scaled = torch._foreach_mul(gradients, (longest / (norm + 1e-6)).clamp(max=1))
    for parameter, gradient in zip(reached, scaled, strict=True):
        parameter.grad = gradient


def fused_adam_step(adam: torch.optim.Optimizer) -> None:
    """`adam.step()` on a CPU, bit for bit. For a small network, its wrappers cost more than it."""
    (group,) = adam.param_groups
    parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
    states = [adam.state[parameter] for parameter in parameters]
    if not (states and all(states)):
        adam.step()  # makes the moments
        return
    steps = [state["step"] for state in states]
    with torch.no_grad():
        torch._foreach_add_(steps, [_ONE] * len(steps))
        torch._fused_adam_(
            parameters,
            [parameter.grad for parameter in parameters],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            steps,
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            amsgrad=False,
            maximize=False,
        )


_ONE = torch.ones(())  # a plain 1 would be made into a tensor again for every parameter
