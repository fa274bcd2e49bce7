"""The conditions under which a score was earned, without which it cannot be compared."""

from collections.abc import Mapping
from typing import Any

from rlcourse.envs.config import ATARI_KEYS, TaskConfig

OF_ATARI = {
    "sticky_actions": "sticky actions {:g}",
    "frame_skip": "frame skip {}",
    "noop_max": "up to {} no-ops",
}
IF_SET = {
    "fire_reset": "FIRE at the start",
    "env_options": "options {}",
    "max_episode_steps": "at most {:,} steps",
    "flicker": "flicker {:g}",
    "action_repeat": "each action repeated {} times",
    "eval_epsilon": "ε = {:g} in evaluation",
}


class Protocol(dict[str, Any]):
    """The environment's id and the settings that change its scores. `str` gives them in words."""

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Protocol":
        """Take the protocol from a run's settings."""
        plain = TaskConfig.model_construct(env=config["env"])
        values = {"eval_epsilon": 0, **dict(plain), **config}  # an older run lacks newer settings
        keys = [*OF_ATARI, *(key for key in IF_SET if values[key] != getattr(plain, key, 0))]
        keys = [key for key in keys if plain.is_atari or key not in ATARI_KEYS]
        return cls({key: values[key] for key in ("env", *keys)})

    def __str__(self) -> str:
        facts = [(OF_ATARI | IF_SET)[key].format(self[key]) for key in self if key != "env"]
        return f"{self['env']} ({', '.join(facts)})" if facts else self["env"]
