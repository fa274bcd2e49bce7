"""A real scheduler and two workers on loopback, each in a folder of its own."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from helpers import same
from processes import running, wait_for

import rlcourse as rl
from rlcourse.agents import DQN

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def address(tmp_path):
    with ExitStack() as stack:

        def dask(name, *arguments):
            (tmp_path / name).mkdir()
            places = {"cwd": tmp_path / name, "env": os.environ | {"TMPDIR": str(tmp_path / name)}}
            stack.enter_context(running([sys.executable, "-m", "dask", *arguments], **places))

        file = tmp_path / "scheduler.json"
        dask("scheduler", "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().strip().endswith("}"))
        found = json.loads(file.read_text())["address"]
        for name in ("first", "second"):
            dask(name, "worker", found, *LOOPBACK, "--nthreads", "2", "--no-nanny")
        yield found


def test_a_lost_worker_and_a_failed_run_cost_only_their_own_work(address, tmp_path):
    class KillsAWorkerOnce(DQN):
        def update(self, clock):
            if clock.step == 50 and self.config.n_step == 2:
                raise ZeroDivisionError
            if clock.step == 50 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os._exit(1)
            return super().update(clock)

    (tmp_path / "mine.toml").write_text('base = "dqn-catch"\nsteps = 340\neval_episodes = 2')
    source = rl.train("mine.toml", out="source", progress=False)
    arm = {"preset": "mine.toml", "init": rl.Transfer("source")}  # files that no worker can see
    frail = arm | {"agent": KillsAWorkerOnce}
    arms = {"fine": arm, "frail": frail, "buggy": frail | {"config": {"n_step": 2}}}
    with pytest.raises(rl.UsageError, match=r"2 of 6 runs failed.*ZeroDivisionError") as failure:
        rl.sweep(arms, [0, 1], "out", scheduler=address, device="cpu")

    assert (tmp_path / "killed").exists()
    alone = rl.train("mine.toml", seed=1, init=rl.Transfer(source), device="cpu", progress=False)
    for label in ("fine", "frail"):
        assert same(failure.value.runs[label][1].agent.policy_state(), alone.agent.policy_state())

    options = "--seeds", "0-1", "--episodes", "5", "--vary", "lr=0.1,1", "--scheduler", address
    command = sys.executable, "-m", "rlcourse", "sweep", "q-cliff", "--out", "cli", *options
    assert "[4/4]" in subprocess.check_output(command, text=True)
    assert "4 of 4 runs have finished" in subprocess.check_output(command, text=True)
