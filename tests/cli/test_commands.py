import json
import sys

import pytest
from classwork import tiny_master

import rlcourse as rl
from rlcourse import cli, doctor, presets
from rlcourse.cli import lab


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments, status=0, stream=None):
        monkeypatch.setattr(sys, "argv", ["rlcourse", *arguments])
        with pytest.raises(SystemExit) as end:
            cli.main()
        out, err = capsys.readouterr()
        assert end.value.code == status, err
        return err if status and stream != "out" else out

    return run


def test_train_resume_evaluate(command):
    typed = [
        "LR=1e-2",
        "hidden=8,8",
        "double=True",
        "replay-size=1_000",
        "loss=Huber",
        "n_step=2e0",
    ]
    options = [word for setting in typed for word in ("--set", setting)]
    assert "Saved in" in command(
        "train", "DQN_CartPole", "--steps", "1e2", "--out", "run", *options
    )
    keys = "lr", "hidden", "double", "replay_size", "loss", "n_step"
    assert [rl.load("run").config[key] for key in keys] == [0.01, [8, 8], True, 1000, "huber", 2]
    assert "150 steps" in command("resume", "run", "--steps", "150")
    assert "Solved at" in command("resume", "run", "--steps", "900", "--solved-return", "1")
    result = json.loads(command("evaluate", "run", "--best", "--episodes", "3", "--json"))
    assert len(result["returns"]) == 3
    assert result["returns"] == result["lengths"] == result["decisions"]


@pytest.mark.parametrize(("options", "sticky"), [([], 0), (["--env", "ALE/Pong-v5"], 0.25)])
def test_an_atari_score_states_its_protocol(command, options, sticky):
    evaluate = "evaluate", "--pretrained", "dqn-atari", "--episodes", "1", *options
    assert f"sticky actions {sticky}," in command(*evaluate, "--set", "max_episode_steps=3")
    result = json.loads(command(*evaluate, "--set", "eval_episode_cap=3", "--json"))
    assert (result["protocol"]["sticky_actions"], result["returns"]) == (sticky, [None])


def test_runs_without_out_get_a_folder_each(command, tmp_path):
    for _ in range(3):
        command("train", "q-cliff", "--episodes", "1")
    assert len(list(tmp_path.glob("runs/q-cliff-*/run.json"))) == 3


def test_presets_prints_a_file_that_train_accepts(command, tmp_path):
    assert [line.split()[0] for line in command("presets").splitlines()] == [
        *presets.descriptions()
    ]
    text = command("presets", "dqn-pong").replace("\n", "\r\n")
    (tmp_path / "my é.toml").write_bytes(text.encode("utf-8-sig"))
    command("train", "my é.toml", "--steps", "1", "--out", "a", "--set", "eval_episodes=0")
    command("train", "dqn-pong", "--steps", "1", "--out", "b", "--set", "eval_episodes=0")
    assert rl.load("a").config == rl.load("b").config


def test_a_file_can_build_on_a_preset(command, tmp_path):
    (tmp_path / "mine.toml").write_text('base = "q-cliff"\nsteps = 1e1\nenv_options.slip = 0.1\n')
    command("train", "mine.toml", "--out", "run")
    assert (rl.load("run").step, rl.load("run").config["env_options"]) == (10, {"slip": 0.1})
    (tmp_path / "mine.toml").write_text("lr = = 1")
    assert "line 1" in command("train", "mine.toml", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train dqn-cartpol", "dqn-cartpole"),
        ("train dqn-cartpole --set lr", "KEY=VALUE"),
        ("train dqn-cartpole --steps many", "steps = 'many'"),
        ("presets q-clif", "q-cliff"),
        ("resume nowhere", "does not exist"),
        ("evaluate", "--pretrained"),
    ],
)
def test_a_wrong_call_exits_with_2_and_one_line(command, arguments, message):
    (line,) = command(*arguments.split(), status=2).splitlines()
    assert message in line


def test_doctor(command, monkeypatch, capsys):
    assert "Ready for the course" in command("doctor")
    monkeypatch.setattr(doctor, "CHECKS", {"broken": lambda: 1 / 0})
    command("doctor", status=1)
    assert not doctor.doctor()
    assert "FAILED  broken     ZeroDivisionError" in capsys.readouterr().out


def test_transfer(command):
    quiet = "--steps", "9", "--set", "eval_every=0", "--set", "eval_episodes=0"
    command("train", "dqn-harvest", "--init", "DQN_Catch", "--freeze", "2", "--out", "a", *quiet)
    command("train", "dqn-harvest", "--init", "a", "--keep-head", "--out", "b", *quiet)
    first, second = (rl.load(folder, device="cpu") for folder in "ab")
    assert (first.config["freeze"], second.config["freeze"]) == (2, 0)
    assert first.agent.network.head[3].weight.equal(second.agent.network.head[3].weight)
    assert "--init RUN" in command("train", "dqn-harvest", "--freeze", "1", status=2)
    assert "does not exist" in command("train", "dqn-harvest", "--init", "nowhere", status=2)


def test_release_check_and_grade(command, tmp_path):
    command("release", str(tiny_master(tmp_path)), "--out", "class é/ada")
    assert "Not answered" in command("check", "class é/ada/tiny.ipynb", status=1, stream="out")
    said = command("grade", "tiny.ipynb", "class é", "--out", "marks", "--seconds", "60")
    assert "ada: to mark; the notebook is blank" in said
    assert "no assignment" in command("release", str(lab.LESSONS), "--out", "x", status=2)
