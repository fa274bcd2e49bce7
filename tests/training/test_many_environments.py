"""Every agent with `num_envs`: resuming, Stop, callbacks, probes, and one pass for all."""

import collections
import signal

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import EVERY_AGENT, Counter, EveryStep, checkpoint, quick, same

import rlcourse as rl
from rlcourse.agents import DQN, Agent, AgentConfig, Decision, batched
from rlcourse.agents.batching import Round
from rlcourse.api import prepare
from rlcourse.classroom import probe
from rlcourse.memory import Replay, Trajectory

COUNTS = 1, 3, 16


class Census(rl.Callback):
    """Notes each call, and presses Stop after the step `stop_at`."""

    def __init__(self, stop_at=None):
        self.stop_at, self.steps, self.episodes = stop_at, [], []

    def on_episode(self, training):
        self.episodes.append((training.clock.step, training.player.score))

    def on_step(self, training):
        self.steps.append(training.clock.step)
        if training.clock.step == self.stop_at:
            signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("preset", EVERY_AGENT)
def test_a_run_that_is_stopped_in_mid_round_resumes_exactly(preset, count):
    config, census = EVERY_AGENT[preset] | {"num_envs": count}, Census(stop_at=151)
    with pytest.raises(KeyboardInterrupt, match="step 151"):
        quick(preset, 250, config, out="run", callbacks=[census])
    resumed = rl.load("run", device="cpu").resume(progress=False, callbacks=[census])
    straight = quick(preset, 250, config)
    assert same(checkpoint(resumed), checkpoint(straight))
    assert getattr(straight.agent, "updates", 1)
    assert census.steps == list(range(1, 251))
    rows = zip(straight.episodes["step"], straight.episodes["return"], strict=True)
    assert census.episodes == list(rows) != []


def test_steps_schedules_and_updates_count_single_transitions():
    def progress(count):
        watch = EveryStep(lambda training: (training.agent.updates, training.agent.epsilon))
        quick(steps=50, config={"num_envs": count, "update_every": 5}, callbacks=[watch])
        return watch.seen

    assert progress(1) == progress(3) == progress(16)


def test_a_budget_of_episodes_counts_those_of_every_environment():
    assert len(quick(steps=None, episodes=7, config={"num_envs": 3}).episodes) == 7


def test_no_two_games_have_the_same_seed():
    class Seeds(Counter):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    seeds = []
    quick(steps=48, env=lambda: Seeds(length=2), config={"num_envs": 4, "eval_episodes": 6})
    assert len(seeds) == len(set(seeds)) >= 30


VALUE_LEARNERS = {
    "dqn": ("dqn-probe", {}),
    "drqn": ("dqn-probe", {"algorithm": "drqn", "lstm_size": 8, "batch_size": 16, "window": 1}),
    "q": ("q-cliff", {}),
    "temporl-q": ("temporl-q-cliff", {}),
}


@pytest.mark.parametrize("count", COUNTS[1:])  # each agent's own tests have one environment
@pytest.mark.parametrize("algorithm", VALUE_LEARNERS)
def test_the_probes_hold(algorithm, count):
    preset, config = VALUE_LEARNERS[algorithm]
    config = config | {"num_envs": count, "gamma": 0.8, "epsilon_end": 1, "log_level": "error"}
    config |= {"eval_every_episodes": 0} | ({"update_every": 3} if algorithm == "drqn" else {})
    report = probe(preset, steps=600, config=config, device="cpu")
    rows = slice(1 if algorithm == "drqn" else None)  # only first states have an empty memory
    for name, true in report.true.items():
        assert np.allclose(report.learned[name][rows], true[rows], atol=0.15), name


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("preset", ["mfec-noisyline", "nec-noisyline"])
def test_episodic_agents_find_the_values_of_a_late_reward(preset, count):
    config = {"num_envs": count, "gamma": 0.8, "epsilon_end": 1, "learning_starts": 10**6}
    config = {key: config[key] for key in config if "nec" in preset or key != "learning_starts"}
    config |= {"kernel": "mean_idw", "kernel_delta": 1e-6, "log_level": "error"}
    agent = quick(preset, 100, config, env="ProbeDelay").agent
    assert agent.q_values([0, 1]) == pytest.approx(np.array([[0.8, 0.8], [1, 1]]), abs=0.01)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("preset", ["ddpg-pendulum", "figar-pendulum", "temporl-ddpg-pendulum"])
def test_a_critic_bootstraps_through_a_time_limit(preset, count):
    def env():
        return Counter(3, True, spaces.Discrete(1), spaces.Box(-1, 1, (1,)), reward=0.5)

    config = {"num_envs": count, "gamma": 0.5, "hidden": [8], "output_scale": 1, "tau": 0.5}
    config |= {"update_every": 2, "lr": 0.03, "lr_decay_steps": 240, "batch_size": 32}
    config |= {} if preset == "ddpg-pendulum" else {"decision_cost": 0, "max_skip": 2}
    assert quick(preset, 240, config, env=env).agent.value(0) == pytest.approx(1, abs=0.1)


class Bolder(DQN):
    def act(self, observation, carry, rng, explore=True):
        return super().act(observation, carry, rng, explore=False)


class FromScratch(Agent):
    """Keeps each episode's observations in two ways, and notes the length of each finished one."""

    Config = AgentConfig
    policy_attributes = ("network",)
    training_attributes = ("trajectory",)
    episode_attributes = ("seen",)

    def setup(self):
        self.network, self.trajectory = torch.nn.Linear(4, 2), Trajectory()
        self.seen, self.lengths = [], []

    @batched
    @torch.no_grad()
    def preferences(self, observation):
        return self.network(torch.tensor(observation)).numpy()

    def act(self, observation, carry, rng, explore=True):
        return Decision(int(self.preferences(observation).argmax()))

    def observe(self, step):
        self.seen.append(step.observation)
        self.trajectory.add(step.first, seen=step.observation)
        if step.terminated:
            assert np.array_equal(self.trajectory.take()["seen"], self.seen)
            self.lengths.append(len(self.seen))
            self.seen = []

    def update(self, clock):
        return {}


@pytest.mark.parametrize(
    ("preset", "agent", "name"),
    [
        ("dqn-cartpole", Bolder, "network"),
        ("blank", FromScratch, "network"),
        ("drqn-catch", None, "network"),
        ("mfec-noisyline", None, "encoder"),
        ("nec-cartpole", None, "network"),
        ("ddpg-pendulum", None, "actor"),
    ],
)
def test_one_forward_pass_serves_every_environment(preset, agent, name):
    class Passes(rl.Callback):
        def on_start(self, training):
            network = getattr(training.agent, name)
            network.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))

    sizes, config = [], {"num_envs": 4, "log_level": "error"}
    config |= {"random_steps": 0} if name == "actor" else {}
    quick(preset, 11, config, agent=agent, callbacks=[Passes()])
    assert sizes == [3, 4, 4]  # the first round starts with the second environment


@pytest.mark.parametrize("preset", EVERY_AGENT)
def test_a_shared_pass_gives_each_environment_its_own_decision(preset, monkeypatch):
    run = quick(preset, 60, EVERY_AGENT[preset] | {"num_envs": 5})
    together = run.evaluate(7)
    monkeypatch.setattr(Round, "is_current", lambda *_: False)
    alone = run.evaluate(7)
    assert together.returns == pytest.approx(alone.returns, abs=1e-3)
    assert together.decisions.tolist() == alone.decisions.tolist()


def test_a_second_call_in_one_act_draws_new_noise():
    class Doubter(DQN):
        def act(self, observation, carry, rng, explore=True):
            with self.mode(training=True):
                draws.append([self.q_values(observation) for _ in range(2)])
            return Decision(0)

    def network(*_):
        return torch.nn.Sequential(
            torch.nn.Linear(4, 99), torch.nn.Dropout(), torch.nn.Linear(99, 2)
        )

    draws = []
    quick(steps=6, agent=Doubter, network=network, config={"num_envs": 3})
    assert all((first != second).all() for first, second in draws)


def test_a_learners_own_memory_of_an_episode_is_kept_apart_and_resumes():
    def train(steps):
        return quick("blank", steps, {"num_envs": 3}, agent=FromScratch)

    straight = train(100)
    assert straight.agent.lengths == straight.episodes["length"].tolist() != []
    assert same(checkpoint(train(41).resume(100, progress=False)), checkpoint(straight))


class Historian(DQN):
    """Its rewards depend on several kinds of container, and its `act` checks whose they are."""

    episode_attributes = "recent", "counts", "totals", "tried"

    def setup(self):
        super().setup()
        self.recent, self.counts = collections.deque(maxlen=2), collections.Counter()
        self.totals, self.tried = collections.defaultdict(float), set()

    def act(self, observation, carry, rng, explore=True):
        if self.recent and not self.recent[-1].terminated:
            assert np.array_equal(self.recent[-1].next_observation, observation)
        return super().act(observation, carry, rng, explore)

    def observe(self, step):
        self.recent.append(step)
        self.counts.update({self.recent[0].decision.action: 1})
        self.totals[sum(self.counts.values())] += step.reward
        self.tried.add(len(self.totals) % 5)
        bonus = len(self.recent) + self.counts[0] + len(self.tried)
        super().observe(step._replace(reward=bonus))


def test_act_sees_its_own_environments_attributes_and_they_resume_as_what_they_were():
    straight = quick(steps=80, agent=Historian, config={"num_envs": 3})
    stopped = quick(steps=41, agent=Historian, config={"num_envs": 3})
    assert same(checkpoint(stopped.resume(80, progress=False)), checkpoint(straight))


def test_an_agent_that_loads_its_own_state_keeps_its_tables():
    agent = quick(steps=20, agent=Historian).agent
    agent.load_state_dict(agent.state_dict())
    assert agent.counts.total() == 20


def test_a_presets_environments_reach_an_own_observe_only_once_it_is_safe_or_asked_for():
    class Unlisted(DQN):
        def observe(self, step):
            super().observe(step)

    def count(agent, **config):
        return prepare("dqn-cartpole", agent=agent, config=config).config["num_envs"]

    assert (count(Unlisted), count(Unlisted, num_envs=4)) == (1, 4)
    assert count(Bolder) == count(Historian) == count(None) > 1


def test_deciding_leaves_a_learners_attribute_named_round_alone():
    class Boxer(DQN):
        def setup(self):
            super().setup()
            self.round = 1

    assert quick(agent=Boxer, config={"num_envs": 2}).agent.round == 1


def test_a_listed_attribute_that_setup_does_not_create_is_named():
    with pytest.raises(rl.UsageError, match=r"'rewards'\. Create it in setup"):
        quick(agent=type("Mine", (DQN,), {"episode_attributes": ("rewards",)}))


def test_a_callback_can_change_every_environment():
    class Generous(rl.Callback):
        def on_start(self, training):
            for env in training.envs:
                env.unwrapped.reward = 2.0

    run = quick(env=Counter, config={"num_envs": 3}, callbacks=[Generous()])
    assert set(run.episodes["return"]) == {20}


def test_a_replay_buffer_with_too_few_lanes_is_refused():
    class Mine(DQN):
        def setup(self):
            super().setup()
            self.replay = Replay(50, self.observation_space, self.action_space, 0.9)

    with pytest.raises(rl.UsageError, match=r"lanes=self\.num_envs"):
        quick(agent=Mine, config={"num_envs": 2})


def test_one_object_cannot_be_several_environments():
    only = Counter()
    with pytest.raises(rl.UsageError, match=r"same object.*num_envs to 1"):
        quick(env=lambda: only, config={"num_envs": 2})
    with pytest.raises(rl.UsageError, match="same object"):
        quick(env=lambda: only).evaluate(config={"num_envs": 2})


def test_an_evaluation_has_the_same_games_whether_or_not_it_is_filmed():
    run = quick("dqn-catch", 20, {"num_envs": 3, "eval_epsilon": 0.5, "eval_episodes": 8})
    together, filmed = run.evaluate(8, seed=0), run.evaluate(8, seed=0, video="games.mp4")
    assert together.returns.tolist() == filmed.returns.tolist()
    assert together.returns.mean() == run.evaluations["return"][-1]
    assert run.play(seed=0).score == together.returns[0]


def test_an_evaluation_does_not_favour_the_games_that_end_first():
    class Uneven(Counter):
        def reset(self, *, seed=None, options=None):
            self.length = 1 + seed % 30
            return super().reset(seed=seed)

    run = quick(env=Uneven)
    lengths = [run.evaluate(9, config={"num_envs": n}).lengths.tolist() for n in (1, 4, 16)]
    assert lengths[0] == lengths[1] == lengths[2]


def test_normalising_wrappers_resume_exactly_and_evaluate_as_the_saved_agent_does():
    def train(steps):
        def env():
            return gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))

        return quick(steps=steps, env=env, config={"num_envs": 3, "eval_episodes": 4})

    straight = train(100)
    assert same(checkpoint(train(41).resume(100, progress=False)), checkpoint(straight))
    assert straight.evaluate(4, seed=0).predicted.mean() == straight.evaluations["predicted"][-1]
