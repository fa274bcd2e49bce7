"""Checks of training loops, by what each did on a scripted environment."""

import copy
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn
from torch.optim import SGD, Adam, AdamW

from rlcourse.classroom.verdicts import judge, require, same
from rlcourse.minimal.ddpg import Critic, DDPGSettings, ddpg_target, make_actor
from rlcourse.minimal.dqn import DQNSettings, dqn_target
from rlcourse.minimal.drqn import DRQNSettings, RecurrentQNetwork
from rlcourse.minimal.mfec import Memory, MFECSettings, discounted_returns
from rlcourse.minimal.nec import DifferentiableMemory, NECSettings, n_step_returns
from rlcourse.minimal.temporl import TempoRLSettings, skip_transitions
from rlcourse.workshops.checks.spying import STEPS, Call, Script, weights

GAMMA = 0.7
EXPLORING: dict[str, Any] = {"gamma": GAMMA, "epsilon_end": 0.2, "epsilon_steps": 30}
STALE = (
    "it acts on an old observation. After each step, go on from the next observation, or from "
    "the one that reset returns."
)
TIME_LIMIT = "it treats a time limit as a terminal state. Only `terminated` ends the future."
COPYING: dict[str, Any] = {"update_every": 2, "target_every": 12, "batch_size": 4, **EXPLORING}
# With so small a τ the target networks stay at their start, and every target is known.
FOLLOWING: dict[str, Any] = {"gamma": GAMMA, "learning_starts": 10, "lr": 0.003, "tau": 1e-9}
UNFINISHED = "it forgets truncated episodes. An episode is over if terminated or truncated."
ONE_MORE = "an episode of T steps has T + 1 observations, from reset's to the last step's."
LEFTOVERS = "it keeps an episode's steps into the next one. Start an empty list after each."


def _in_order(transition: Any) -> None:
    require(
        len(transition) >= 5 and np.shape(transition[3]) == np.shape(transition[0]),
        "store (observation, action, reward, next_observation, terminated), in that order.",
    )


def _takes_its_choices(env: Script) -> None:
    taken = env.transitions
    for call in env.called("choose_action"):
        with_state = isinstance(call.result, tuple | list)
        require(
            call.step >= len(taken)
            or same(call.result[0] if with_state else call.result, taken[call.step][1]),
            "the environment does not get the action that choose_action returned.",
        )


def _acts_on_what_it_sees(env: Script, network: nn.Module) -> None:
    calls, taken = env.called("choose_action"), env.transitions
    require(calls[-1].arguments[0] is network, "it should act with the online network.")
    for call in calls:
        require(call.step >= len(taken) or same(call.arguments[1], taken[call.step][0]), STALE)
    _takes_its_choices(env)


def _lowers_epsilon(env: Script) -> None:
    for call in env.called("choose_action"):
        epsilon, spent = call.arguments[-1], call.step / EXPLORING["epsilon_steps"]
        floor = EXPLORING["epsilon_end"]  # the line may aim at 0, or at this
        require(
            max(floor, 1 - spent - 0.07) - 1e-6
            < epsilon
            < max(floor, 1.07 - (1 - floor) * spent) + 1e-6,
            f"after {call.step} steps, ε is {epsilon:.2f}. With epsilon_steps = 30 it should be "
            f"about {max(floor, 1 - spent):.2f}: on a straight line from 1, down to epsilon_end.",
        )


def _stores(env: Script, stored: list[tuple]) -> None:
    require(all(len(each) == 5 for each in stored), "a transition should have five items.")
    for got, true in zip(stored, env.transitions, strict=False):
        require(not same(got[0], true[3]), "it replaces `observation` too early. Store it first.")
        require(same(got[0], true[0]), STALE)
        require(same(got[1:3], true[1:3]), "store (observation, action, reward, next, terminated).")
        require(
            same(got[3], true[3]),
            "an episode's last transition should lead to its last observation. Store before reset.",
        )
        require(true[4] or not got[4], TIME_LIMIT)
        require(same(got[4], true[4]), "a terminal step should be stored with terminated true.")
    require(len(stored) == len(env.transitions), "it should store each step exactly once.")


def _updates_on_time(env: Script, name: str, start: int, every: int, place: int) -> list[Call]:
    """Check and return the calls of `name`, which gets its optimisers as the argument `place`."""
    calls = env.called(name)
    require(calls[0].step >= start - 1, f"it calls {name} too early, before learning should start.")
    require(
        abs(len(calls) - (STEPS - start) / every) <= 3,
        f"it should call {name} every {every} steps from step {start} on, but did {len(calls)} "
        f"times in {STEPS} steps.",
    )
    first, last = (np.ravel(calls[end].arguments[place]).tolist() for end in (0, -1))
    require(
        first == last,
        "it makes a new optimiser for each update, which throws away Adam's running averages.",
    )
    require(len(env.calls["sample"]) >= len(calls), "each update needs a new batch.")
    return calls


def _trains(optimizer: Any, network: nn.Module, what: str, rate: float | None) -> None:
    trained = {each for group in optimizer.param_groups for each in group["params"]}
    require(
        trained == {*network.parameters()}, f"{what} should hold that network's parameters only."
    )
    require(isinstance(optimizer, Adam | AdamW), f"{what} should be Adam, which the settings suit.")
    require(rate in (None, optimizer.param_groups[0]["lr"]), f"{what} needs the rate settings.lr.")


def _copies_now_and_then(targets: list[Call], place: int, network: nn.Module, start: Any) -> None:
    """Check the target network, which is the argument `place` in the calls of a target rule."""
    require(
        {*targets[0].arguments[place].parameters()}.isdisjoint(network.parameters()),
        "the target network shares the online network's weights. Make it with copy.deepcopy.",
    )
    versions = [call.weights[place] for call in targets]
    copies = sum(not torch.equal(a, b) for a, b in pairwise(versions))
    require(same(versions[0], start), "the target network should start as a copy of the network.")
    require(copies, "the target network never changes. Load the online network's weights into it.")
    require(3 <= copies <= 6, "the target network should be copied every target_every steps.")


def dqn(part: Any) -> None:
    env, network = Script(Discrete(2), _in_order), nn.Linear(2, 2)
    start, settings = weights(network), DQNSettings(STEPS, learning_starts=10, **COPYING)
    with env.watching(part, "ReplayBuffer", "choose_action", "update"):
        part(env, network, env.spy("target_rule", dqn_target), settings)
    _stores(env, env.added())
    _acts_on_what_it_sees(env, network)
    _lowers_epsilon(env)
    updates, targets = _updates_on_time(env, "update", 10, 2, 1), env.called("target_rule")
    _trains(updates[0].arguments[1], network, "the network's optimiser", None)
    require(targets[0].arguments[0] is network, "target_rule takes the online network first.")
    require(targets[0].arguments[3] == GAMMA, "target_rule should get settings.gamma.")
    require(
        same(updates[-1].arguments[2], targets[-1].arguments[2]),
        "the targets are for another batch than the update's. Sample once, for both.",
    )
    _copies_now_and_then(targets, 1, network, start)
    require(
        all(abs(c.rates[0] / settings.lr - (1 - c.step / STEPS)) < 0.2 for c in updates),
        "the learning rate should fall in a straight line, to 0 at the last step. Work it out "
        "from settings.lr each time, and not from its last value.",
    )


def drqn(part: Any) -> None:
    given: list[Any] = []

    def whole_episode(observations: list, actions: list, *rest: list) -> None:
        require(len(observations) > len(actions), ONE_MORE)
        require(
            not any(new is old for new in (observations, actions, *rest) for old in given),
            "it uses the same lists for every episode, though the buffer may have kept them. "
            "Start new lists, and do not clear the old ones.",
        )
        given.extend([observations, actions, *rest])

    env, network = Script(Discrete(2), whole_episode), RecurrentQNetwork(2, 2)
    start, settings = weights(network), DRQNSettings(STEPS, **COPYING)
    with env.watching(part, "EpisodeBuffer", "choose_action", "window_target", "update"):
        part(env, network, settings)
    calls, added = env.called("choose_action"), env.called("add")
    _acts_on_what_it_sees(env, network)
    for before, call in pairwise(calls):
        if call.arguments[1][1] == 0:
            require(
                call.arguments[2] is None,
                "it carries the LSTM's state into the next episode. Set it to None at a reset.",
            )
        else:
            require(
                call.arguments[2] is not None and same(call.arguments[2], before.result[1]),
                "it drops the LSTM's state. Hand each step's new state to the next step.",
            )
    require(len(added) > 9, UNFINISHED)
    for call, episode in zip(added, env.episodes, strict=False):
        observations, actions, rewards, following, terminated = zip(*episode, strict=True)
        require(len(call.arguments[1]) <= len(episode), LEFTOVERS)
        require(same(call.arguments[0], (*observations, following[-1])), ONE_MORE)
        require(same(call.arguments[1:3], (actions, rewards)), "store each action and reward.")
        require(same(call.arguments[3], terminated), TIME_LIMIT)
    _lowers_epsilon(env)
    optimizer = _updates_on_time(env, "update", 3, 2, 1)[0].arguments[1]
    _trains(optimizer, network, "the network's optimiser", settings.lr)
    require(
        env.calls["sample"][0].arguments == [settings.batch_size, settings.window],
        "it should call sample(settings.batch_size, settings.window), in that order.",
    )
    require(env.called("window_target")[0].arguments[2] == GAMMA, "use settings.gamma.")
    _copies_now_and_then(env.called("window_target"), 0, network, start)


def _writes(env: Script, right: list[tuple], wrong: dict[str, list[tuple]], advice: str) -> None:
    """Check the writes to the memories. Each is (action, key, value), and their order is free."""
    calls = [(action, call) for action in (0, 1) for call in env.calls[f"write {action}"]]
    require(calls, "it never writes to a memory.")
    got = [(action, *call.arguments[-2:]) for action, call in calls]
    require(len(got) <= len(right) + 4, LEFTOVERS)
    require(len(got) >= len(right) - 4, UNFINISHED)

    def agrees(writes: list[tuple], items: slice = slice(None)) -> bool:
        return all(any(same(w[items], g[items]) for g in got) for w in writes[:14])

    require(
        agrees(right, slice(1, 2)),
        "it writes under the wrong keys. A return belongs to the key at which the agent chose.",
    )
    require(agrees(right, slice(2)), "write each step only to the memory of the action taken.")
    judge(agrees, right, wrong, f"it writes the wrong returns. {advice}")


def mfec(part: Any) -> None:
    env, settings = Script(Discrete(2)), MFECSettings(STEPS, key_size=2, k=2, **EXPLORING)
    memories: list[Any] = [Memory(settings), Memory(settings)]
    for action, memory in enumerate(memories):
        memory.write = env.spy(f"write {action}", memory.write)
    with env.watching(part, "choose_action"):
        part(env, env.spy("project", lambda observation: -observation), memories, settings)
    calls = env.called("choose_action")
    _takes_its_choices(env)
    seen = [call.arguments[0] for call in env.called("project")]
    require(all(any(same(s, step[0]) for s in seen) for step in env.transitions[:8]), STALE)
    steps, by_episode = env.transitions, ([step[2] for step in each] for each in env.episodes)
    returns = [total for rewards in by_episode for total in discounted_returns(rewards, GAMMA)]
    right = [(step[1], -step[0], total) for step, total in zip(steps, returns, strict=True)]
    rewards = [(action, -observation, reward) for observation, action, reward, *_ in steps]
    wrong = {"it writes rewards. Write returns, once the episode is over.": rewards}
    _writes(env, right, wrong, "Use settings.gamma.")
    require(np.all(calls[-1].arguments[0]), "choose_action should get each memory's value.")
    _lowers_epsilon(env)


def nec(part: Any) -> None:
    env, network = Script(Discrete(2)), nn.Linear(2, 2)
    # Nothing learns, and no write is ever a neighbour of a query, so every value is known.
    frozen: dict[str, Any] = {"lr": 1e-12, "memory_lr": 2e-12, "update_every": 2}
    settings = NECSettings(STEPS, n=2, key_size=2, **frozen, **EXPLORING)
    memories: list[Any] = [DifferentiableMemory(settings), DifferentiableMemory(settings)]
    for action, memory in enumerate(memories):
        for slot in range(3):
            memory.write(bytes([slot]), torch.randn(2), 5.0 + 4 * action + slot)
        memory.write = env.spy(f"write {action}", lambda state, key, value: None)
    with env.watching(part, "ReplayBuffer", "choose_action", "update"):
        part(env, network, memories, settings)

    def writes(after_truncation: int, after_termination: int) -> list[tuple]:
        found: list[tuple] = []
        for episode in filter(None, env.episodes):
            observations, actions, rewards, following, terminated = zip(*episode, strict=True)
            keys = network(torch.tensor(np.array([*observations, following[-1]]))).detach()
            values = torch.maximum(*(memory(keys) for memory in memories)).tolist()
            values[-1] *= after_termination if terminated[-1] else after_truncation
            returns = n_step_returns(list(rewards), values, GAMMA, 2)
            found += zip(actions, keys, returns, strict=False)
        return found

    _takes_its_choices(env)
    past_the_end = "it bootstraps past a terminal state. The last value is 0 there."
    wrong, right = {TIME_LIMIT: writes(0, 0), past_the_end: writes(1, 1)}, writes(1, 0)
    advice = "Check γ, n, and the values: the highest Q of each of an episode's T + 1 observations."
    _writes(env, right, wrong, advice)
    states = {step[0].tobytes() for step in env.transitions}
    require(
        all(call.arguments[0] in states for call in env.calls["write 0"]),
        "a write's state should be observation.tobytes().",
    )
    stored = env.added()
    for step, (action, _, total) in zip(env.transitions[:14], right, strict=False):
        require(
            any(same(row, (step[0], action, total)) for row in stored),
            "the buffer should get (observation, action, return) for each step. It needs the "
            "observation, not the key, or the network could get no gradient.",
        )
    _lowers_epsilon(env)
    optimizers = _updates_on_time(env, "update", 3, 2, 2)[0].arguments[2]
    owners = {p: each for each in optimizers for g in each.param_groups for p in g["params"]}
    require(network.weight in owners, "no optimiser holds the network's parameters.")
    _trains(owners[network.weight], network, "the network's optimiser", settings.lr)
    for parameter in nn.ModuleList(memories).parameters():
        require(parameter in owners, "an optimiser should hold the parameters of every memory.")
        require(
            isinstance(owners[parameter], SGD)
            and owners[parameter].defaults["lr"] == settings.memory_lr,
            "the memories need SGD, with the rate settings.memory_lr.",
        )


def _learns_as_ddpg(env: Script, online: list[nn.Module], start: list[nn.Module]) -> None:
    """Check DDPG's part of a loop. `start` has copies of `online`, the actor and the critic."""
    _acts_on_what_it_sees(env, online[0])
    require(
        all(call.arguments[2] == 1 for call in env.calls["choose_action"] if call.step < 9),
        "before learning starts, it should act with a noise of 1.0.",
    )
    require(
        env.calls["choose_action"][-1].arguments[2] == DDPGSettings.noise,
        "once learning has started, it should act with settings.noise.",
    )
    *_, optimizers, batch, y = _updates_on_time(env, "update", 10, 1, 2)[-1].arguments
    require(len(optimizers) == 2, "update takes two optimisers: the actor's, and the critic's.")
    for optimizer, network, name in zip(optimizers, online, ("first", "second"), strict=True):
        what = f"update takes the actor first, so the {name} optimiser"
        _trains(optimizer, network, what, FOLLOWING["lr"])
    require(
        same(y, ddpg_target(start[0], start[1], batch, GAMMA)),
        "y should come from the two target networks, made with copy.deepcopy, for the update's "
        "own batch, with settings.gamma.",
    )
    moves = [call.arguments for call in env.called("soft_update")]
    require(
        not any(target in online for target, *_ in moves),
        "soft_update takes the target network first, and then the online one.",
    )
    for network, name in zip(online, ("actor", "critic"), strict=True):
        require(
            sum(each is network for _, each, _ in moves) >= len(env.calls["update"]),
            f"the target {name} should follow the {name} after every update.",
        )


def ddpg(part: Any) -> None:
    env, online = Script(Box(-1, 1, (1,)), _in_order), [make_actor(2, 1), Critic(2, 1)]
    start = copy.deepcopy(online)
    with env.watching(part, "ReplayBuffer", "choose_action", "update", "soft_update"):
        part(env, *online, DDPGSettings(STEPS, **FOLLOWING))
    _stores(env, env.added())
    _learns_as_ddpg(env, online, start)


def _repeats(env: Script) -> list[tuple]:
    """Check that the loop repeats its actions, and return the skips that it should have stored."""
    decisions, skips, taken = {c.step: c for c in env.called("choose_skip")}, [], 0
    for episode in env.episodes:
        repetition: list[tuple] = []
        for transition in episode:
            if not repetition:
                require(
                    taken in decisions,
                    "it should decide afresh when a skip is used up, and when an episode ends.",
                )
                _, _, action, _ = decisions[taken].arguments
                planned = decisions[taken].result
            else:
                require(taken not in decisions, "it decides again before the skip is used up.")
            require(
                same(transition[1], action),
                "through a skip, it should repeat the very action that choose_skip was shown.",
            )
            repetition.append(transition)
            skips += skip_transitions(repetition, planned, GAMMA)
            repetition, taken = repetition if len(repetition) < planned else [], taken + 1
    return skips


def temporl(part: Any) -> None:
    env, online = Script(Box(-1, 1, (1,)), _in_order), [make_actor(2, 1), Critic(2, 1)]
    start, skip_network = copy.deepcopy(online), Critic(2, 1, 5)
    shared = "ReplayBuffer", "choose_action", "update", "soft_update"
    with env.watching(part, *shared, "choose_skip", "update_skips"):
        settings = TempoRLSettings(STEPS, skip_epsilon=1.0, noise=DDPGSettings.noise, **FOLLOWING)
        part(env, *online, skip_network, settings)
    right, added = _repeats(env), env.added()
    steps, skips = ([row for row in added if len(row) == size] for size in (5, 6))
    require(
        len(steps) == len(env.transitions),
        "DDPG's buffer should get every single step, also those in the middle of a skip.",
    )
    _stores(env, steps)
    require(sum(skip[4] for skip in skips) <= sum(skip[4] for skip in right), TIME_LIMIT)
    require(
        env.calls["choose_skip"][-1].arguments[3] == 1, "choose_skip needs settings.skip_epsilon."
    )
    require(
        len(skips) == len(right) and all(any(same(s, r) for s in skips) for r in right[:20]),
        "after every step, store all that skip_transitions gives for the repetition so far and "
        "the length that choose_skip returned.",
    )
    _learns_as_ddpg(env, online, start)
    for call in _updates_on_time(env, "update_skips", 10, 1, 1)[-8:]:
        _, optimizer, batch, y = call.arguments
        once, true = (ddpg_target(start[0], start[1], batch[:5], GAMMA**j) for j in (1, batch[5]))
        wrong = {"a skip of j steps is discounted once. It needs γ^j.": once}
        otherwise = "a skip's y should come from DDPG's target networks, with γ^j."
        judge(partial(same, y), true, wrong, otherwise)
    _trains(optimizer, skip_network, "the skip network's optimiser", settings.lr)
