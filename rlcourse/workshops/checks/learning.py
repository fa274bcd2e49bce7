"""Checks of targets and gradient steps. A step is judged by its direction, so any scale passes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from rlcourse.classroom.exercises import WRONG_TARGETS
from rlcourse.classroom.verdicts import expect, judge, require, same, tensor
from rlcourse.minimal import ddpg, drqn, nec
from rlcourse.workshops.checks.spying import weights

# For each network's name: the network, its right loss, and classic wrong losses by their message.
Losses = Mapping[str, tuple[nn.Module, Tensor, Mapping[str, Tensor]]]

ROWS, GAMMA = 6, 0.9
ACTIONS = torch.tensor([0.0, 2, 1, 1, 0, 2])
TERMINATED = torch.tensor([0.0, 1, 0, 0, 1, 0])
BROADCAST = (
    "every value is compared with every target. Shapes (B, 1) and (B,) broadcast to (B, B): "
    "make both (B,)."
)
NOT_THE_NEXT = "it values the observations, not the next observations."
OLD_GRADIENTS = "old gradients add to the new ones. Call zero_grad() before backward()."


def _batch(actions: Tensor = ACTIONS) -> tuple[Tensor, ...]:
    return torch.randn(ROWS, 4), actions, torch.randn(ROWS), torch.randn(ROWS, 4), TERMINATED


def _target(answer: Any, outcome: tuple, next_values: Tensor, wrong: Mapping[str, Tensor]) -> None:
    """Check a target, r + γ (1 − d) next_values. `wrong` has the classic wrong next values."""
    rewards, terminated, gamma = outcome
    tensor(answer, tuple(rewards.shape))
    discount = gamma * (1 - terminated)
    mistakes = {say: rewards + discount * values for say, values in wrong.items()}
    mistakes |= {say: target(*outcome, next_values) for say, target in WRONG_TARGETS.items()}
    expect(answer, rewards + discount * next_values, mistakes, "on a random batch")
    require(not answer.requires_grad, "gradients could flow into the target. Use torch.no_grad().")


def q_target(part: Any, double: bool = False) -> None:
    network, target_network, batch = nn.Linear(4, 3), nn.Linear(4, 3), _batch()
    observations, actions, rewards, following, terminated = batch
    online, frozen = network(following), target_network(following)

    def value(q: Tensor, choices: Tensor) -> Tensor:
        return q.gather(1, choices.long()[:, None])[:, 0]

    plain, doubled = frozen.amax(dim=1), value(frozen, online.argmax(dim=1))
    early, swapped = target_network(observations).amax(dim=1), value(online, frozen.argmax(dim=1))
    wrong = {
        "its next values come from the online network. Use the target network.": online.amax(1),
        NOT_THE_NEXT: early,
        "it takes one maximum over the whole batch. Give the dim.": frozen.max(),
        "it values the action just taken, not the best next action.": value(frozen, actions),
        "this is DQN's target. Let the online network choose the next action.": plain,
        "this is Double DQN's target, which comes later.": doubled,
        "the networks are swapped. The online one chooses, and the other values.": swapped,
    }
    answer = part(network, target_network, batch, GAMMA)
    _target(answer, (rewards, terminated, GAMMA), doubled if double else plain, wrong)


def _windows() -> tuple[Tensor, ...]:
    mask = (torch.arange(4) < torch.tensor([[4], [1], [2]])).float()
    terminated = torch.tensor([[0.0, 0, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]])
    observations, actions = torch.randn(3, 5, 2), torch.randint(3, (3, 4)).float()
    return observations, actions, torch.randn(3, 4), terminated, mask


def window_target(part: Any) -> None:
    network, batch = drqn.RecurrentQNetwork(2, 3), _windows()
    observations, _, rewards, terminated, mask = batch
    vector_to_parameters(3 * weights(network), network.parameters())
    best = network(observations)[0].amax(dim=2)
    wrong = {
        "it values each step's own observation. Step t looks at observation t + 1.": best[:, :-1],
        "the network starts at the second observation, and so never sees a cue in the first. Run "
        "it on all L + 1, and then drop the first output.": network(observations[:, 1:])[0].amax(2),
    }
    answer = tensor(part(network, batch, GAMMA), (3, 4))
    wrong = {say: values * mask for say, values in wrong.items()}  # padding may hold anything
    _target(answer * mask, (rewards * mask, terminated, GAMMA), best[:, 1:] * mask, wrong)


def ddpg_target(part: Any) -> None:
    actor, critic = ddpg.make_actor(4, 2), ddpg.Critic(4, 2)
    observations, actions, rewards, following, terminated = batch = _batch(torch.randn(ROWS, 2))
    inputs = {
        "it values the action just taken. Ask the target actor.": (following, actions),
        "the actor gets the observations, not the next ones.": (following, actor(observations)),
        NOT_THE_NEXT: (observations, actor(observations)),
    }
    right = critic(following, actor(following))[:, 0]
    wrong = {say: critic(*pair)[:, 0] for say, pair in inputs.items()}
    for gamma in GAMMA, torch.rand(ROWS):
        _target(part(actor, critic, batch, gamma), (rewards, terminated, gamma), right, wrong)


def _sgd(network: nn.Module, rate: float = 0.01) -> torch.optim.Optimizer:
    return torch.optim.SGD(network.parameters(), rate)


def _along(change: Tensor, direction: Tensor) -> bool:
    return bool(torch.cosine_similarity(change, direction, dim=0, eps=1e-20) > 0.999)


def _downhill(network: nn.Module, loss: Tensor) -> Tensor:
    parameters = list(network.parameters())
    slopes = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
    return -parameters_to_vector(slopes)


def _descends(step: Callable[[], Any], losses: Losses) -> None:
    """Check that `step` moves each network down its right loss, and does the same a second time."""

    def changes() -> dict[str, Tensor]:
        """Take the step, undo it, and return what it changed."""
        before = {name: weights(network) for name, (network, *_) in losses.items()}
        step()
        found = {name: weights(network) - before[name] for name, (network, *_) in losses.items()}
        for name, (network, *_) in losses.items():
            vector_to_parameters(before[name], network.parameters())
        return found

    directions = {
        name: (_downhill(network, right), {say: _downhill(network, x) for say, x in wrong.items()})
        for name, (network, right, wrong) in losses.items()
    }
    first = changes()
    for name, (right, wrong) in directions.items():
        require(
            first[name].any(),
            f"{name} did not change. That needs backward() and step(), and a loss that depends on "
            "it, with no detach() in between.",
        )
        wrong[f"{name} moves the opposite way. An optimiser goes down its loss."] = -right
        otherwise = f"{name} moves in another direction than specified."
        judge(partial(_along, first[name]), right, wrong, otherwise)
    for name, again in changes().items():
        require((again - first[name]).norm() < 0.01 * first[name].norm(), OLD_GRADIENTS)


def _near(values: Tensor) -> Tensor:
    """Return targets within 1 of `values`, where Huber's loss and the squared error agree."""
    return values.detach() + 1.8 * (torch.rand_like(values) - 0.5)


def _squared_errors(y: Tensor, values: Tensor, wrong: Mapping[str, Tensor]) -> tuple[Tensor, dict]:
    """Return the loss that trains `values` towards `y`, and those that train the `wrong` values."""
    wrong = {BROADCAST: values[:, None], **wrong}
    return (values - y).square().mean(), {say: (q - y).square().mean() for say, q in wrong.items()}


def dqn_update(part: Any) -> None:
    network, batch = nn.Linear(4, 3), _batch()
    every_q = network(batch[0])
    q = every_q[range(ROWS), ACTIONS.long()]
    y, optimizer = _near(q), _sgd(network)
    wrong = {
        "it trains the best action's value. Train the taken action's.": every_q.amax(dim=1),
        "it trains every action's value. Pick one out, with gather.": every_q.T,
    }
    losses = {"the network": (network, *_squared_errors(y, q, wrong))}
    _descends(lambda: part(network, optimizer, batch, y), losses)


def drqn_update(part: Any) -> None:
    network, batch = drqn.RecurrentQNetwork(2, 3), _windows()
    every_q, choices, mask = network(batch[0])[0], batch[1].long()[:, :, None], batch[4]
    q, late = (each.gather(2, choices)[:, :, 0] for each in (every_q[:, :-1], every_q[:, 1:]))
    y, optimizer = _near(q), _sgd(network)
    errors, late_errors = (q - y).square(), mask * (late - y).square()
    wrong = {
        "it learns from the padding too. Multiply the losses by the mask.": errors.mean(),
        "its values are one step late. Step t acts on observation t.": late_errors.sum(),
        "it weighs each window alike, so a short one's steps count for more. Divide the whole sum "
        "by the number of real steps.": ((mask * errors).sum(dim=1) / mask.sum(dim=1)).mean(),
    }
    losses = {"the network": (network, (mask * errors).sum(), wrong)}
    _descends(lambda: part(network, optimizer, batch, y), losses)


def nec_update(part: Any) -> None:
    settings = nec.NECSettings(key_size=2, capacity=5, k=3, delta=0.1)
    network, observations = nn.Linear(4, 2), torch.randn(ROWS, 4)
    memories = [nec.DifferentiableMemory(settings) for _ in range(4)]  # no row has the last action
    for memory in memories:
        for slot in range(5):
            memory.write(bytes([slot]), torch.randn(2), torch.randn(1).item())
    keys, together = network(observations), nn.ModuleList(memories)
    every_q = torch.stack([memory(keys) for memory in memories], dim=1)
    q = every_q[range(ROWS), ACTIONS.long()]
    returns, optimizers = _near(q), [_sgd(network), _sgd(together)]
    best = "it trains the best action's value. Ask the memory of the action that was taken."
    errors = _squared_errors(returns, q, {best: every_q.amax(dim=1)})
    losses = {"the network": (network, *errors), "the memories": (together, *errors)}
    _descends(lambda: part(network, memories, optimizers, (observations, ACTIONS, returns)), losses)


def descend(part: Any) -> None:
    network, batch = nn.Linear(4, 1), torch.randn(ROWS, 4)
    optimizer, right, earlier = _sgd(network), network(batch).sum(), network(batch).square().sum()
    earlier.backward(retain_graph=True)  # as the actor's loss does to the critic
    losses = {"the network": (network, right, {OLD_GRADIENTS: right + earlier})}
    _descends(lambda: part(optimizer, network(batch).sum()), losses)


def ddpg_update(part: Any) -> None:
    actor, critic = nn.Linear(4, 2), ddpg.Critic(4, 2)
    observations, actions, *_ = batch = _batch(torch.randn(ROWS, 2))
    q, chosen = critic(observations, actions)[:, 0], critic(observations, actor(observations))[:, 0]
    # The critic learns so slowly that it does not matter whether its step comes first or last.
    y, optimizers = _near(q), [_sgd(actor), _sgd(critic, 0.001)]
    present = "the critic values the actor's new actions. The rewards are for the stored ones."
    losses: Losses = {
        "the critic": (critic, *_squared_errors(y, q, {present: chosen})),
        "the actor": (actor, -chosen.mean(), {}),
    }
    _descends(lambda: part(actor, critic, optimizers, batch, y), losses)


def soft_update(part: Any) -> None:
    target, online = ddpg.Critic(4, 2), ddpg.Critic(4, 2)
    old, new = weights(target), weights(online)
    part(target, online, 0.1)
    require(same(weights(online), new), "it changes the online network. Only the target moves.")
    mistakes = {
        "the target did not change. `old = ...` only renames: work in place, as copy_ does.": old,
        "τ and 1 − τ have swapped. The target takes only the small share τ.": new.lerp(old, 0.1),
        "it copies the whole network. Move only the fraction τ of the way.": new,
    }
    otherwise = "each weight should be τ new + (1 − τ) old."
    judge(partial(same, weights(target)), old.lerp(new, 0.1), mistakes, otherwise)


def skips_update(part: Any) -> None:
    skip_network, lengths = ddpg.Critic(4, 2, 5), torch.tensor([1, 4, 2, 3, 1, 4])
    observations, actions, *_ = batch = *_batch(torch.randn(ROWS, 2)), lengths.float()
    every = skip_network(observations, actions)
    values = every[range(ROWS), lengths - 1]
    y, optimizer = _near(values), _sgd(skip_network)
    late = "it trains the wrong output. A skip of j steps has output j − 1."
    errors = _squared_errors(y, values, {late: every[range(ROWS), lengths]})
    losses = {"the skip network": (skip_network, *errors)}
    _descends(lambda: part(skip_network, optimizer, batch, y), losses)
