"""Run folders and settings files that earlier releases wrote."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import quick

import rlcourse as rl

STORED = Path(__file__).parents[1] / "stored_runs"


@pytest.mark.parametrize("name", [f"format-1-{algorithm}" for algorithm in rl.agents.ALGORITHMS])
def test_a_stored_run_opens_evaluates_and_resumes(name):
    run = rl.load(shutil.copytree(STORED / name, name), device="cpu")
    assert run.step == 200
    again = run.evaluate(episodes=run.config["eval_episodes"], seed=run.config["seed"])
    assert again.predicted.mean() == pytest.approx(run.evaluations["predicted"][-1], abs=1e-4)
    games = run.episodes["return"].tolist()
    assert run.resume(300, progress=False).episodes["return"].tolist()[: len(games)] == games
    assert run.step == 300


def test_a_run_with_retired_settings_opens_resumes_and_keeps_a_record_of_them():
    run = rl.load(shutil.copytree(STORED / "format-1-trials", "run"), device="cpu")
    assert (run.step, run.config["num_envs"], "overlap" in run.config) == (120, 1, False)
    again = run.evaluate(1, seed=run.config["seed"])
    assert again.predicted[0] == pytest.approx(run.evaluations["predicted"][-1], abs=1e-4)
    updates = run.agent.updates
    with pytest.warns(rl.UsageWarning, match="without its overlap, reward_pause, trial_"):
        run.resume(140, progress=False)
    assert (run.step, run.agent.updates) == (140, updates + 5)
    assert json.loads(Path("run/run.json").read_text())["retired"]["reward_pause"] == 3


def test_a_printed_preset_opens_unless_it_turns_a_retired_setting_on():
    Path("old.toml").write_text('base = "q-cliff"\ntrial_from_return = "off"\noverlap = false')
    assert "overlap" not in rl.train("old.toml", episodes=1, progress=False).config
    with pytest.raises(rl.UsageError, match="no setting 'trial_streak'"):
        quick(config={"trial_streak": 3})


def test_a_stored_run_has_the_defaults_of_settings_that_were_added_since():
    assert (
        rl.load(STORED / "format-1-ddpg").config.keys() == quick("ddpg-pendulum", 1).config.keys()
    )


def test_changing_what_config_returns_does_not_change_the_run():
    run = rl.load(STORED / "format-1-ddpg")
    run.config["hidden"].append(3)
    assert run.config == rl.load(STORED / "format-1-ddpg").config
