"""No work is lost, and no agent or score is taken for another."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import Counter, EveryStep, checkpoint, quick, same

import rlcourse as rl
from rlcourse.agents import DQN
from rlcourse.errors import DivergedError
from rlcourse.storage.state import load_state, save_state

KEEPING = {"eval_every": 20, "eval_episodes": 1, "snapshot_every": 20, "log_every": 10}


def test_a_saved_copy_can_be_moved_or_trained_on_without_harm_to_its_run():
    run = quick()
    run.save("first").rename("moved")
    rl.load(run.save("second"), device="cpu").resume(90, progress=False)
    assert run.resume(80, progress=False).step == 80
    assert [rl.load(name).step for name in ("moved", "second")] == [60, 90]


@pytest.mark.parametrize("kind", [DivergedError, ZeroDivisionError])
def test_a_run_that_fails_without_a_folder_is_kept(kind):
    def spoil(training):
        if training.clock.step == 30:
            training.env.unwrapped.reward = np.nan if kind is DivergedError else 1 / 0

    with pytest.raises(kind, match=r"kept.*dqn-cartpole-1"):
        quick(env=Counter, config={"checkpoint_every": 25}, callbacks=[EveryStep(spoil)], keep=True)
    run = rl.load("runs/dqn-cartpole-1", env=Counter, device="cpu").resume(progress=False)
    assert same(checkpoint(run), checkpoint(quick(env=Counter)))


def test_an_earlier_agent_is_saved_as_itself_and_never_resumed_as_the_latest():
    run = quick(config=KEEPING, out="run")
    earlier = rl.load("run", snapshot=40)
    with pytest.raises(rl.UsageError, match=r"agent of step 40.*Transfer"):
        earlier.resume(80)
    with pytest.raises(rl.UsageError, match="Give one of them"):
        rl.load("run", best=True, snapshot=20)
    copy = rl.load(earlier.save("copy"))
    assert same(copy.agent.policy_state(), earlier.agent.policy_state())
    assert (copy.step, copy.evaluations["step"][-1], [*copy.snapshots()]) == (40, 40, [20, 40])
    assert len(rl.load("run").evaluations) == len(run.evaluations) == 4
    assert rl.load("run", snapshot=60).resume(70, progress=False).step == 70


@pytest.mark.parametrize("preset", ["mfec-glassbridge", "nec-cartpole"])
@pytest.mark.parametrize("rule", ["episode_returns", "episodic_q"])
def test_a_rule_cannot_put_nan_into_an_episodic_memory(preset, rule):
    def spoiled(*arguments):
        return getattr(rl.rules, rule)(*arguments) * (np.nan if len(steps.seen) > 25 else 1)

    steps, config = EveryStep(str), {"checkpoint_every": 5, "env_options": {}}
    with pytest.raises(DivergedError, match=rule):
        quick(preset, 60, config, env=Counter, rules={rule: spoiled}, callbacks=[steps], out="run")
    memories = checkpoint(rl.load("run"))["agent"]["memory"]
    assert all(len(each["values"]) and np.isfinite(each["values"]).all() for each in memories)


def test_nan_that_reaches_a_memory_in_another_way_is_not_saved():
    spoil = EveryStep(lambda t: t.clock.step == 60 and t.agent.memory[1]["values"].fill(np.nan))
    with pytest.raises(DivergedError, match="memory/1/values"):
        quick("nec-cartpole", env=Counter, callbacks=[spoil], out="run")


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize(("by", "table"), [("evaluation", "evaluations"), ("training", "metrics")])
def test_the_best_agent_stays_when_its_table_is_moved_away(by, table, released):
    run = quick(env=Counter, config=KEEPING | {"best_by": by}, out="run")
    best = run.folder / "best.safetensors"
    if released:  # whose files hold no score
        save_state(best, {key: load_state(best)[key] for key in ("step", "agent")})
    (run.folder / f"{table}.csv").unlink()
    rl.load("run", env=lambda: Counter(reward=0)).resume(100, progress=False)
    assert rl.load("run", best=True).step == 60


def test_a_save_that_fails_says_so_and_can_be_tried_again(monkeypatch):
    def full_disk(source, target, **_):
        Path(target).write_bytes(b"half")
        raise OSError("No space left on device")

    run = quick()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", full_disk)
        with pytest.raises(rl.UsageError, match=r"No space.*still in"):
            run.save("kept")
    assert not list(Path("kept").iterdir())
    assert same(checkpoint(rl.load(run.save("kept"))), checkpoint(quick()))


@pytest.mark.parametrize("litter", [".DS_Store", "._run", "Thumbs.db", "desktop.ini", ".gitkeep"])
def test_what_a_file_browser_leaves_does_not_make_a_folder_used(litter):
    for name in ("run", "copy"):
        Path(name).mkdir()
        Path(name, litter).touch()
    assert rl.load(quick(steps=1, out="run").save("copy")).step == 1


def test_an_optimiser_keeps_its_moments_through_a_checkpoint(tmp_path):
    weight = torch.ones(2, requires_grad=True)
    first, second = (torch.optim.Adam([weight]) for _ in range(2))
    weight.sum().backward()
    first.step()
    save_state(tmp_path / "state", first.state_dict())
    second.load_state_dict(load_state(tmp_path / "state"))
    assert same(second.state[weight], first.state[weight])


def test_state_that_would_be_lost_is_pointed_out():
    class Curious(DQN):
        def setup(self):
            super().setup()
            self.model, self.visited = torch.nn.Linear(4, 4), iter([])

    class Careful(Curious):
        policy_attributes = "model", "visited"

    with pytest.warns(rl.UsageWarning, match=r"Curious\.model is not saved"):
        quick(agent=Curious)
    with pytest.raises(rl.UsageError, match="'agent/visited' is a list_iterator"):
        quick(agent=Careful, out="run")
    assert not Path("run").exists()  # so the same call can follow the fix


class Counting(DQN):
    policy_attributes = "model"  # one name, with its comma forgotten
    training_attributes = "model_optimizer", "visits"

    def setup(self):
        super().setup()
        self.model, self.visits = torch.nn.Linear(4, 1), 0
        self.model_optimizer = torch.optim.Adam(self.model.parameters())

    def observe(self, step):
        super().observe(step)
        self.visits += 1
        self.model(torch.tensor(step.observation)).square().sum().backward()
        self.model_optimizer.step()
        self.model_optimizer.zero_grad()


@pytest.mark.filterwarnings("error::rlcourse.UsageWarning")
def test_a_subclass_lists_only_the_state_that_it_adds():
    whole = checkpoint(quick(agent=Counting, steps=90))
    assert same(checkpoint(quick(agent=Counting).resume(90, progress=False)), whole)
    assert {"network", "replay", "optimizer", "model", "model_optimizer"} < whole["agent"].keys()
    assert whole["agent"]["visits"] == 90


@pytest.mark.parametrize("listed", [(), ("optimizer",)], ids=["unlisted", "under DQN's name"])
def test_an_optimiser_that_would_be_lost_is_pointed_out(listed):
    class Forgetful(Counting):
        training_attributes = listed

        def setup(self):
            super().setup()
            self.optimizer = torch.optim.Adam(self.model.parameters())

    with pytest.warns(rl.UsageWarning, match=r"Forgetful\.optimizer is not saved"):
        quick(agent=Forgetful)


def test_a_network_that_only_a_checkpoint_would_hold_is_pointed_out():
    class Misfiled(DQN):
        training_attributes = ("network",)

        def policy_state(self):
            return {}

    with pytest.warns(rl.UsageWarning, match=r"Misfiled\.network is not saved"):
        quick(agent=Misfiled)


def test_deeply_nested_files_are_refused():
    Path("deep.toml").write_text("hidden = " + "[" * 50_000 + "]" * 50_000)
    with pytest.raises(rl.UsageError, match="recursion"):
        rl.train("deep.toml")
    Path("deep.toml").write_text('base = "q-cliff"\nenv_options' + ".a" * 2_000 + " = 1")
    with pytest.raises(rl.UsageError, match=r"env_options.*depth"):
        rl.train("deep.toml")
    record = quick(steps=1, out="run").folder / "run.json"
    stored = json.loads(record.read_text())
    stored["spaces"]["observation"] = {"n": 10**12}
    record.write_text(json.dumps(stored))
    with pytest.raises(rl.UsageError, match=r"run\.json"):
        rl.load("run").evaluate()
    record.write_text("[" * 100_000)
    with pytest.raises(rl.UsageError, match=r"run\.json is damaged"):
        rl.load("run")


class Breaks(Counter):
    after, taken = 1_234, 0

    def step(self, action):
        self.taken += 1
        if self.taken > self.after:
            raise KeyError("a bug of the learner's")
        return super().step(action)


def test_an_error_in_the_environment_loses_no_step():
    config = {"learning_starts": 1_200}
    with pytest.raises(KeyError, match=r"kept.*step 1,234"):
        quick(steps=1_250, config=config, env=Breaks, out="run")
    with pytest.warns(rl.UsageWarning, match="the env Breaks, and goes on with Counter"):
        resumed = rl.load("run", env=Counter).resume(progress=False)
    assert same(checkpoint(resumed), checkpoint(quick(steps=1_250, config=config, env=Counter)))


def test_one_at_the_first_step_leaves_the_folder_free(monkeypatch):
    monkeypatch.setattr(Breaks, "after", 0)
    with pytest.raises(KeyError):
        quick(env=Breaks, out="run")
    assert quick(env=Counter, out="run").step == 60


def test_a_copy_never_replaces_a_run_that_has_only_just_started():
    other = quick(steps=1)
    with pytest.raises(rl.UsageError, match="already holds a run"):
        quick(out="run", callbacks=[EveryStep(lambda _: other.save("run"))])
