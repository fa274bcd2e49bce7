"""The one-page agents and the package's: with the same weights and data, each checks the other."""

import copy
import inspect
import json
import random
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

from rlcourse import agents, minimal
from rlcourse.agents.base import Clock, Decision, Step
from rlcourse.minimal import ddpg, dqn, drqn, mfec, nec, temporl
from rlcourse.workshops.live import SHIPPED

pytest_plugins = ["pretend_cuda"]
pytestmark = pytest.mark.filterwarnings("error:RNN module weights")  # only a real GPU gives it

ROOT = Path(__file__).parents[2]
PAGES = dqn, drqn, mfec, nec, ddpg, temporl
STATES = gym.spaces.Box(-np.inf, np.inf, (3,))
TWO, PUSH = gym.spaces.Discrete(2), gym.spaces.Box(-1, 1, (1,))
GAMMA, LR = 0.9, 0.05
# Plain SGD, since Adam would hide a loss of the wrong size.
SGD = {"optimizer": "sgd", "lr": LR, "gamma": GAMMA}
by_name = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.__name__.split(".")[-1])


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(0)
    torch.manual_seed(0)


def package(kind, actions, **settings):
    return kind(
        kind.Config(**settings), STATES, actions, np.random.default_rng(0), torch.device("cpu")
    )


def twin(own, theirs):
    with torch.no_grad():
        for mine, other in zip(own.parameters(), theirs.parameters(), strict=True):
            mine.copy_(other)
    return own


def jolted(network):
    for parameter in network.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return network


def sgd(*networks, lr=LR):
    return torch.optim.SGD(nn.ModuleList(networks).parameters(), lr)


def assert_equal_updates(*triples):
    """Each is our network, the package's, and a copy from before the updates."""
    for own, theirs, start in triples:
        own, theirs, start = (
            nn.utils.parameters_to_vector(n.parameters()) for n in (own, theirs, start)
        )
        assert (own - start).abs().max() > 1e-3
        torch.testing.assert_close(own, theirs, atol=2e-5, rtol=1e-4)


def episode(length, terminates, action=lambda: random.randrange(2)):
    seen, ends = torch.randn(length + 1, 3).numpy(), [False] * (length - 1) + [terminates]
    return [(seen[t], action(), random.random(), seen[t + 1], ends[t]) for t in range(length)]


def show(agent, steps, decide=lambda observation, action: Decision(action), planned=1):
    for t, (observation, action, reward, following, terminated) in enumerate(steps):
        truncated, decision = t == len(steps) - 1 and not terminated, decide(observation, action)
        place = t == 0, t % planned + 1
        agent.observe(Step(observation, decision, reward, following, terminated, truncated, *place))


def as_batch(rows):
    return tuple(
        torch.tensor(np.array(each), dtype=torch.float32) for each in zip(*rows, strict=True)
    )


def learn_from_everything(agent):
    agent.replay.draw = lambda *_: agent.replay.usable_slots()


@pytest.mark.parametrize(("double", "dueling"), [(False, False), (True, False), (True, True)])
def test_dqn_updates_as_the_package_does(double, dueling):
    options = {"double": double, "dueling": dueling, "hidden": (128, 128), "loss": "squared"}
    agent, steps = package(agents.DQN, TWO, **options, **SGD), [episode(5, True), episode(4, False)]
    network = twin((dqn.DuelingNetwork if dueling else dqn.QNetwork)(3, 2), agent.network)
    start = copy.deepcopy(network)
    target_network = twin(copy.deepcopy(network), jolted(agent.target_network))
    for each in steps:
        show(agent, each)
    learn_from_everything(agent)
    batch, rule = as_batch(steps[0] + steps[1]), dqn.double_target if double else dqn.dqn_target
    for _ in range(3):
        agent.learn(agent.sample(), Clock())
        dqn.update(network, sgd(network), batch, rule(network, target_network, batch, GAMMA))
    assert_equal_updates((network, agent.network, start))


def test_drqn_updates_as_the_package_does():
    options = {"double": False, "lstm_size": 64, "start_state": "zero", "loss": "squared"}
    agent, buffer = package(agents.DRQN, TWO, batch_size=3, **options, **SGD), drqn.EpisodeBuffer(9)
    start = copy.deepcopy(network := twin(drqn.RecurrentQNetwork(3, 2), agent.network))
    target_network = twin(copy.deepcopy(network), jolted(agent.target_network))
    for steps in episode(5, True), episode(2, False), episode(3, True):
        show(agent, steps)
        observations, actions, rewards, following, terminated = zip(*steps, strict=True)
        buffer.add([*observations, following[-1]], actions, rewards, terminated)
    batch = buffer.sample(60, 10)
    lengths = batch[-1].sum(dim=1).tolist()
    batch = tuple(column[[lengths.index(n) for n in (5, 2, 3)]] for column in batch)
    for _ in range(3):
        agent.learn(agent.sample(), Clock())
        drqn.update(network, sgd(network), batch, drqn.window_target(target_network, batch, GAMMA))
    assert_equal_updates((network, agent.network, start))


def test_mfec_remembers_as_the_package_does():
    agent = package(agents.MFEC, TWO, key_size=4, k=3, gamma=GAMMA, memory_size=50)
    settings = mfec.MFECSettings(key_size=4, k=3, capacity=50)
    memories, project = [mfec.Memory(settings) for _ in "ab"], mfec.RandomProjection(3, 4, 0)
    project.matrix, first = agent.projection.numpy(), episode(8, True)
    again = [(seen, action, random.random(), *rest) for seen, action, _, *rest in first]
    for steps in first, episode(9, False), again:
        show(agent, steps, lambda seen, a: agent.act(seen, None, agent.rng)._replace(action=a))
        returns = mfec.discounted_returns([step[2] for step in steps], GAMMA)
        for (observation, action, *_), total in zip(steps, returns, strict=True):
            memories[action].write(project(observation), total)
    assert [memory.size for memory in memories] == [len(each) for each in agent.memory]
    for observation, *_ in first + episode(8, True):
        q = [memory.read(project(observation)) for memory in memories]
        np.testing.assert_allclose(q, agent.q_values(observation), rtol=1e-5)


def test_nec_remembers_and_updates_as_the_package_does():
    shared = {"key_size": 4, "k": 3, "write_rate": 0.3, "memory_lr": 0.2}
    options = {"hidden": (64,), "n_step": 2, "kernel_delta": 0.1, "memory_size": 50}
    agent = package(agents.NEC, TWO, **shared, **options, **SGD)
    settings, rows = nec.NECSettings(capacity=50, delta=0.1, **shared), []
    memories = [nec.DifferentiableMemory(settings) for _ in "ab"]
    start = copy.deepcopy(network := twin(nec.make_key_network(3, 4), agent.network))
    for steps in (first := episode(8, True)), episode(9, False), first:
        show(agent, steps, lambda seen, a: agent.act(seen, None, agent.rng)._replace(action=a))
        observations, actions, rewards, following, terminated = zip(*steps, strict=True)
        seen = [nec.look_up(network, memories, each) for each in (*observations, following[-1])]
        values = [q.max() for _, q in seen]
        values[-1] *= not terminated[-1]
        for t, total in enumerate(nec.n_step_returns(rewards, values, GAMMA, 2)):
            memories[actions[t]].write(observations[t].tobytes(), seen[t][0], total)
            rows.append((observations[t], actions[t], total))
    learn_from_everything(agent)
    for _ in range(3):
        agent.learn(agent.replay.sample(0, None), Clock())
        nec.update(network, memories, [sgd(network), sgd(*memories, lr=0.2)], as_batch(rows))
    assert_equal_updates((network, agent.network, start))
    for own, theirs in zip(memories, agent.memory, strict=True):
        for column in "keys", "values":
            stored = getattr(own, column)[: len(own.states)].detach()
            np.testing.assert_allclose(stored, theirs[column], atol=1e-5)


@pytest.mark.parametrize("page", [ddpg, temporl], ids=["ddpg", "temporl"])
def test_ddpg_and_temporl_update_as_the_package_does(page):
    skips, rows, skip_rows = {"max_skip": 4} if page is temporl else {}, [], []
    kind = agents.TempoRLDDPG if skips else agents.DDPG
    agent = package(kind, PUSH, hidden=(64, 64), actor_lr=LR, tau=0.1, **skips, **SGD)
    own = [page.make_actor(3, 1), page.Critic(3, 1), page.make_actor(3, 1), page.Critic(3, 1)]
    theirs = [agent.actor, agent.critic, jolted(agent.target_actor), jolted(agent.target_critic)]
    if skips:
        own, theirs = [*own, page.Critic(3, 1, 4)], [*theirs, agent.skip_network]
        agent.skip_replay.sample = lambda *_, sample=agent.skip_replay.sample: sample(0, EveryRow())
    start = copy.deepcopy([*map(twin, own, theirs)])
    for length, terminates, push in (4, True, 0.5), (2, True, -0.7), (3, False, 0.1):
        rows += (steps := episode(length, terminates, lambda push=push: np.float32([push])))
        show(agent, steps, lambda _, action: Decision(action, hold=4), planned=4)
        for t in range(length):
            skip_rows += temporl.skip_transitions(steps[: t + 1], 4, GAMMA)
    learn_from_everything(agent)
    (actor, critic, *targets), batch, skip_batch = own[:4], as_batch(rows), as_batch(skip_rows)
    for _ in range(3):
        agent.learn(Clock())
        y = page.ddpg_target(*targets, batch, GAMMA)
        page.update(actor, critic, [sgd(actor), sgd(critic)], batch, y)
        for target, online in zip(targets, own, strict=False):
            page.soft_update(target, online, 0.1)
        if skips:
            y = page.ddpg_target(*targets, skip_batch[:5], GAMMA ** skip_batch[5])
            page.update_skips(own[4], sgd(own[4]), skip_batch, y)
    assert_equal_updates(*zip(own, theirs, start, strict=True))


class EveryRow:
    def integers(self, count, size):
        return np.arange(count)


@by_name
def test_a_copy_runs_anywhere_and_prints_its_score_last(page, tmp_path):
    source = inspect.getsource(page).replace("Settings()", "Settings(steps=1_100)")
    (tmp_path / "my agent.py").write_text(source, encoding="utf-8")
    printed = subprocess.check_output([sys.executable, "my agent.py", "--seed", "3"], text=True)
    first, *_, last = printed.splitlines()
    assert first.startswith("step ") and np.isfinite(float(last.removeprefix("final score: ")))


@pytest.mark.parametrize("page", [dqn, drqn, nec, ddpg, temporl], ids=lambda page: page.__name__)
def test_a_page_trains_on_the_device_that_it_is_given(page, gpu, monkeypatch, capsys):
    budget = "60" if page in (drqn, nec) else "200, learning_starts=198"
    source = inspect.getsource(page).replace("Settings()", f"Settings({budget})")
    monkeypatch.setattr(sys, "argv", ["page.py", "--device", gpu])
    exec(source.replace("range(episodes)", "range(1)"), names := {"__name__": "__main__"})
    networks = [part for part in names.values() if isinstance(part, nn.Module)]
    weights = [*nn.ModuleList(networks + names.get("memories", [])).parameters()]
    assert {each.grad.device.type for each in weights} == {gpu}
    assert "final score" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("first", "second"), [(mfec, nec), (ddpg, temporl), (dqn, nec), (dqn, ddpg)]
)
def test_a_part_that_two_pages_share_is_the_same_in_both(first, second):
    shared = (
        {"ReplayBuffer"}
        if first is dqn
        else {
            name
            for name, part in vars(first).items()
            if getattr(part, "__module__", "") == first.__name__ and hasattr(second, name)
        }
    )
    assert shared
    for name in shared:
        assert inspect.getsource(getattr(first, name)) == inspect.getsource(getattr(second, name))


LEARNED = {"dqn": 195, "double-dueling": 195, "mfec": 195, "nec": 195, "drqn": 0.9}


def test_the_shipped_runs_have_the_pages_settings_and_learn_on_four_seeds_of_five():
    tool = runpy.run_path(str(ROOT / "tools/build_minimal.py"))
    assert {name for name, *_ in tool["COMMANDS"].values()} == {
        path.stem for path in Path(minimal.__file__).parent.glob("[a-z]*.py")
    }
    for name, (page, *_) in tool["COMMANDS"].items():
        record = json.loads((SHIPPED / f"{name}.json").read_bytes())
        assert record["settings"] == tool["settings_of"](page), "run tools/build_minimal.py"
        assert [run["seed"] for run in record["runs"]] == [*tool["SEEDS"]]
        assert sum(run["score"] >= LEARNED.get(name, -300) for run in record["runs"]) >= 4
