"""Which networks have to be switched between train mode and eval mode."""

from torch import nn

ALIKE_IN_BOTH = nn.Sequential, nn.Identity, nn.Flatten, nn.Linear, nn.LayerNorm, nn.ReLU


def depends_on_mode(network: nn.Module) -> bool:
    """Say whether the mode might change a network's outputs, as it does with dropout."""
    return not all(map(_ignores_mode, network.modules()))


def _ignores_mode(layer: nn.Module) -> bool:
    kind = type(layer)  # a subclass of a plain layer may well read `self.training`
    if kind is nn.LSTM:
        return not layer.dropout
    return kind in ALIKE_IN_BOTH or kind.__module__.startswith("rlcourse.networks.")
