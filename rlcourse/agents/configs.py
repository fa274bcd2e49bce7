"""Groups of settings that several agents share."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from gymnasium import spaces
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rlcourse.agents.base import Agent, AgentConfig
from rlcourse.agents.descent import DescentConfig
from rlcourse.networks import Convolutions, Encoder
from rlcourse.networks.encoder import is_bytes
from rlcourse.settings import Fraction, Needs, Says

IMAGES = Needs(lambda run: run.axes > 1, "the observations are not images")
STACKS = Needs(lambda run: run.history > 1, "history is 1")
BYTES = Needs(lambda run: is_bytes(run.space), "the observations are not bytes from 0 to 255")
NUMBERS = Needs(
    lambda run: isinstance(run.space, spaces.Box) and not is_bytes(run.space),
    "the observations are bytes or states",
)
OUR_NETWORK = Needs(lambda run: not run.parts.network, "you passed your own network")

BatchSize = Annotated[int, Field(ge=1, le=1_000_000)]
SkipLength = Annotated[int, Field(ge=1, le=10_000)]
Widths = Annotated[tuple[PositiveInt, ...], Field(max_length=1_000), OUR_NETWORK]
Trunk = tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] | Literal["auto"]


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

    def bytes_needed(self, agent: Agent, *buffers: Any) -> dict[str, int]:
        """Count the bytes of the `buffers`, and the least that a batch takes in the network."""
        both = agent.observation_space, agent.action_space
        numbers = 2 * spaces.flatdim(both[0]) + sum(getattr(self, "hidden", ()))
        stored = sum(kind.bytes_needed(self.replay_size, *both) for kind in buffers)
        return {"replay_size": stored, "batch_size": 4 * self.batch_size * numbers}


class NStepConfig(ReplayConfig):
    n_step: PositiveInt = 1
    """Real rewards in each target before it bootstraps."""

    def bytes_needed(self, agent: Agent, *buffers: Any) -> dict[str, int]:
        rewards = 16 * self.batch_size * self.n_step
        return super().bytes_needed(agent, *buffers) | {"n_step": rewards}


class NetworkConfig(DescentConfig):
    convolutions: Annotated[Trunk, IMAGES, OUR_NETWORK] = "auto"
    """For images: a list of [filters, kernel, stride]. "auto" is the Nature trunk where it fits."""
    hidden: Widths = (512,)
    """The widths of the dense layers, as a list."""
    layer_norm: Annotated[bool, OUR_NETWORK] = False
    """Put LayerNorm before each dense layer's ReLU."""
    center_pixels: Annotated[bool, IMAGES, Says("Observations", "less each frame's mean")] = False
    """Subtract each frame's mean from it, so that the background is near 0."""
    frame_differences: Annotated[
        bool, IMAGES, STACKS, Says("Observations", "older frames as differences")
    ] = False
    """Replace each frame but the newest by its difference from the next, which shows motion."""
    scale_by_bounds: Annotated[bool, NUMBERS, Says("Observations", "divided by bounds")] = False
    """Divide each number in an observation by its bound, where the environment gives it one."""
    pixel_scale: Annotated[
        PositiveFloat, IMAGES, BYTES, Says("Observations", "divided by {:g}")
    ] = 255.0
    """Byte images are divided by this."""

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
