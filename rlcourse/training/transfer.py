"""Starting a run from another run's network."""

from typing import Any, NamedTuple

from rlcourse.agents import DQN, Agent
from rlcourse.envs.normalisers import Statistics
from rlcourse.errors import UsageError
from rlcourse.training.config import Config

# Weights mean something only under the same layers and the same scaling of their input.
NETWORK_KEYS = (
    *("convolutions", "hidden", "layer_norm", "dueling", "lstm_size"),
    *("scale_by_bounds", "pixel_scale", "center_pixels", "frame_differences"),
)


class TransferSource(NamedTuple):
    """A trained agent, and what to say about it."""

    agent: Agent
    config: Config
    step: int
    new_head: bool
    statistics: Statistics  # of the wrappers that its weights learned behind

    def describe(self) -> dict[str, Any]:
        """Return what the new run's record keeps of it."""
        facts = {key: self.config[key] for key in ("algorithm", "env", "seed")}
        return facts | {"step": self.step, "new_head": self.new_head}

    def start(self, agent: Agent, config: Config) -> None:
        """Give `agent` this source's weights, or say why they do not fit."""
        old, algorithms = self.agent, (self.config.algorithm, config.algorithm)
        if not (isinstance(old, DQN) and isinstance(agent, DQN)) or len(set(algorithms)) > 1:
            raise UsageError(
                "Transfer needs the same algorithm in both runs, and one built on DQN. The source "
                "is {} and the new run is {}. Choose another source or preset.".format(*algorithms)
            )
        source, target = f"The source (on {self.config.task.env})", config.task.env
        shapes = [each.network.encoder.output_space.shape for each in (old, agent)]
        if shapes[0] != shapes[1]:
            raise UsageError(
                f"{source} reads observations of shape {shapes[0]}, but this run's (on {target}) "
                f"have shape {shapes[1]}. Use the source's preset, with env= for the new "
                "environment, and the same history and screen_size."
            )
        if not self.new_head and old.actions != agent.actions:
            raise UsageError(
                f"{source} has {old.actions} actions and {target} has {agent.actions}, so the "
                "old head cannot be kept. Leave out new_head=False (--keep-head)."
            )
        keys = NETWORK_KEYS if self.new_head else (*NETWORK_KEYS, "output_scale")
        if differing := [key for key in keys if self.config.get(key) != config.get(key)]:
            theirs, ours = ({key: each[key] for key in differing} for each in (self.config, config))
            raise UsageError(
                f"{source} was trained with {theirs}, but this run has {ours}. "
                "Use the source's preset, or change those settings to the source's values."
            )
        try:
            agent.start_from(old, self.new_head)
        except (KeyError, RuntimeError) as error:
            raise UsageError(
                f"{source} has other layers than this run's network: {' '.join(str(error).split())}"
                " Pass the same network= to both."
            ) from None
