import json
import shutil

import numpy as np
import pytest
import torch
from helpers import EveryStep, checkpoint, quick, same
from torch import nn

import rlcourse as rl
from rlcourse import rules


@pytest.fixture(scope="module")
def source():
    return quick("dqn-catch", seed=1)


def weights(run):
    return run.agent.network.state_dict()


def unchanged_layers(run, source):
    old, new = weights(source), weights(run)
    return {name for name in new if same(old[name], new[name])}


@pytest.mark.parametrize("freeze", range(4))
def test_frozen_layers_stay_bit_identical_and_all_others_move(source, freeze):
    run = quick("dqn-harvest", init=rl.Transfer(source, freeze=freeze))
    frozen = {f"trunk.{2 * i}.{part}" for i in range(freeze) for part in ("weight", "bias")}
    assert unchanged_layers(run, source) == frozen


@pytest.mark.parametrize("preset", ["dqn-catch", "dqn-harvest"])
def test_only_the_output_layer_is_new_and_the_target_is_a_copy(source, preset):
    run = quick(preset, steps=1, init=rl.Transfer(source))
    assert weights(run).keys() - unchanged_layers(run, source) == {"head.3.weight", "head.3.bias"}
    assert same(weights(run), run.agent.target_network.state_dict())
    assert (run.agent.updates, len(run.agent.replay)) == (0, 1)
    assert run.agent.epsilon > 0.9


@pytest.mark.parametrize(
    ("preset", "new"),
    [
        ("dqn-pong", {"head.value.3", "head.advantage.3"}),
        ("drqn-pong", {"head.value", "head.advantage"}),
    ],
)
def test_both_dueling_streams_get_new_outputs_on_another_game(preset, new):
    source = quick(preset, steps=1, seed=1)
    run = quick(preset, steps=1, env="Breakout", init=rl.Transfer(source))
    changed = weights(run).keys() - unchanged_layers(run, source)
    assert {name.rpartition(".")[0] for name in changed} == new
    assert (source.agent.actions, run.agent.actions) == (6, 4)


def test_keeping_the_head_is_fine_tuning_and_spares_the_source(source):
    before = {name: value.clone() for name, value in weights(source).items()}
    start = EveryStep(lambda training: same(training.agent.network.state_dict(), before))
    quick("dqn-catch", init=rl.Transfer(source, new_head=False), callbacks=[start])
    assert (start.seen[0], start.seen[-1]) == (True, False)
    assert same(weights(source), before)


def test_a_resumed_run_does_not_need_its_source(source):
    quick("dqn-harvest", 40, init=rl.Transfer(source.save("source"), freeze=2), out="run")
    shutil.rmtree("source")
    resumed = rl.load("run", device="cpu").resume(90, progress=False)
    straight = quick("dqn-harvest", 90, init=rl.Transfer(source, freeze=2))
    assert same(checkpoint(resumed), checkpoint(straight))
    init = json.loads((resumed.folder / "run.json").read_text())["init"]
    assert (init["env"], init["step"], init["new_head"]) == ("rlcourse/Catch-v0", 60, True)


def test_a_learners_rule_and_network():
    def network(observations, actions):
        return nn.Sequential(
            nn.Conv2d(2, 2, 3), nn.Flatten(), nn.Linear(80, 8), nn.Linear(8, actions.n)
        )

    def halved(*arguments):
        return {name: value / 2 for name, value in rules.transfer_weights(*arguments).items()}

    source = quick("dqn-catch", network=network)
    own = {"network": network, "rules": {"transfer_weights": halved}}
    run = quick("dqn-harvest", init=rl.Transfer(source, freeze=1), **own)
    assert torch.equal(weights(run)["head.0.weight"], weights(source)["head.0.weight"] / 2)
    with pytest.raises(rl.UsageError, match="same network="):
        quick("dqn-harvest", init=rl.Transfer(source))


@pytest.mark.parametrize(
    ("preset", "transfer", "config", "both_sides"),
    [
        ("dqn-pong", {}, {}, r"Catch-v0.*\(2, 10, 7\).*Pong-v5.*\(3, 40, 40\)"),
        ("dqn-harvest", {"freeze": 4}, {}, "freeze = 4 .* 3 convolutions"),
        ("dqn-harvest", {"new_head": False}, {}, "3 actions .*Harvest-v0 has 5"),
        ("dqn-harvest", {}, {"hidden": [9]}, r"\[64\].*\[9\]"),
        ("dqn-harvest", {}, {"pixel_scale": 64}, "255.*64"),
        ("drqn-catch", {}, {}, "source is dqn and the new run is drqn"),
        ("q-cliff", {"freeze": 1}, {}, "source is dqn and the new run is q"),
    ],
)
def test_a_source_that_does_not_fit(source, preset, transfer, config, both_sides, tmp_path):
    with pytest.raises(rl.UsageError, match=both_sides):
        quick(preset, config=config, init=rl.Transfer(source, **transfer), out="run")
    assert not (tmp_path / "run").exists()


def test_a_missing_source(source):
    with pytest.raises(rl.UsageError, match=r"dqn-pog does not exist.*'dqn-pong'"):
        quick("dqn-pong", init=rl.Transfer("dqn-pog"))
    (source.save("copy") / "agent.safetensors").unlink()
    with pytest.raises(rl.UsageError, match=r"agent\.safetensors is missing"):
        quick("dqn-catch", init=rl.Transfer("copy"))
    with pytest.raises(rl.UsageError, match=r"rl\.Transfer\(source\)"):
        quick("dqn-catch", init=source)
    with pytest.raises(rl.UsageError, match="whole number"):
        rl.Transfer(source, freeze=-1)


def test_logging_by_episodes_and_the_best_agent_by_training_mean():
    config = {"log_every": 0, "log_every_episodes": 4, "best_by": "training", "eval_episodes": 1}
    run = quick("dqn-catch", steps=None, episodes=24, config=config)
    means = run.episodes["return"].reshape(6, 4).mean(axis=1)
    assert run.metrics["episode"].tolist() == [4, 8, 12, 16, 20, 24]
    assert np.allclose(run.metrics["mean_return"], means)
    assert run.metrics["updates"][-1] == run.agent.updates
    assert rl.load(run.folder, best=True).step == run.metrics["step"][means == means.max()][-1]
