"""Shape checks, because broadcasting turns a (B,) and a (B, 1) into a silent B×B."""

from torch import Tensor


def check_shapes(**expected: tuple[Tensor, str]) -> None:
    """Check each tensor against a pattern such as "B A": a letter is one size throughout."""
    sizes = {"1": 1}
    for name, (tensor, pattern) in expected.items():
        axes, shape = pattern.split(), tuple(tensor.shape)
        if len(axes) != len(shape) or tuple(map(sizes.setdefault, axes, shape)) != shape:
            wanted = ", ".join(str(sizes.get(axis, axis)) for axis in axes)
            raise ValueError(
                f"{name} has shape {shape}, but should have shape "
                f"({wanted}{',' if len(axes) == 1 else ''}). Look for a stray or missing "
                "keepdim, squeeze or unsqueeze."
            )
