"""Groups of settings that several agents share."""

from collections.abc import Callable
from typing import Any, Literal

from gymnasium import spaces
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from rlcourse.agents.base import Agent, AgentConfig
from rlcourse.agents.descent import DescentConfig
from rlcourse.config import BatchSize, Fraction, Widths
from rlcourse.networks import Convolutions, Encoder

Convolution = tuple[PositiveInt, PositiveInt, PositiveInt]


class EpsilonConfig(AgentConfig):
    epsilon_start: Fraction = 1.0
    """The probability of a random action at first."""
    epsilon_end: Fraction = 0.01
    """The probability of a random action once ε has fallen."""
    epsilon_steps: NonNegativeInt = 10_000
    """Steps over which ε falls."""
    epsilon_delay: NonNegativeInt = 0
    """Steps before ε starts to fall."""
    random_steps: NonNegativeInt = 0
    """Steps at the start in which every action is random, whatever ε's schedule says."""

    def epsilon_at(self, step: int, schedule: Callable) -> float:
        if step < self.random_steps:
            return 1.0
        time = step - self.epsilon_delay
        return schedule(time, self.epsilon_start, self.epsilon_end, self.epsilon_steps)


class ReplayConfig(AgentConfig):
    replay_size: PositiveInt = 100_000
    """Transitions in the replay buffer. A game's first observation takes `history` more slots."""
    batch_size: BatchSize = 32
    """Transitions in each update."""
    learning_starts: NonNegativeInt = 1_000
    """Steps before the first update. NEC and DRQN also wait for whole episodes."""
    update_every: PositiveInt = 4
    """Steps between updates."""

    def update_is_due(self, step: int) -> bool:
        return step >= self.learning_starts and step % self.update_every == 0

    def replay_bytes(self, kind: Any, agent: Agent) -> int:
        return kind.bytes_needed(self.replay_size, agent.observation_space, agent.action_space)


class NetworkConfig(DescentConfig):
    convolutions: tuple[Convolution, ...] | Literal["auto"] = "auto"
    """For images: a list of [filters, kernel, stride]. "auto" is the Nature trunk where it fits."""
    hidden: Widths = (512,)
    """The widths of the dense layers, as a list."""
    layer_norm: bool = False
    """Put LayerNorm before each dense layer's ReLU."""
    scale_by_bounds: bool = False
    """Divide each number in an observation by its bound, where the environment gives it one."""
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
