"""The config keys of an agent whose network reads observations."""

from typing import Literal

from gymnasium import spaces
from pydantic import PositiveFloat, PositiveInt

from rlcourse.agents.descent import DescentConfig
from rlcourse.networks import Convolutions, Encoder


class NetworkConfig(DescentConfig):
    convolutions: tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] | Literal["auto"] = (
        "auto"
    )
    """For images: a list of [filters, kernel, stride]. "auto" is the Nature trunk where it fits."""
    hidden: tuple[PositiveInt, ...] = (512,)
    """The widths of the dense layers, as a list."""
    layer_norm: bool = False
    """Put LayerNorm before each dense layer's ReLU."""
    scale_by_bounds: bool = False
    """Divide each number in an observation by its bound, where the task gives it one."""
    pixel_scale: PositiveFloat = 255.0
    """Byte images are divided by this."""
    center_pixels: bool = False
    """Subtract each frame's mean from it, so that the background is near 0."""
    frame_differences: bool = False
    """Replace each frame but the newest by its difference from the next, which shows motion."""

    @property
    def trunk_convolutions(self) -> Convolutions | None:
        return None if self.convolutions == "auto" else self.convolutions

    def build_encoder(self, space: spaces.Space) -> Encoder:
        return Encoder(
            space,
            pixel_scale=self.pixel_scale,
            center_pixels=self.center_pixels,
            frame_differences=self.frame_differences,
            scale_by_bounds=self.scale_by_bounds,
        )
