"""Checks of networks. Any layers pass that can learn what the agent needs."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rlcourse.classroom.verdicts import kind_of, require, same, several, tensor

Run = Callable[[Any, Tensor], Any]  # a network and a batch, to the network's output
ROWS = 7
SIZES = (4, 2), (3, 5)  # of inputs and outputs


def _call(network: Any, batch: Tensor) -> Any:
    return network(batch)


def _leaves(node: Any) -> set[Tensor]:
    """Return the tensors that a backward pass from this node would reach."""
    if hasattr(node, "variable"):
        return {node.variable}
    return {leaf for parent, _ in node.next_functions if parent for leaf in _leaves(parent)}


def _basics(network: Any, batch: Tensor, outputs: int, run: Run = _call) -> Any:
    """Check what every network must do. Return a copy with noisy weights, for further checks."""
    require(isinstance(network, nn.Module), f"it should be an nn.Module, not {kind_of(network)}.")
    shape = *batch.shape[:-1], outputs
    result = tensor(run(network, batch), shape, f"for inputs {tuple(batch.shape)}, its output")
    tensor(run(network, batch[:1]), (1, *shape[1:]), "for a batch of one, as in acting, its output")
    require(
        same(run(network, batch), result),
        "two calls give different outputs. Create layers in __init__, not in forward, and use no "
        "dropout: Q-values should not be random.",
    )
    require(result.requires_grad, "no gradient gets through it. Avoid detach(), item() and NumPy.")
    require(
        _leaves(result.grad_fn) <= {*network.parameters()},
        "some layers are missing from parameters(), so they would never learn. A plain Python "
        "list hides them: use nn.Sequential or nn.ModuleList.",
    )
    noisy = copy.deepcopy(network)
    for parameter in noisy.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    suspect = "the dim of any mean" if batch.ndim == 2 else "batch_first"
    require(
        same(run(noisy, batch[2:4]), run(noisy, batch)[2:4], 1e-3),
        f"one row's output depends on the batch's other rows. Check {suspect}, and use no batch "
        "normalisation.",
    )
    return noisy


def _nonlinear(network: Any, batch: Tensor, run: Run = _call) -> None:
    origin = run(network, 0 * batch)
    require(
        not same(run(network, -3 * batch) - origin, -3 * (run(network, batch) - origin), 1e-3),
        "it is a linear function, as linear layers in a row are. Put a ReLU between them.",
    )


def _reach(network: Any, batch: Tensor, run: Run = _call) -> list[float]:
    """Return how low and how high a little training can push the mean output."""
    ends = []
    for sign in (-1, 1):
        pushed = copy.deepcopy(network)
        optimizer = torch.optim.Adam(pushed.parameters(), 0.1)
        for _ in range(30):
            optimizer.zero_grad()
            (-sign * (mean := run(pushed, batch).mean())).backward()
            optimizer.step()
        ends.append(mean.item())
    return ends


def _can_be_any_value(network: Any, batch: Tensor, run: Run = _call) -> None:
    low, high = _reach(network, batch, run)
    require(
        low < -1.5 and high > 1.5,
        "its outputs have a limited range, but a value can be any number, also a negative one. "
        "End on a linear layer, with no ReLU, tanh or softmax after it.",
    )


def q_network(build: Any) -> None:
    for inputs, actions in SIZES:
        batch = torch.randn(ROWS, inputs)
        _nonlinear(_basics(network := build(inputs, actions), batch, actions), batch)
    _can_be_any_value(network, batch)


class _Intermediates(TorchFunctionMode):
    """Collects every tensor that a forward pass makes, whatever the layers are called."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        parts = result if isinstance(result, tuple) else [result]
        self.tensors += [each.clone() for each in parts if isinstance(each, Tensor)]
        return result


def dueling_network(build: Any) -> None:
    network = _basics(build(3, 5), batch := torch.randn(ROWS, 3), 5)
    with _Intermediates() as seen:
        q = network(batch)
    values = [each.flatten() for each in seen.tensors if each.numel() == ROWS]
    require(values, "it has no value stream, which outputs one number for each observation.")
    require(
        any(same(v, q.mean(dim=1)) or same(v, q.amax(dim=1)) for v in values),  # the paper has both
        "the mean of Q over the actions should be V. Check that the value stream has one output, "
        "that you add it, and that you subtract each row's mean advantage.",
    )
    q_network(build)


def recurrent_network(build: Any) -> None:
    def run(network: Any, batch: Tensor) -> Any:
        return several(network(batch, None), "q, state")[0]

    for inputs, actions in SIZES:
        batch = torch.randn(ROWS, 4, inputs)
        noisy = _basics(network := build(inputs, actions), batch, actions, run)
    whole = run(noisy, batch.requires_grad_())
    require(
        not same(whole[:, 1], run(noisy, batch[:, 1:])[:, 0]),
        "it has no memory: a step's values do not depend on the observation before.",
    )
    start, state = noisy(batch[:, :2], None)
    require(same(start, whole[:, :2]), "a step's values depend on later observations.")
    require(
        same(noisy(batch[:, 2:], state)[0], whole[:, 2:]),
        "a sequence in two pieces gives other values than in one. Hand `state` to the LSTM, and "
        "return the LSTM's new state.",
    )
    (slope,) = torch.autograd.grad(whole[:, -1].sum(), batch)
    require(
        slope[:, 0].any(),
        "no gradient goes back through time, so it cannot learn what to remember. Do not detach "
        "the state inside the network.",
    )
    _can_be_any_value(network, batch, run)


def key_network(build: Any) -> None:
    for inputs, key_size in SIZES:
        _basics(network := build(inputs, key_size), batch := torch.randn(ROWS, inputs), key_size)
    low, high = _reach(network, batch)
    require(
        low < -0.5 and high > 0.5,
        "its last activation flattens whole regions to one key, where no lookup can tell states "
        "apart. End on a linear layer.",
    )


def critic(build: Any) -> None:
    def run(network: Any, batch: Tensor) -> Any:
        return network(batch[:, :3], batch[:, 3:])

    for actions, outputs in (1, 1), (2, 4):
        batch = torch.randn(ROWS, 3 + actions)
        noisy = _basics(network := build(3, actions, outputs), batch, outputs, run)
    _nonlinear(noisy, batch, run)
    (slope,) = torch.autograd.grad(run(noisy, batch.requires_grad_()).sum(), batch)
    require(slope[:, :3].any(), "its output does not depend on the observations.")
    require(slope[:, 3:].any(), "no gradient reaches the actions, so the actor could not learn.")
    _can_be_any_value(network, batch, run)


def actor(build: Any) -> None:
    for inputs, actions in SIZES:
        batch = torch.randn(ROWS, inputs)
        _basics(network := build(inputs, actions), batch, actions)
    low, high = _reach(network, batch)
    require(low >= -1 and high <= 1, "its actions can leave the range from −1 to 1. End on tanh.")
    require(
        low < -0.5 and high > 0.5,
        "its actions cannot cover the range from −1 to 1. End on a linear layer and then tanh, "
        "with no ReLU, sigmoid or softmax there.",
    )
