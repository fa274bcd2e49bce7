"""Each workshop's parts, in order, with the check of each.

A check looks only at what a part does, and raises `Mistake` with the first thing that is wrong.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from rlcourse.workshops.checks import acting, buffers, learning, loops, memories, networks

WORKSHOPS: dict[str, dict[str, Callable[[Any], None]]] = {
    "dqn": {
        "QNetwork": networks.q_network,
        "ReplayBuffer": buffers.replay_buffer,
        "choose_action": acting.epsilon_greedy,
        "dqn_target": learning.q_target,
        "update": learning.dqn_update,
        "train_dqn": loops.dqn,
        "double_target": partial(learning.q_target, double=True),
        "DuelingNetwork": networks.dueling_network,
    },
    "drqn": {
        "RecurrentQNetwork": networks.recurrent_network,
        "EpisodeBuffer": buffers.episode_buffer,
        "choose_action": acting.recurrent,
        "window_target": learning.window_target,
        "update": learning.drqn_update,
        "train_drqn": loops.drqn,
    },
    "mfec-nec": {
        "RandomProjection": memories.random_projection,
        "Memory": memories.mfec_memory,
        "choose_action": acting.breaking_ties,
        "discounted_returns": memories.discounted_returns,
        "train_mfec": loops.mfec,
        "make_key_network": networks.key_network,
        "DifferentiableMemory": memories.nec_memory,
        "look_up": acting.look_up,
        "n_step_returns": memories.n_step_returns,
        "ReplayBuffer": buffers.replay_buffer,
        "update": learning.nec_update,
        "train_nec": loops.nec,
    },
    "ddpg-temporl": {
        "Critic": networks.critic,
        "make_actor": networks.actor,
        "ReplayBuffer": buffers.replay_buffer,
        "choose_action": acting.noisy,
        "ddpg_target": learning.ddpg_target,
        "descend": learning.descend,
        "update": learning.ddpg_update,
        "soft_update": learning.soft_update,
        "train_ddpg": loops.ddpg,
        "choose_skip": acting.skip,
        "skip_transitions": buffers.skip_transitions,
        "update_skips": learning.skips_update,
        "train_temporl": loops.temporl,
    },
}
