"""The course's equations, as pure functions. `train(rules={name: yours})` replaces one."""

from rlcourse.rules.comparison import interquartile_mean, probability_of_improvement
from rlcourse.rules.control import actor_loss, ddpg_target, soft_update
from rlcourse.rules.episodic import episode_returns, episodic_q
from rlcourse.rules.exploration import epsilon_schedule
from rlcourse.rules.repetition import figar_value, skip_transitions
from rlcourse.rules.returns import discounted_returns, n_step_return
from rlcourse.rules.transfer import transfer_weights
from rlcourse.rules.values import (
    double_target,
    dqn_target,
    dueling_q,
    masked_mean,
    q_update,
    td_loss,
)

__all__ = [
    "actor_loss",
    "ddpg_target",
    "discounted_returns",
    "double_target",
    "dqn_target",
    "dueling_q",
    "episode_returns",
    "episodic_q",
    "epsilon_schedule",
    "figar_value",
    "interquartile_mean",
    "masked_mean",
    "n_step_return",
    "probability_of_improvement",
    "q_update",
    "skip_transitions",
    "soft_update",
    "td_loss",
    "transfer_weights",
]
