"""The GPU path. Tests with `gpu` run on the real one if there is one, else on the pretend one."""

import copy

import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import Counter, EveryStep, checkpoint, quick, same
from pretend_cuda import Graph

import rlcourse as rl
from rlcourse import doctor, plots
from rlcourse.agents import ALGORITHMS, Clock
from rlcourse.errors import DivergedError
from rlcourse.memory import Replay
from rlcourse.memory.devices import Mirror
from rlcourse.plots import recurrence
from rlcourse.training import graphs
from rlcourse.training.metrics import Metrics

pytest_plugins = ["pretend_cuda"]
pytestmark = pytest.mark.filterwarnings("error:The (update could not be recorded|GPU cannot train)")

FIXED_SHAPES = [
    ("dqn-cartpole", {"max_grad_norm": 1}),
    ("dqn-catch", {"double": True, "dueling": True, "target_every": 8, "optimizer": "rmsprop"}),
    ("ddpg-pendulum", {}),
    ("figar-pendulum", {}),
    ("temporl-ddpg-pendulum", {}),
]
RECURRENT, NEC = ("drqn-catch", {"batch_size": 2}), ("nec-cartpole", {})
# A preset for each algorithm, and what makes it small.
SMALL = {"hidden": [8], "update_every": 4}
WITH_TABLES = {"q": "q-cliff", "temporl-q": "temporl-q-cliff"}
WITH_TENSORS = {
    "dqn": ("dqn-cartpole", SMALL),
    "drqn": ("drqn-tmaze", SMALL | {"batch_size": 2, "lstm_size": 4}),
    "mfec": ("mfec-mspacman", {"memory_size": 15, "keep_frames": True}),
    "nec": ("nec-cartpole", SMALL | {"memory_size": 15}),
    "ddpg": ("ddpg-pendulum", SMALL),
    "figar": ("figar-pendulum", SMALL),
    "temporl-ddpg": ("temporl-ddpg-pendulum", SMALL),
}
OBSERVATIONS = {"vectors": spaces.Box(-1, 1, (3,)), "images": spaces.Box(0, 255, (6, 6), np.uint8)}


def small_task(algorithm, observations, dtype=np.float32):
    """The preset, config and environment of a few quick updates."""
    if algorithm in WITH_TABLES:
        return WITH_TABLES[algorithm], {}, lambda: Counter(5, observations=spaces.Discrete(4))
    preset, config = WITH_TENSORS[algorithm]
    actions = spaces.Box(-1, 1, (2,), dtype) if "pendulum" in preset else None
    return preset, config, lambda: Counter(5, True, observations, actions)


def networks(agent):
    return [part for part in vars(agent).values() if isinstance(part, torch.nn.Module)]


def on_device(run, device, **changes):
    """The run's agent, with its replay."""
    agent = run.agent
    config = agent.config.model_copy(update={"update_every": 1, **changes})
    both = agent.observation_space, agent.action_space
    twin = type(agent)(config, *both, np.random.default_rng(), torch.device(device))
    twin.training_parts()
    graphs.use_graphs(twin)
    twin.load_state_dict(checkpoint(run)["agent"])
    return twin


@pytest.mark.parametrize(("preset", "config"), [*FIXED_SHAPES, RECURRENT, NEC])
def test_gpu_and_cpu_agree_on_loss_and_gradients(preset, config, gpu, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    run = quick(preset, 30, config)
    agents = [on_device(run, device) for device in ("cpu", gpu)]
    losses = [float(agent.update(Clock(61))["loss"]) for agent in agents]
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    here, there = (
        torch.cat(
            [
                w.grad.flatten().cpu()
                for n in networks(a)
                for w in n.parameters()
                if w.grad is not None
            ]
        )
        for a in agents
    )
    assert (here - there).norm() < 1e-2 * here.norm()


@pytest.mark.parametrize(
    ("algorithm", "sees"),
    [(a, sees) for a in ALGORITHMS for sees in (["states"] if a in WITH_TABLES else OBSERVATIONS)],
)
def test_every_agent_trains_evaluates_and_moves_between_devices(algorithm, sees, gpu):
    preset, config, env = small_task(algorithm, OBSERVATIONS.get(sees))
    evaluating = {"eval_episodes": 1, "eval_every": 20, "eval_value_error": False}
    run = quick(preset, 28, config | evaluating, env=env, device=gpu)
    assert run.agent.device.type == gpu and len(run.evaluations) > 1
    assert getattr(run.agent, "updates", 3) == 3
    assert all(w.device.type == gpu for n in networks(run.agent) for w in n.parameters())
    observation = run.play().observations[0]
    for device, steps in ("cpu", 32), (gpu, 36):
        loaded = rl.load(run.folder, env=env, device=device)
        assert loaded.agent.device.type == device
        value = pytest.approx(run.agent.value(observation), abs=1e-2)
        assert loaded.agent.value(observation) == value
        assert loaded.evaluate(episodes=1).returns.tolist() == [5]
        run = loaded.resume(steps, progress=False)
        assert (run.step, run.agent.device.type) == (steps, device)


def test_drqn_learns_from_atari_frames_on_the_gpu_that_auto_chooses(gpu):
    config = {"batch_size": 1, "max_episode_steps": 12}
    agent = quick("drqn-pong", 24, config, device="auto" if gpu == "cuda" else gpu).agent
    assert agent.device.type == gpu and agent.updates


def test_the_doctor_trains_on_the_gpu_that_it_reports(gpu):
    assert f"updates on {'cuda' if gpu == 'cuda' else 'cpu'}" in doctor.CHECKS["training"]()


@pytest.mark.parametrize("algorithm", ["dqn", "drqn"])
def test_weights_transfer_from_either_device_to_the_other(algorithm, gpu):
    preset, config, env = small_task(algorithm, OBSERVATIONS["images"])
    runs = [quick(preset, 24, config, env=env, device=gpu)]
    for device in "cpu", gpu:
        init = rl.Transfer(runs[-1], freeze=1)
        runs.append(quick(preset, 24, config, env=env, device=device, init=init))
    first, *others = (run.agent.network.trunk[0].weight.cpu() for run in runs)
    assert all(map(first.equal, others)) and runs[-1].agent.updates


FIGURES = {
    "dqn-cartpole": lambda run: plots.q_landscape(run.agent),
    "dqn-catch": lambda run: plots.layer_changes(run.agent, run.play(steps=3)),
    "double-casino": plots.casino_values,
    "dueling-lanes": lambda run: plots.lane_values({"a": run}),
    "dqn-ringroad": lambda run: plots.ring_road_values({"a": run}),
    "dqn-baird": lambda run: plots.baird_values({"a": run}),
    "dqn-signs": lambda run: plots.sign_features({"a": run}),
    "drqn-tmaze": plots.cue_memory,
    "drqn-catch": plots.memory_explorer,
    "nec-cartpole": plots.key_map,
    "nec-noisyline": plots.key_weights,
    "ddpg-pendulum": plots.critic_explorer,
    "figar-pendulum": lambda run: plots.pendulum_maps(run.agent),
    "figar-runway": lambda run: plots.runway_decisions({"a": run}),
    "temporl-ddpg-pendulum": lambda run: plots.hold_explorer(run.play(steps=3)),
}


@pytest.mark.parametrize("preset", FIGURES)
def test_a_figure_can_ask_an_agent_on_the_gpu(preset, gpu, monkeypatch):
    monkeypatch.setattr(recurrence, "FITTED_GAMES", 1)
    config = {"snapshot_every": 20} | ({"target_every": 20} if "casino" in preset else {})
    steps = 60 if preset.startswith("nec") else 40
    assert FIGURES[preset](quick(preset, steps, config, device=gpu)).description


def test_the_explorers_of_pixels_can_ask_an_agent_on_the_gpu(gpu):
    pong = rl.pretrained("dqn-pong", device=gpu).play(steps=3)
    run = quick("nec-cartpole", 40, {"keep_frames": True}, env="Catch", device=gpu)
    for figure in (
        plots.q_explorer(pong),
        plots.streams(pong),
        plots.lookup_explorer(run.play()),
        plots.neighbours({"keys": run.agent}, run.play(0), [run.play(1), run.play(2)]),
    ):
        assert figure.description


@pytest.mark.parametrize("algorithm", WITH_TENSORS)
def test_float64_never_reaches_the_device_as_mps_would_refuse_it(algorithm, pretend_cuda):
    pretend_cuda.has_float64 = False
    preset, config, env = small_task(algorithm, spaces.Box(-1, 1, (3,), float), float)
    agent = quick(preset, 24, config, env=env, device="cuda").agent
    assert np.isfinite(agent.value([0.1, 0.2, 0.3]))


def test_auto_keeps_mfec_off_the_gpu(pretend_cuda):
    def device(preset, **config):
        config = {"memory_size": 200_000, **config}
        return quick(preset, 12, config, env=Counter, device="auto").agent.device.type

    assert device("mfec-mspacman") == "cpu"
    assert pretend_cuda.uploads == pretend_cuda.reads == 0
    assert device("nec-cartpole") == "cuda"


@pytest.mark.parametrize(("preset", "config"), [*FIXED_SHAPES, RECURRENT])
def test_an_update_never_waits_for_the_gpu(preset, config, pretend_cuda):
    agent = on_device(quick(preset, 30, config), "cuda", cuda_graph=False)
    pretend_cuda.reads = 0
    assert agent.update(Clock(61))["loss"].is_cuda
    assert pretend_cuda.reads == 0


@pytest.mark.parametrize("algorithm", ["dqn", "drqn", "ddpg"])
@pytest.mark.parametrize("count", [3, 16])
def test_a_step_of_all_the_environments_reads_the_gpu_once(algorithm, count, pretend_cuda):
    preset, config, env = small_task(algorithm, OBSERVATIONS["images"])
    config = config | {
        "num_envs": count,
        "update_every": count,
        "cuda_graph": False,
        "log_every": 0,
    }
    config |= {} if algorithm == "ddpg" else {"epsilon_start": 0, "epsilon_end": 0}
    watch = EveryStep(lambda training: (pretend_cuda.reads, pretend_cuda.uploads))
    agent = quick(preset, 20 * count, config, env=env, device="cuda", callbacks=[watch]).agent
    reads, uploads = np.subtract(watch.seen[-1], watch.seen[-1 - 10 * count]) / 10
    assert agent.updates >= 10 and reads == 1
    assert uploads <= 14  # however many environments: a round's inputs, and one batch


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a real CUDA GPU")
@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
@pytest.mark.parametrize(("preset", "config"), FIXED_SHAPES)
def test_a_real_graph_learns_as_eager_updates_do_and_never_waits(preset, config, optimizer, gpu):
    run = quick(preset, config=config | {"optimizer": optimizer, "lr_decay_steps": 80})
    agents = [on_device(run, gpu, cuda_graph=on) for on in (False, True)]
    eager, graph = ([float(a.update(Clock(t))["loss"]) for t in range(61, 69)] for a in agents)
    assert graph == pytest.approx(eager, rel=0.05)
    torch.cuda.set_sync_debug_mode("error")
    try:
        agents[1].update(Clock(69))
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(("preset", "config"), FIXED_SHAPES)
def test_a_replayed_recording_learns_as_eager_updates_do(preset, config, pretend_cuda):
    config = config | {"lr_decay_steps": 60, "log_every": 64, "update_every": 4}
    eager = quick(preset, 64, config)
    assert not Graph.replays
    replayed = quick(preset, 35, config, device="cuda").resume(64, progress=False)
    assert Graph.replays > 4
    for ours, theirs in zip(networks(replayed.agent), networks(eager.agent), strict=True):
        weights = ours.cpu().state_dict(), theirs.state_dict()
        torch.testing.assert_close(*weights, atol=2e-4, rtol=1e-3)
    assert replayed.metrics["loss"] == pytest.approx(eager.metrics["loss"], rel=1e-3)


def test_a_learners_code_is_never_recorded_and_a_failed_recording_falls_back(
    pretend_cuda, monkeypatch
):
    own = quick(rules={"dqn_target": rl.rules.dqn_target}, device="cuda")
    monkeypatch.setattr(rl.rules.values, "check_shapes", lambda **_: torch.ones(()).cuda().item())
    with pytest.warns(UserWarning, match="could not be recorded"):
        fallen_back = quick(device="cuda")
    assert not Graph.replays
    torch.testing.assert_close(*(run.agent.network.state_dict() for run in (own, fallen_back)))


def test_only_a_learners_callback_turns_the_graph_off(pretend_cuda):
    quick(device="cuda", callbacks=[EveryStep(repr)])
    assert not Graph.replays
    quick(device="cuda", callbacks=[rl.StopWhen(lambda *_: False)], progress=True)
    assert Graph.replays


def test_a_mirrored_replay_gives_the_same_batches_through_wraps_and_a_load():
    images, rng = spaces.Box(0, 255, (2, 3, 3), np.uint8), np.random.default_rng(0)
    plain, mirrored = (Replay(20, images, spaces.Discrete(2), 0.9, 2, lanes=2) for _ in range(2))
    mirrored.mirror = Mirror(mirrored.columns["frames"], "cpu")
    for step in range(200):
        frames = rng.integers(256, size=(2, 2, 3, 3), dtype=np.uint8)
        for replay in (plain, mirrored):
            replay.lane = step % 3 % 2
            replay.add(frames[0], 0, 1.0, frames[1], False, step % 7 == 0)
        if step == 30:
            early = copy.deepcopy(plain.state_dict())
        if step == 150:
            plain.load_state_dict(early), mirrored.load_state_dict(early)
        if not 60 < step < 110:  # long enough for the ring to lap the copy
            assert same(plain.batch(slots := plain.usable_slots()), mirrored.batch(slots))


def test_a_waiting_loss_that_is_not_finite_is_found_with_its_step():
    metrics = Metrics()
    for step, loss in enumerate([1.0, 3.0]):
        metrics.add(step, {"loss": torch.tensor(loss), "lr": 0.5})
    assert metrics.take_means() == {"loss": 2, "lr": 0.5}
    metrics.add(7, {"loss": torch.tensor(np.inf)})
    with pytest.raises(DivergedError, match="inf at step 7"):
        metrics.settled()


@pytest.mark.parametrize(
    ("preset", "rule"),
    [
        ("dqn-catch", "n_step_return"),
        ("temporl-ddpg-pendulum", "skip_transitions"),
        ("dqn-cartpole", "epsilon_schedule"),
        ("ddpg-pendulum", "soft_update"),
    ],
)
def test_a_learners_rule_outside_the_update_keeps_the_graph_and_still_runs(
    preset, rule, pretend_cuda
):
    def mine(*arguments):
        replays_so_far.append(Graph.replays)
        return getattr(rl.rules, rule)(*arguments)

    replays_so_far = []
    quick(preset, config={"update_every": 4}, rules={rule: mine}, device="cuda")
    assert replays_so_far[-1] > 3


def test_dropout_on_a_gpu_follows_the_seed_through_a_resume(gpu):
    def network(observations, actions):
        layers = torch.nn.Linear(4, 64), torch.nn.Dropout(), torch.nn.Linear(64, 2)
        return torch.nn.Sequential(*layers)

    whole = quick(network=network, device=gpu)
    torch.rand(9, device=gpu)
    resumed = quick(steps=40, network=network, device=gpu).resume(60, progress=False)
    torch.testing.assert_close(*(run.agent.network.state_dict() for run in (whole, resumed)))
