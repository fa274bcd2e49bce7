import json
import shutil
import signal

import numpy as np
import pytest
import torch
from helpers import Counter, EveryStep, checkpoint, quick, same

import rlcourse as rl
from rlcourse import rules
from rlcourse.storage import state as storage


@pytest.mark.parametrize(
    ("preset", "config"),
    [
        ("drqn-catch", {"window": 3, "batch_size": 2, "update_every": 3, "replay_size": 50}),
        ("mfec-mspacman", {"max_episode_steps": 30, "memory_size": 5, "keep_frames": True}),
        ("nec-cartpole", {"memory_size": 20, "memory_optimizer": "rmsprop_inside"}),
        ("nec-mspacman", {"max_episode_steps": 30, "history": 2, "optimizer": "rmsprop_inside"}),
        ("ddpg-pendulum", {"update_every": 3}),
        ("figar-pendulum", {"update_every": 3, "replay_size": 9}),
        ("temporl-ddpg-pendulum", {"update_every": 3, "random_steps": 99}),
        ("temporl-q-zigzag", {}),
    ],
)
def test_resuming_in_mid_episode_and_mid_hold_equals_training_straight_through(preset, config):
    def in_the_middle(training):
        player = training.player
        holding = 0 < player.held < player.decision.hold or not training.agent.holds_actions
        if training.clock.step > 70 and holding and not player.game_over:
            training.stop()

    stopped = quick(preset, 130, config, callbacks=[EveryStep(in_the_middle)])
    assert stopped.step < 130
    resumed = rl.load(stopped.folder, device="cpu").resume(progress=False)
    assert same(checkpoint(resumed), checkpoint(quick(preset, 130, config)))


def test_a_loaded_agent_is_the_trained_one():
    run = quick("dueling-cartpole", config={"double": True})
    loaded = rl.load(run.save("kept"), device="cpu")
    assert same(loaded.agent.policy_state(), run.agent.policy_state())
    assert (loaded.config["double"], loaded.config["dueling"]) == (True, True)
    assert np.array_equal(loaded.evaluate(3).returns, run.evaluate(3).returns)


def test_best_agent_and_snapshots():
    states = EveryStep(lambda training: training.agent.table.copy())
    config = {"eval_every": 100, "eval_episodes": 3, "snapshot_every": 150, "eval_epsilon": 1}
    run = quick("q-cliff", 500, config, callbacks=[states])
    returns, steps = run.evaluations["return"], run.evaluations["step"]
    assert rl.load(run.folder, best=True).step == steps[returns == returns.max()][-1]
    assert same(rl.load(run.folder, snapshot=300).agent.table, states.seen[299])
    assert len(list(run.folder.glob("snapshots/*"))) == 3


def test_the_best_agent_outlives_a_worse_one():
    reward = [1.0]

    class Fading(Counter):
        def step(self, action):
            self.reward = reward[0]
            return super().step(action)

    fade = EveryStep(lambda training: reward.insert(0, -abs(training.clock.step - 19) + 5))
    run = quick(env=Fading, config={"eval_every": 10, "eval_episodes": 1}, callbacks=[fade])
    assert rl.load(run.folder, best=True).step == 20


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_and_ends_the_program(number):
    stop = EveryStep(lambda training: training.clock.step == 41 and signal.raise_signal(number))
    handler = signal.getsignal(number)
    with pytest.raises(KeyboardInterrupt, match=r"(?s)step 41.*rlcourse resume"):
        quick(out="run", callbacks=[stop])
    assert signal.getsignal(number) is handler
    resumed = rl.load("run", device="cpu").resume(progress=False)
    assert same(checkpoint(resumed), checkpoint(quick()))


def test_a_second_interrupt_in_an_evaluation_loses_no_training():
    class Pressed(Counter):
        def step(self, action):
            if self is envs[-1] and look.seen:  # the evaluation's, after step 0
                signal.raise_signal(signal.SIGINT)
            return super().step(action)

    def make():
        envs.append(Pressed())
        return envs[-1]

    envs, look = [], EveryStep(lambda training: None)
    with pytest.raises(KeyboardInterrupt, match="step 25"):
        quick(env=make, out="run", config={"eval_every": 25, "eval_episodes": 1}, callbacks=[look])
    assert checkpoint(rl.load("run"))["step"] == 25


def test_resuming_keeps_the_callbacks_that_can_go_on():
    class Closed(EveryStep):
        def close(self):
            self.seen = None

    steps = EveryStep(lambda training: training.clock.step)
    run = quick(callbacks=[steps, Closed(str)]).resume(70, progress=False)
    assert steps.seen == list(range(1, 71))
    assert run.resume(80, callbacks=[], progress=False).resume(90, progress=False).step == 90
    assert len(steps.seen) == 70
    ended = quick(callbacks=[rl.StopWhen(lambda env, step: step >= 30)])
    assert (ended.step, ended.resume(progress=False).step) == (30, 60)


def test_resuming_a_finished_run_is_a_note_and_a_lower_total_an_error(capsys):
    run = quick()
    assert run.resume(60).resume().agent.updates == quick().agent.updates
    assert capsys.readouterr().out.count("has had 60 steps already") == 2
    with pytest.raises(rl.UsageError, match=r"60 steps already.*steps=120"):
        run.resume(50)


def test_rows_written_after_the_last_checkpoint_are_replaced(tmp_path):
    crash = EveryStep(lambda training: 1 / (55 - training.clock.step))
    with pytest.raises(ZeroDivisionError):
        quick(env=Counter, out="run", config={"checkpoint_every": 25}, callbacks=[crash])
    with (tmp_path / "run/episodes.csv").open("a") as file:
        file.write("60,6,0.")
    run = rl.load("run", env=Counter).resume(progress=False)
    assert run.episodes["step"].tolist() == [10, 20, 30, 40, 50, 60]


def test_a_failed_save_leaves_the_last_checkpoint(monkeypatch):
    def full_disk(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    run = quick(out="run")
    before = checkpoint(run)
    monkeypatch.setattr(storage, "save_file", full_disk)
    with pytest.raises(rl.UsageError, match="No space"):
        run.resume(80, progress=False)
    assert same(checkpoint(run), before)
    assert not list(run.folder.rglob("*.partial"))


def test_a_task_that_does_not_repeat_itself_resumes_with_a_new_game():
    resets = iter(range(100))

    class Unseeded(Counter):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=next(resets))

    with pytest.warns(rl.UsageWarning, match="did not repeat"):
        run = quick(steps=25, env=Unseeded).resume(35, progress=False)
    assert run.episodes["step"].tolist() == [10, 20, 35]


def test_a_used_folder_is_never_overwritten(tmp_path):
    before = checkpoint(run := quick(out="run"))
    with pytest.raises(rl.UsageError, match=r"already holds a run.*resume.*another folder"):
        quick(out="run", seed=1)
    with pytest.raises(rl.UsageError, match="in use"):
        quick(out=tmp_path)
    with pytest.raises(rl.UsageError, match=r"60 steps already.*steps=120"):
        run.resume(steps=30)
    assert same(checkpoint(run), before)
    assert rl.load("run").config["steps"] == 60


def test_a_second_writer_is_refused():
    second = EveryStep(lambda training: rl.load("run").resume(100))
    with pytest.raises(rl.UsageError, match="Another run is writing"):
        quick(out="run", callbacks=[second])


def test_own_code_is_recorded_by_name_and_asked_for_again():
    def my_target(*arguments):
        return rules.dqn_target(*arguments)

    parts = {"env": Counter, "rules": {"dqn_target": my_target}}
    quick(out="run", **parts)
    bare = rl.load("run")
    assert len(bare.episodes) == 6
    for use in (bare.evaluate, lambda: bare.resume(99)):
        with pytest.raises(rl.UsageError, match=r"env \(Counter\).*dqn_target.*\(my_target\)"):
            use()
    with pytest.raises(rl.UsageError, match="without your own network"):
        rl.load("run", network=torch.nn.Linear(3, 2), **parts).evaluate()
    assert rl.load("run", **parts).resume(70, progress=False).step == 70


def test_another_task_must_have_the_same_shapes():
    with pytest.raises(rl.UsageError, match=r"\(4,\).*\(6,\)"):
        quick().evaluate(env="Acrobot-v1")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("run.json", "{", "run.json is damaged"),
        ("run.json", "[1]", "run.json is damaged"),
        ("run.json", '{"format": 1}', "run.json is damaged"),
        ("run.json", '{"format": 2}', "Upgrade"),
        ("run.json", None, "no run.json"),
        ("episodes.csv", "a,b\n1,2\n", "episodes.csv is damaged"),
        ("agent.safetensors", "junk", "agent.safetensors is damaged"),
        ("agent.safetensors", None, "agent.safetensors is missing"),
        ("resume/state.safetensors", "junk", "state.safetensors is damaged"),
        ("resume/state.safetensors", None, "evaluated but not resumed"),
    ],
)
def test_a_damaged_folder_names_the_file(file, text, message):
    path = quick(steps=1, out="run").folder / file
    path.unlink() if text is None else path.write_text(text)
    with pytest.raises(rl.UsageError, match=message):
        rl.load("run").evaluate(1), rl.load("run").resume(5)


def test_weights_from_another_run_are_refused():
    other = quick(steps=1, config={"hidden": [5]})
    shutil.copy(other.folder / "agent.safetensors", quick(steps=1, out="run").folder)
    with pytest.raises(rl.UsageError, match=r"agent.safetensors .*does not fit"):
        rl.load("run").evaluate()


def test_the_folder_holds_nothing_about_its_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("SENTINEL", "do-not-record")
    run = quick(out="run", config={"eval_episodes": 1, "log_every": 10})
    for path in filter(lambda path: path.is_file(), run.folder.rglob("*")):
        assert b"do-not-record" not in path.read_bytes()
        assert bytes(tmp_path) not in path.read_bytes()
    assert json.loads((run.folder / "run.json").read_text())["format"] == 1


def test_nested_state_survives_a_round_trip(tmp_path):
    tied = torch.arange(6.0).reshape(2, 3)
    state = {
        "a": (tied, tied.T, [np.arange(3)[::-1], None]),
        "b": {"big": 2**100, "c": np.float32(2)},
    }
    storage.save_state(tmp_path / "state", state)
    loaded = storage.load_state(tmp_path / "state")
    assert same(loaded, state)
    assert (type(loaded["a"]), type(loaded["a"][2][0])) == (tuple, np.ndarray)


@pytest.mark.parametrize(
    ("preset", "change", "message"),
    [
        ("dqn-cartpole", {"hidden": [10**6, 10**6]}, "too many weights"),
        ("mfec-mspacman", {"key_size": 10**8}, "too many weights"),
        ("dqn-pong", {"screen_size": 10**6}, "run.json.*screen_size"),
        ("dqn-pong", {"screen_size": 999}, "trained with observations"),
        ("dqn-cartpole", {"replay_size": 10**13}, "GB.*Lower replay_size"),
        ("dqn-cartpole", {"env": "planted:CartPole-v1"}, "There is no environment"),
    ],
)
def test_a_record_cannot_make_us_allocate_or_import(preset, change, message, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemError")
    monkeypatch.syspath_prepend(tmp_path)
    path = quick(preset, 1, out="run").folder / "run.json"
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"config": record["config"] | change}))
    with pytest.raises(rl.UsageError, match=message):
        rl.load("run").evaluate(steps=1), rl.load("run").resume(5)


@pytest.mark.parametrize("preset", ["dqn-cartpole", "mfec-mspacman"])
def test_an_observation_that_is_not_finite_stops_the_run_before_it_is_stored(preset):
    class Exploding(Counter):
        def step(self, action):
            observation, *rest = super().step(action)
            return observation * (np.inf if self.time == 27 else 1), *rest

    with pytest.raises(rl.UsageError, match=r"observation became nan"):
        quick(preset, env=lambda: Exploding(99), out="run", config={"checkpoint_every": 25})
    assert checkpoint(rl.load("run"))["step"] == 25


def test_weights_that_a_finite_loss_ruined_are_never_saved():
    def ruin(training):
        if training.clock.step == 49:
            training.agent.network.head[0].weight.data.fill_(np.nan)

    with pytest.raises(rl.UsageError, match=r"head.0.weight' became nan at step 50"):
        quick(out="run", config={"checkpoint_every": 25}, callbacks=[EveryStep(ruin)])
    assert rl.load("run").step == checkpoint(rl.load("run"))["step"] == 25


def test_whoever_can_read_a_runs_record_can_read_its_agent():
    folder = quick(steps=1, out="run").folder
    assert (folder / "agent.safetensors").stat().st_mode == (folder / "run.json").stat().st_mode
