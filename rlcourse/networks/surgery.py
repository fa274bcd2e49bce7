"""Finding the layers that transfer replaces or freezes."""

from torch import nn

from rlcourse.errors import UsageError
from rlcourse.networks.q import DuelingHead


def layers_of(network: nn.Module, *kinds: type[nn.Module]) -> dict[str, nn.Module]:
    return {name: layer for name, layer in network.named_modules() if isinstance(layer, kinds)}


def output_names(network: nn.Module) -> set[str]:
    """Name the parameters of the last dense layer, or of the last of each dueling stream."""
    dueling = isinstance(network.head, DuelingHead)
    names = set()
    for stream in ("head.value", "head.advantage") if dueling else ("head",):
        dense = [name for name in layers_of(network, nn.Linear) if name.startswith(stream)]
        if not dense:
            raise UsageError("This network has no dense layer to replace. Pass new_head=False.")
        names |= {name for name, _ in network.get_submodule(dense[-1]).named_parameters(dense[-1])}
    return names


def freeze_convolutions(network: nn.Module, count: int) -> None:
    convolutions = list(layers_of(network, nn.Conv2d).values())
    if count > len(convolutions):
        raise UsageError(
            f"freeze = {count} asks for more than the network's {len(convolutions)} convolutions. "
            f"Set it to {len(convolutions)}{' or less' if convolutions else ''}."
        )
    for layer in convolutions[:count]:
        layer.requires_grad_(False)
