"""Where an agent looks: erase a patch of the image, and see how its values change."""

import numpy as np

from rlcourse.agents import Agent

PATCHES_PER_SIDE = 14


def q_change_when_erased(agent: Agent, observation: np.ndarray) -> np.ndarray:
    """(height, width, actions): the change in Q when the patch around each pixel is erased.

    Erasing paints the patch, in every frame of the stack, with that frame's median: its background.
    """
    height, width = observation.shape[-2:]
    side = -(-max(height, width) // PATCHES_PER_SIDE)
    patch_row, patch_column = np.indices((height, width)) // side
    patch = patch_row * (patch_column.max() + 1) + patch_column
    background = np.median(observation, axis=(-2, -1), keepdims=True).astype(observation.dtype)
    erased = np.array(
        [np.where(patch == i, background, observation) for i in range(patch.max() + 1)]
    )
    return (agent.q_values(erased) - agent.q_values(observation))[patch]
