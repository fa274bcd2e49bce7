import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import Counter, checkpoint, quick, same

import rlcourse as rl
from rlcourse import rules
from rlcourse.agents import Clock, Step
from rlcourse.agents.optimizers import RMSpropInside

BOTH = ["mfec-mspacman", "nec-cartpole"]
HERE, THERE = np.float32([1, 0, 0]), np.float32([0, 1, 0])


def blank(preset, **config):
    return quick(preset, 1, config, env=Counter).agent


def live(agent, observations, rewards, truncated=False):
    """One episode in which the action is always 0."""
    for t, reward in enumerate(rewards):
        last = t == len(rewards) - 1
        decision = agent.act(observations[t], None, agent.rng)._replace(action=0)
        ends = last and not truncated, last and truncated
        agent.observe(Step(observations[t], decision, reward, observations[t + 1], *ends, not t, 1))


def test_rules_on_worked_numbers():
    distances, values = np.array([0.0, 1, 3]), np.array([10.0, 20, 60])
    assert rules.episodic_q(distances, values, "mean", 1) == 30
    assert rules.episodic_q(distances, values, "mean_idw", 1) == (10 + 10 + 15) / 1.75
    rewards, values = np.array([1.0, 2, 3]), np.array([99.0, 99, 40, 8])
    assert rules.episode_returns(rewards, values, 0.5, 2).tolist() == [2 + 10, 3.5 + 2, 3 + 4]
    assert rules.episode_returns(rewards, values, 1, 9).tolist() == [14, 13, 11]


@pytest.mark.parametrize("preset", BOTH)
def test_only_occupied_slots_count_and_a_blank_agent_tries_everything(preset):
    agent = blank(preset, kernel="mean")
    assert {agent.act(HERE, None, agent.rng, False).action for _ in range(30)} == {0, 1}
    live(agent, [HERE, THERE], [5])
    assert agent.q_values(THERE).tolist() == [5, 0]
    assert agent.lookup(THERE, 1).values.size == 0


def test_mfec_keeps_the_best_return_and_trusts_a_state_that_it_knows():
    agent = blank("mfec-mspacman", gamma=1)
    for observation, reward in ((HERE, 3), (HERE, 9), (HERE, 4), (THERE, 1)):
        live(agent, [observation, observation], [reward])
    assert agent.q_values([HERE, THERE, HERE + THERE])[:, 0].tolist() == [9, 1, 5]
    known, new = agent.lookup(HERE, 0), agent.lookup(HERE + THERE, 0)
    assert (known.matched, known.weights.tolist(), known.q) == (True, [1, 0], 9)
    assert (new.matched, new.weights.tolist(), new.q) == (False, [0.5, 0.5], 5)


def test_nec_moves_a_repeated_state_by_alpha_in_time_order():
    agent = blank("nec-cartpole", gamma=0, write_rate=0.1)
    live(agent, [HERE, HERE, HERE], [0, 10])
    assert agent.memory[0]["values"] == pytest.approx([1])
    assert agent.replay.batch(np.arange(2)).reward.tolist() == [0, 10]


@pytest.mark.parametrize("truncated", [False, True])
@pytest.mark.parametrize("preset", BOTH)
def test_only_nec_bootstraps_and_only_at_a_time_limit(preset, truncated):
    agent = blank(preset, gamma=0.5)
    live(agent, [HERE, HERE], [8])
    live(agent, [THERE, HERE], [1], truncated)
    assert agent.memory[0]["values"] == pytest.approx([8, 1 + 4 * (truncated and "nec" in preset)])


def test_mfec_stores_no_return_that_an_episode_could_not_pay():
    agent = quick("mfec-mspacman", 300, env="ProbeTimeLimit").agent  # three steps of 0.5
    assert agent.q_values(0).tolist() == [1.5, 1.5]


@pytest.mark.parametrize("max_grad_norm", [0, 1])
def test_nec_with_a_frozen_network_still_learns_its_values(max_grad_norm):
    config = {"freeze_network": True, "key_gradients": False, "max_grad_norm": max_grad_norm}
    config |= {"random_steps": 99}
    first, last, untrained = (
        quick("nec-cartpole", steps, config | {"value_gradients": learns}).agent
        for steps, learns in ((1, True), (90, True), (90, False))
    )
    assert same(first.network.state_dict(), last.network.state_dict())
    assert same(last.memory[0]["keys"], untrained.memory[0]["keys"])
    assert not same(last.memory[0]["values"], untrained.memory[0]["values"])


@pytest.mark.parametrize("kernel", ["mean", "mean_idw"])
@pytest.mark.parametrize("preset", BOTH)
def test_a_lookup_adds_up_to_the_q_value_and_shows_the_right_frames(preset, kernel):
    images = spaces.Box(0, 255, (6, 6), np.uint8)
    config = {"kernel": kernel, "keep_frames": True, "history": 1, "k": 3, "lr": 1e-30}
    config = {key: config[key] for key in config if key != "lr" or "nec" in preset}
    config |= {"key_gradients": False} if "nec" in preset else {}
    run = quick(preset, config=config, env=lambda: Counter(observations=images))
    agent, observation = run.agent, run.play().observations[3]
    found = agent.lookup(observation, 1)
    assert found.q == pytest.approx(agent.q_values(observation)[1])
    assert found.weights.sum() == pytest.approx(1)
    assert found.distances.tolist() == sorted(found.distances)
    again = ((agent.key(found.frames[:, None]) - agent.key(observation)) ** 2).sum(axis=1)
    assert found.distances == pytest.approx(again, rel=1e-3)
    assert len(agent.lookup(observation, 1, k=5).values) == 5
    with pytest.raises(rl.UsageError, match="from 0 to 1"):
        agent.lookup(observation, 2)


def test_a_random_projection_keeps_distances():
    agent = blank("mfec-mspacman", key_size=2000)
    assert ((agent.key(HERE) - agent.key(THERE)) ** 2).sum() == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("optimizer", ["sgd", "rmsprop_inside"])
def test_necs_gradients_match_dense_autograd_when_queries_share_neighbours(optimizer):
    config = {"k": 3, "memory_lr": 0.01, "memory_optimizer": optimizer, "optimizer_eps": 0.01}
    agent = quick("nec-cartpole", 120, config | {"learning_starts": 999}).agent
    batch, network = agent.replay.batch(np.array([2, 2, 3, 4, 5, 6])), copy.deepcopy(agent.network)
    dense = [
        [torch.tensor(each[column], requires_grad=True) for column in ("keys", "values")]
        for each in agent.memory
    ]
    loss, used = 0, [[], []]
    for observation, action, target in zip(*batch[:3], strict=True):
        keys, values = dense[action]
        distances, slots = (
            (keys - network(observation[None])).square().sum(1).topk(3, largest=False)
        )
        used[action] += slots.tolist()
        weights = 1 / (distances + agent.config.kernel_delta)
        loss += ((weights @ values[slots]) / weights.sum() - target) ** 2 / 6
    loss.backward()

    agent.learn(batch, Clock(1))
    for ours, theirs in zip(agent.network.parameters(), network.parameters(), strict=True):
        assert torch.allclose(ours.grad, theirs.grad, rtol=1e-2, atol=1e-2)
        assert theirs.grad.any()
    assert max(max(map(slots.count, slots), default=0) for slots in used) > 1
    assert max(keys.grad.abs().max() for keys, _ in dense if keys.grad is not None) > 0.1
    for dictionary, columns, slots in zip(agent.memory, dense, used, strict=True):
        for name, before in zip(("keys", "values"), columns, strict=True):
            grad = before.grad if before.grad is not None else 0 * before
            step = grad if optimizer == "sgd" else grad / (0.05 * grad**2 + 0.01).sqrt()
            moved = torch.tensor(dictionary[name]) - before
            assert torch.allclose(moved, -0.01 * step, rtol=1e-2, atol=1e-4)
            assert not np.delete(moved.detach().numpy(), slots, axis=0).any()


@pytest.mark.parametrize("column", ["keys", "values"])
def test_a_gradient_switch_leaves_its_column_alone(column):
    agent = quick("nec-cartpole", config={f"{column[:-1]}_gradients": False}).agent
    before = copy.deepcopy(agent.memory)
    batch = agent.replay.batch(np.array([1]))
    agent.learn(batch, Clock(1))
    taken = int(batch.action)
    for name in ("keys", "values", "last_used"):
        assert same(agent.memory[taken][name], before[taken][name]) == (name == column)
        assert same(agent.memory[1 - taken][name], before[1 - taken][name])


def test_rmsprop_with_eps_inside_the_root():
    settings = {"lr": 0.1, "rmsprop_decay": 0.75, "optimizer_eps": 3}
    weight = torch.nn.Parameter(torch.zeros(1))
    weight.grad = torch.tensor([2.0])
    RMSpropInside([weight], rl.agents.NEC.Config(**settings)).step()
    assert weight.item() == pytest.approx(-0.1 * 2 / (0.25 * 4 + 3) ** 0.5)


def test_nec_waits_for_an_episode_to_learn_from():
    config = {"learning_starts": 0, "update_every": 1}
    assert quick("nec-cartpole", 12, config, env=Counter).agent.updates == 3


@pytest.mark.parametrize("preset", BOTH)
def test_evaluation_and_lookups_leave_the_memory_alone(preset):
    small = {"memory_size": 12, "k": 2}
    watched = small | {"eval_every": 7, "eval_episodes": 1, "heldout_states": 3, "eval_starts": 9}
    runs = [quick(preset, config=config, env="CartPole-v1") for config in (small, watched)]
    assert same(*map(checkpoint, runs))
    assert runs[1].evaluations["step"][0] == 14
    assert runs[1].evaluations["heldout_q"][-1] > 0
    loaded, state = rl.load(runs[1].folder, device="cpu").agent, np.zeros(4)
    assert same(loaded.q_values(state), runs[1].agent.q_values(state))
    assert loaded.q_values(state).all()


def test_a_memory_larger_than_the_machine_is_refused():
    with pytest.raises(rl.UsageError, match="Lower memory_size"):
        quick("mfec-mspacman", config={"memory_size": 10**11}, env="CartPole-v1")


def test_a_small_run_never_imports_an_index_library():
    code = "import sys, rlcourse as rl; rl.train('mfec-mspacman', env='CartPole', steps=99)\n"
    code += "assert not {'numba', 'pynndescent', 'faiss'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
