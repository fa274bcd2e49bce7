"""Which weights a new agent takes from an old one."""

from collections.abc import Collection, Mapping

from torch import Tensor


def transfer_weights(
    source: Mapping[str, Tensor], fresh: Mapping[str, Tensor], outputs: Collection[str]
) -> dict[str, Tensor]:
    """Return the source's weights by name, but fresh ones for the names in `outputs`."""
    return {name: fresh[name] if name in outputs else source[name] for name in fresh}
