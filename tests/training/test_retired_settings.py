"""Runs and settings files from releases that had trials, `overlap` and `reward_pause`."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import quick

import rlcourse as rl

STORED = Path(__file__).parents[1] / "stored_runs" / "format-1-trials"


def test_a_run_with_them_opens_resumes_and_keeps_a_record_of_them():
    run = rl.load(shutil.copytree(STORED, "run"), device="cpu")
    assert (run.step, run.config["num_envs"], "overlap" in run.config) == (120, 1, False)
    again = run.evaluate(1, seed=run.config["seed"])
    assert again.predicted[0] == pytest.approx(run.evaluations["predicted"][-1], abs=1e-4)
    updates = run.agent.updates
    with pytest.warns(rl.UsageWarning, match="without its overlap, reward_pause, trial_"):
        run.resume(140, progress=False)
    assert (run.step, run.agent.updates) == (140, updates + 5)
    assert json.loads(Path("run/run.json").read_text())["retired"]["reward_pause"] == 3


def test_a_printed_preset_opens_unless_it_turns_one_on():
    Path("old.toml").write_text('base = "q-cliff"\ntrial_from_return = "off"\noverlap = false')
    assert "overlap" not in rl.train("old.toml", episodes=1, progress=False).config
    with pytest.raises(rl.UsageError, match="'trial_streak' is gone"):
        quick(config={"trial_streak": 3})
