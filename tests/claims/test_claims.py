"""The claims are fair, and the shipped runs bear them out. The lessons retrain each one."""

import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import quick
from readability import assert_described

import rlcourse as rl
from rlcourse import api, claims, rules
from rlcourse.claims.scores import SCORES
from rlcourse.sweeps.statistics import mean_interval

ROOT = Path(__file__).parents[2]
every_claim = pytest.mark.parametrize(
    "claim", claims.every_claim().values(), ids=claims.every_claim()
)


def best_of(rows):
    return np.nanmax([scores.mean() for scores in rows.values()])


@every_claim
def test_the_method_beats_each_baseline_on_ten_fresh_seeds(claim):
    shipped = claim.shipped()
    (seeds,) = {tuple(run.config["seed"] for run in runs) for runs in shipped.values()}
    assert len(seeds) == 10
    assert min(seeds) >= 100
    scores = claim.scores(shipped)
    for label in claim.baselines:
        assert rules.probability_of_improvement(scores[claim.method], scores[label]) >= 0.9
        ours, theirs = mean_interval(scores[claim.method]), mean_interval(scores[label])
        assert np.nanmin(ours) > np.nanmax(theirs)  # equal scores have a mean, and no interval


@every_claim
def test_each_arm_had_as_many_trials_and_its_preset_is_the_best_of_them(claim):
    recorded = claim.recorded("trials")
    assert recorded.keys() >= {claim.method, *claim.baselines}
    for label, trials in recorded.items():
        arm = claim.arm[label]
        assert [*map(json.loads, trials)] == arm.trials()
        assert len(trials) == 12
        config = api.prepare(arm.preset).config
        (chosen,) = [each for each in trials if json.loads(each).items() <= config.items()]
        assert len(trials[chosen]) >= 5
        gap = best_of(recorded[claim.method]) - trials[chosen].mean()
        assert best_of(trials) - trials[chosen].mean() <= 0.03 * gap  # a near tie may stand


@every_claim
def test_the_strongest_rival_is_shown_unless_one_that_matches_the_method_is(claim):
    trials = claim.recorded("trials")
    shown = [api.prepare(arm.preset).config for arm in claim.arm.values()]
    means = {label: scores.mean() for label, scores in claim.scores().items()}
    matched = means.pop(claim.method) <= max(means.values())
    tuned = max(best_of(rows) for label, rows in trials.items() if label != claim.method)
    rivals = [  # that close a quarter of the gap
        (scores.mean(), api.prepare(claim.arm[label].preset, config=json.loads(setting)).config)
        for kind in ("variations", "attempts")
        for label, rows in claim.recorded(kind).items()
        for setting, scores in rows.items()
        if scores.mean() > tuned + 0.25 * (best_of(trials[claim.method]) - tuned)
    ]
    assert matched or not rivals or max(rivals, key=lambda rival: rival[0])[1] in shown


@every_claim
def test_the_arms_share_an_environment_and_a_budget(claim):
    configs = [api.prepare(arm.preset).config for arm in claim.arm.values()]
    for key in ("env", "env_options", "steps", "episodes", "eval_episodes"):
        assert all(config[key] == configs[0][key] for config in configs)


@every_claim
def test_the_dial_opens_the_gap_and_was_turned_with_todays_presets(claim):
    dial, scores = claim.recorded("dial"), claim.scores()
    assert dial.keys() == claim.arm.keys()
    medians = {label: np.median([*dial[label].values()], axis=1) for label in dial}
    gaps = medians[claim.method] - np.max([medians[label] for label in claim.baselines], axis=0)
    assert gaps[-1] > gaps[0]
    for label, by_value in dial.items():  # one value is the environment's default
        assert [*map(int, by_value)] == claim.dial_values
        assert any(np.allclose(x, scores[label][: len(x)], 1e-3) for x in by_value.values())


def test_the_plain_network_has_at_least_as_many_weights_as_the_dueling_one():
    networks = (quick(preset, 1).agent.network for preset in ("dqn-lanes", "dueling-lanes"))
    plain, dueling = (sum(each.numel() for each in network.parameters()) for network in networks)
    assert dueling <= plain < 1.05 * dueling


def test_the_arms_on_the_bridge_learn_from_the_same_episodes():
    first, *others = claims.load("mfec").shipped().values()
    for runs in others:
        assert np.array_equal(runs[0].episodes["length"], first[0].episodes["length"])


@pytest.mark.parametrize(("lucky", "score"), [(10, 20 / 30), (25, 1), (None, 0)])
def test_the_score_after_a_success_counts_the_next_thirty_evaluations(lucky, score):
    episodes = np.arange(100)
    run = SimpleNamespace(
        episodes={"episode": episodes, "return": episodes == lucky},
        evaluations={"episode": episodes, "return": episodes >= 20},
    )
    assert SCORES["return_after_success"].of(run) == pytest.approx(score)


def test_a_wrong_name_or_label_gets_the_nearest():
    assert claims.load(" DRQN ").name == "drqn"
    with pytest.raises(rl.UsageError, match="Did you mean 'dueling'"):
        claims.load("duelling")
    with pytest.raises(rl.UsageError, match="Did you mean 'Double DQN'"):
        claims.load("double").arms("double")


def test_the_tool_prints_a_score_for_each_seed_as_json():
    command = sys.executable, ROOT / "tools/claims.py", "dueling", "--seeds", "7-8", "--json"
    printed = json.loads(subprocess.check_output([*command, "--workers", "1"]))
    assert printed.keys() == {"method", "baselines"}
    assert [len(printed["method"]), len(printed["baselines"]["plain network"])] == [2, 2]
    assert np.mean(printed["method"]) > np.mean(printed["baselines"]["plain network"])


def test_the_tool_adds_a_row_to_a_record_and_trains_only_what_it_lacks(tmp_path, monkeypatch):
    file = tmp_path / "attempts.csv"
    file.write_text("arm,setting,seed 7\nDQN,{},123\n")
    monkeypatch.setattr(claims.Claim, "record", lambda *_: file)
    main = runpy.run_path(str(ROOT / "tools/claims.py"))["main"]
    command = ["claims.py", "double", "--record", "attempts", "--seeds", "7", "--add", "DQN"]
    monkeypatch.setattr(sys, "argv", [*command, "steps=50"])
    with pytest.raises(rl.UsageError, match="not a JSON object"):
        main()
    monkeypatch.setattr(sys, "argv", [*command, "{}", "--seeds", "8"])
    with pytest.raises(rl.UsageError, match="would be lost"):
        main()
    monkeypatch.setattr(sys, "argv", [*command, '{"steps":50}', "--workers", "1"])
    with monkeypatch.context() as stopped, pytest.raises(ZeroDivisionError):
        stopped.setattr(claims.Claim, "scores", lambda *_: 1 / 0)
        main()
    assert [*Path("runs/claims").glob("*/*/seed-7/run.json")]
    main()
    assert not [*Path("runs/claims").iterdir()]
    run = rl.train("dqn-casino", seed=7, steps=50, progress=False, keep=False)
    assert claims.load("double").recorded("attempts")["DQN"] == {
        "{}": [123],
        '{"steps": 50}': pytest.approx([run.episodes["return"].mean()], 1e-3),
    }


@pytest.mark.parametrize("labels", [["DQN", "mine"], ["mine"]])
def test_an_arm_that_a_learner_adds_is_drawn_beside_the_shipped_ones(labels):
    runs = rl.reference("dqn-casino")[:2]
    _, dots = claims.contest("double", dict.fromkeys(labels, runs)).figure.axes
    assert [tick.get_text() for tick in dots.get_xticklabels()][-2:] == ["DQN", "mine"]
    assert any(len(line.get_xdata()) == 2 and line.get_marker() == "o" for line in dots.lines)


def test_runs_at_another_value_of_the_dial_are_not_drawn_over_the_shipped_ones():
    arm = claims.load("replay").arms(dial=4)["DQN"]
    figure = claims.contest("replay", {"DQN": [rl.train(**arm, steps=50, progress=False)]}).figure
    assert [text.get_text() for text in figure.legends[0].texts] == ["your runs"]
    assert not figure.axes[0].collections


def test_the_figures_alt_text_names_what_they_show():
    claim = claims.load("mfec")
    assert_described(claims.environment(claim), *claim.labels)
    assert_described(claims.environment("transfer"), "8 episodes")
    assert_described(claims.contest(claim), claim.method, *claim.baselines)
    assert_described(claims.dial(claim), claim.dial_label, claim.method)
    assert_described(claims.overview(), claim.title)


def test_the_overview_shows_the_variant_that_beats_a_method():
    legend = claims.overview().figure.axes[1].get_legend()
    assert "no target network, Adam" in [text.get_text() for text in legend.texts]


def test_the_last_lesson_is_saved_with_todays_table():
    cells = json.loads((ROOT / "notebooks/11_comparing_agents.ipynb").read_text("utf-8"))["cells"]
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    assert claims.table() in "".join("".join(data.get("text/markdown", [])) for data in shown)


def test_the_manual_has_todays_table():
    assert claims.table() in (ROOT / "docs/results.md").read_text(encoding="utf-8")


def test_the_dial_joins_other_options_and_each_arm_has_a_config_of_its_own():
    first, second = claims.load("double").arms(dial=4, config={"env_options": {"fee": 1}}).values()
    assert first["config"] == {"env_options": {"fee": 1, "machines": 4}}
    assert first["config"] is not second["config"]
