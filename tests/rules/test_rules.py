import numpy as np
import pytest
import torch
from torch import tensor

from rlcourse import rules

REWARD, TERMINATED, DISCOUNT = tensor([1.0, 2.0]), tensor([0.0, 1.0]), tensor([0.5, 0.5])
NEXT_Q = tensor([[4.0, 10.0, 6.0], [7.0, 8.0, 9.0]])


def test_q_update_moves_part_of_the_way():
    next_q = np.array([0.0, 4.0])
    assert rules.q_update(1.0, 1.0, False, next_q, gamma=0.5, alpha=0.25) == 1 + 0.25 * (3 - 1)
    assert rules.q_update(2.0, 1.0, True, next_q, gamma=0.5, alpha=0.25) == 2 + 0.25 * (1 - 2)


def test_dqn_target_bootstraps_unless_terminated():
    assert rules.dqn_target(REWARD, TERMINATED, DISCOUNT, NEXT_Q).tolist() == [1 + 0.5 * 10, 2]


def test_double_target_values_the_online_choice():
    online = tensor([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
    target = rules.double_target(REWARD, TERMINATED, DISCOUNT, NEXT_Q, online)
    assert target.tolist() == [1 + 0.5 * 6, 2]


def test_dueling_centres_each_row_alone():
    q = rules.dueling_q(tensor([[10.0], [0.0]]), tensor([[1.0, 3.0], [50.0, 70.0]]))
    assert q.tolist() == [[9, 11], [-10, 10]]


def test_huber_gradient_is_the_clipped_error():
    q = tensor([0.25, -0.5, 3.0, -40.0], requires_grad=True)
    target = torch.zeros(4, requires_grad=True)
    rules.td_loss(q, target, huber=True).sum().backward()
    assert q.grad.tolist() == [0.25, -0.5, 1, -1]
    assert target.grad is None


def test_squared_loss():
    assert rules.td_loss(tensor([4.0]), tensor([1.0]), huber=False).item() == 4.5


@pytest.mark.parametrize(
    "call",
    [
        lambda: rules.td_loss(torch.zeros(2), torch.zeros(2, 1), huber=False),
        lambda: rules.dqn_target(REWARD[:, None], TERMINATED, DISCOUNT, NEXT_Q),
        lambda: rules.dqn_target(REWARD, TERMINATED, DISCOUNT, NEXT_Q.T),
        lambda: rules.double_target(REWARD, TERMINATED, DISCOUNT, NEXT_Q, NEXT_Q[:, :2]),
        lambda: rules.dueling_q(torch.zeros(2), torch.zeros(2, 2)),
        lambda: rules.n_step_return(np.zeros((2, 3)), np.ones((2, 1)), 0.5),
    ],
)
def test_shapes_that_would_broadcast_are_errors(call):
    with pytest.raises(ValueError, match="shape"):
        call()


def test_returns():
    rewards = np.array([[1.0, 2.0, 3.0]] * 2)
    assert rules.n_step_return(rewards, np.array([3, 2]), 0.5).tolist() == [2.75, 2]
    assert rules.discounted_returns([1, 2, 3], 0.5).tolist() == [2.75, 3.5, 3]


def test_epsilon_schedule():
    values = [rules.epsilon_schedule(time, 1.0, 0.5, 10) for time in (-5, 0, 5, 10, 99)]
    assert values == [1, 1, 0.75, 0.5, 0.5]
    assert rules.epsilon_schedule(0, 1.0, 0.5, 0) == 0.5
