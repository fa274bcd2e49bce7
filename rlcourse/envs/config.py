"""The settings that describe an environment and its preprocessing."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, JsonValue, NonNegativeInt, PositiveInt, model_validator

from rlcourse.config import Fraction, Settings, standard_key
from rlcourse.envs.names import registered_settings, standard_id
from rlcourse.errors import UsageError

ATARI_KEYS = frozenset(
    {"observation", "screen_size", "crop", "frame_skip", "sticky_actions", "noop_max", "fire_reset"}
)

# An id's registration decides these, so naming an id resets them.
REGISTERED_KEYS = frozenset({"env_options", "max_episode_steps", "frame_skip", "sticky_actions"})
# These are chosen for one environment, so naming another resets them too.
ENV_KEYS = REGISTERED_KEYS | {"flicker", "crop", "image_layout"}


def keys_reset_by(env: Any, before: Any) -> frozenset[str]:
    """The settings that lose their earlier values when `env` is named in place of `before`."""
    is_same = env == before or standard_id(str(env)) == standard_id(str(before))
    return REGISTERED_KEYS if is_same else ENV_KEYS


def _with_lists(value: Any, depth: int = 0) -> Any:
    """Turn tuples and numpy's types into what run.json will hold, so that a resumed run agrees."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict) and depth < 100:  # pydantic refuses what is nested much deeper
        return {key: _with_lists(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list | tuple) and depth < 100:
        return [_with_lists(inner, depth + 1) for inner in value]
    return value


class TaskConfig(Settings):
    env: str
    """The Gymnasium id of the environment. Naming one resets env_options, max_episode_steps,
    frame_skip and sticky_actions to what it is registered with. Naming another than the preset's
    also resets flicker, crop and image_layout."""
    env_options: Annotated[dict[str, JsonValue], BeforeValidator(_with_lists)] = Field(default={})
    """Keywords for the environment's constructor, such as a grid's slip or an Atari game's mode."""
    max_episode_steps: NonNegativeInt = 0
    """A time limit that replaces the environment's own; 0 keeps that one."""
    history: Annotated[int, Field(ge=1, le=1_000)] = 4
    """Frames in an image observation. For vectors and RAM, see vector_history."""
    image_layout: Literal["auto", "channels_first", "channels_last", "flat"] = "auto"
    """How to read an array of several axes: "channels_first", "channels_last", or "flat" if it is
    no image. "auto" guesses from its shape, and the run says what it took."""
    vector_history: Annotated[int, Field(ge=1, le=1_000)] = 1
    """Vector observations in a row that are joined into one, the oldest first."""
    action_repeat: PositiveInt = 1
    """Repeat each action this often, and count that as one step with the sum of the rewards."""
    flicker: Fraction = 0.0
    """The probability that a frame is blanked, before stacking, in training and in evaluation."""
    clip_rewards: bool = False
    """Learn from the sign of each reward. Reported returns stay unclipped."""
    terminal_on_life_loss: bool = False
    """Learn as if a lost life ended the episode. The game goes on, and is reported whole."""

    observation: Literal["pixels", "ram"] = "pixels"
    """Atari: "pixels" for the screen, or "ram" for the console's 128 bytes."""
    screen_size: Annotated[int, Field(ge=1, le=1_000)] = 84
    """Atari: the side of the square that the grey screen is shrunk to."""
    crop: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    """Atari: rows cut from the [top, bottom] of the 210-row screen."""
    frame_skip: Annotated[int, Field(ge=1, le=10_000)] = 4
    """Atari: frames that each action is repeated for."""
    sticky_actions: Fraction = 0.0
    """Atari: the probability, on each frame, that the console repeats the previous action. Unless
    it is set, it is what the id is registered with: 0.25 for the ALE/…-v5 ids."""
    noop_max: Annotated[int, Field(ge=0, le=100_000)] = 30
    """Atari: a game starts with up to this many frames of doing nothing."""
    fire_reset: bool = False
    """Atari: press FIRE at the start of a game."""

    @property
    def is_atari(self) -> bool:
        return self.env.startswith("ALE/")

    def refuse_idle_keys(self, keys: Iterable[str]) -> None:
        """Refuse any of `keys` that is an Atari setting, if the environment is no Atari game."""
        for key in sorted(ATARI_KEYS & set(map(standard_key, keys))):
            if not self.is_atari and getattr(self, key) != type(self).model_fields[key].default:
                raise UsageError(f"{key} only acts on Atari games, not on {self.env}. Remove it.")

    @model_validator(mode="before")
    @classmethod
    def _default_to_the_registration(cls, values: dict[str, Any]) -> dict[str, Any]:
        if isinstance(env := values.get("env"), str) and not values.keys() >= REGISTERED_KEYS:
            return registered_settings(env) | values
        return values

    @model_validator(mode="after")
    def _atari_repeats_by_frame_skip(self) -> Self:
        if self.is_atari and self.action_repeat > 1:  # the wrapper would miss a lost life
            raise ValueError("On Atari games, set frame_skip and not action_repeat.")
        return self

    @model_validator(mode="after")
    def _crop_leaves_something(self) -> Self:
        if sum(self.crop) >= 210:
            raise ValueError(
                f"crop = {list(self.crop)} leaves none of the 210 rows. It counts the rows to "
                "remove from the top and the bottom, such as [34, 16]."
            )
        return self
