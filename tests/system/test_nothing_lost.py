"""Real signals, kills and failed writes, on real processes."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from helpers import EveryStep, checkpoint, quick, same
from processes import running, wait_for

import rlcourse as rl

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")
RLCOURSE = sys.executable, "-m", "rlcourse"
AT_FULL_SIZE = [
    ("q-cliff", {"env_options": {"slip": 0.2}}),
    ("dueling-cartpole", {"replay_size": 40, "double": True, "target_every": 25}),
    ("dqn-cartpole", {"optimizer": "rmsprop", "log_every": 20}),
    ("dqn-pong", {"env": "Breakout", "num_envs": 2}),
    ("drqn-pong", {"max_episode_steps": 30, "batch_size": 2}),
    ("mfec-mspacman", {"max_episode_steps": 30}),
    ("nec-mspacman", {"max_episode_steps": 30}),
    ("ddpg-pendulum", {}),
    ("figar-pendulum", {}),
    ("temporl-ddpg-pendulum", {"random_steps": 99}),
    ("temporl-q-zigzag", {}),
]


def python(code, *arguments):
    command = sys.executable, "-c", textwrap.dedent(code), *arguments
    return subprocess.check_output(command, text=True)


def test_every_agent_resumes_exactly_in_a_new_process_from_mid_episode_and_mid_hold():
    def in_the_middle(training):
        player = training.player
        holding = 0 < player.held < player.decision.hold or not training.agent.holds_actions
        if training.clock.step > 70 and holding and not player.game_over:
            training.stop()

    for preset, config in AT_FULL_SIZE:
        assert (
            quick(preset, 130, config, out=preset, callbacks=[EveryStep(in_the_middle)]).step < 130
        )
    resume = """
        import sys, rlcourse as rl
        for folder in sys.argv[1:]:
            rl.load(folder, device="cpu").resume(progress=False)
    """
    python(resume, *dict(AT_FULL_SIZE))
    for preset, config in AT_FULL_SIZE:
        resumed, straight = rl.load(preset), quick(preset, 130, config)
        assert same(checkpoint(resumed), checkpoint(straight)), preset
        assert same(resumed.episodes.columns, straight.episodes.columns)
        assert resumed.metrics.last().get("q") == straight.metrics.last().get("q")


@posix
def test_fifty_kills_at_random_moments_leave_a_run_that_ends_as_if_undisturbed():
    config = {"checkpoint_every": 3, "log_every": 5}
    quick(steps=30, config=config, out="run")
    kills = """
        import json, os, random, time, torch, rlcourse as rl
        from pathlib import Path
        torch.set_num_threads(1)
        rl.load("run", device="cpu").resume(33, progress=False)  # imports all, before the forks
        rng, in_mid_save = random.Random(0), 0
        for kill in range(50):
            for partial in Path("run").rglob(".*.partial"):
                partial.unlink()
            if not (child := os.fork()):
                try:
                    rl.load("run", device="cpu").resume(10**6, progress=False)
                finally:
                    os._exit(1)
            time.sleep(rng.uniform(0, 0.15))
            while kill % 3 == 0 and not os.path.exists("run/resume/.state.safetensors.partial"):
                assert os.waitpid(child, os.WNOHANG) == (0, 0), "it could not resume"
            os.kill(child, 9)
            assert os.waitpid(child, 0)[1] == 9, "it could not resume"
            in_mid_save += any(Path("run").rglob(".*.partial"))
            rl.load("run", device="cpu").agent
        print(json.dumps(in_mid_save))
    """
    assert json.loads(python(kills)) > 0
    total = rl.load("run").step + 10
    resumed = rl.load("run", device="cpu").resume(total, progress=False)
    straight = quick(steps=total, config=config | {"checkpoint_every": 0})
    assert same(checkpoint(resumed), checkpoint(straight))
    assert same(resumed.episodes.columns, straight.episodes.columns)


@posix
@pytest.mark.parametrize(("room", "file"), [(70_000, "state.safetensors"), (3_000, "metrics.csv")])
def test_a_full_disk_is_named_and_leaves_the_last_checkpoint(room, file):
    before = checkpoint(run := quick(steps=10, out="run", config={"log_every": 1}))
    full = """
        import resource, sys, rlcourse as rl
        run = rl.load("run", device="cpu")
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
        try:
            run.resume(200, progress=False)
        except rl.UsageError as error:
            print(error)
    """
    message = python(full, str(room))
    assert file in message
    assert "free space" in message
    assert same(checkpoint(run), before)
    assert run.resume(200, progress=False).step == 200


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_command_leaves_a_run_that_resumes(number):
    with running([*RLCOURSE, "train", "dqn-cartpole", "--steps", "1e7", "--out", "run"]) as process:
        wait_for(
            lambda: (
                Path("run/train.log").exists() and "step=2000" in Path("run/train.log").read_text()
            )
        )
        process.send_signal(number)
        assert process.wait(60) == 130
    run = rl.load("run")
    assert run.resume(total := run.step + 5, progress=False).step == total > 2000


@posix
@pytest.mark.parametrize("kill", ["Ctrl-C", "the parent alone"])
def test_a_stopped_sweep_saves_its_runs(kill):
    options = "--seeds", "0", "--steps", "1e7", "--out", "out", "--set", "checkpoint_every=0"
    folder = Path("out/dqn-cartpole/seed-0.unfinished")

    def log():
        return (folder / "train.log").read_text() if (folder / "train.log").exists() else ""

    with running([*RLCOURSE, "sweep", "dqn-cartpole", *options], start_new_session=True) as process:
        wait_for(lambda: "step=1000" in log())
        os.killpg(process.pid, signal.SIGINT) if kill == "Ctrl-C" else process.kill()
        assert process.wait(60) == (130 if kill == "Ctrl-C" else -9)
        wait_for(lambda: "interrupted" in log())
    assert checkpoint(rl.load(folder))["step"] >= 1000
