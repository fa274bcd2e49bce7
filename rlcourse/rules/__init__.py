"""The course's equations, as pure functions. `train(rules={name: yours})` replaces one."""

from rlcourse.rules.exploration import epsilon_schedule
from rlcourse.rules.returns import discounted_returns, n_step_return
from rlcourse.rules.values import double_target, dqn_target, dueling_q, q_update, td_loss

__all__ = [
    "discounted_returns",
    "double_target",
    "dqn_target",
    "dueling_q",
    "epsilon_schedule",
    "n_step_return",
    "q_update",
    "td_loss",
]
