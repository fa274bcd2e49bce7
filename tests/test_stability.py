"""What users have written or stored must keep working."""

import inspect
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import rlcourse as rl
from rlcourse import agents, claims, classroom, cli, envs, memory, networks, plots, presets, rules
from rlcourse.training.config import Config
from rlcourse.workshops import Workshop

HERE = Path(__file__).parent
QUERIES = "lookup", "key", "remember", "policy", "action_value", "skip_values", "repetition_chances"


def surface():
    """Each public name, with its arguments in order, or its keys or flags."""
    things = {
        f"{m.__name__}.{n}": getattr(m, n)
        for m in (rl, rules, plots, classroom, claims)
        for n in m.__all__
    }
    for owner in (rl.Run, rl.Sweep, rl.Callback, agents.Agent, Workshop):
        things |= {f"{owner.__name__}.{n}": t for n, t in vars(owner).items() if n[0] != "_"}
    for agent in agents.ALGORITHMS.values():
        things |= {f"{agent.__name__}.{n}": getattr(agent, n) for n in QUERIES if hasattr(agent, n)}
    found = {
        name: list(inspect.signature(thing).parameters) if inspect.isfunction(thing) else []
        for name, thing in things.items()
    }
    found |= {f"{m.__name__}.{n}": [] for m in (agents, envs, memory, networks) for n in m.__all__}
    found |= {name: list(getattr(agents, name)._fields) for name in ("Decision", "Step")}
    found |= {f"preset {name}": [] for name in presets.descriptions()}
    for preset in presets.descriptions():
        config = Config(*presets.find(preset)[1])
        found |= {f"key {config.algorithm} {key}": [] for key in config}
    for name, command in typer.main.get_command(cli.app).commands.items():
        flags = [flag for parameter in command.params for flag in parameter.opts if flag[0] == "-"]
        found |= {f"command {name} {flag}".strip(): [] for flag in ["", *flags]}
    return found


def test_the_public_surface_only_grows():
    promised, today = json.loads((HERE / "public_surface.json").read_text()), surface()
    assert {
        name: today.get(name, [None])[: len(args)] for name, args in promised.items()
    } == promised
    assert promised.keys() == today.keys(), (
        "names may be added to public_surface.json, never removed"
    )


@pytest.mark.parametrize("given", [{}, {"action_repeat": 2, "vector_history": 2}])
def test_a_subclass_keeps_its_keys_when_the_package_gains_their_names(given):
    class Keys(agents.DQN.Config):
        action_repeat: int = 4
        vector_history: int = 3

    mine = type("Mine", (agents.DQN,), {"Config": Keys})
    config = given | {"eval_episodes": 0, "eval_every": 0}
    run = rl.train("dqn-cartpole", steps=100, agent=mine, config=config, progress=False)
    assert run.resume(200, progress=False).agent.config.action_repeat == (2 if given else 4)
    assert run.episodes["return"].tolist() == run.episodes["length"].tolist()
    assert (run.agent.observation_space.shape, run.task.vector_history) == ((4,), 1)


@pytest.mark.parametrize("name", [f"format-1-{algorithm}" for algorithm in agents.ALGORITHMS])
def test_a_stored_run_opens_evaluates_and_resumes(name):
    run = rl.load(shutil.copytree(HERE / "stored_runs" / name, name), device="cpu")
    assert run.step == 200
    again = run.evaluate(episodes=run.config["eval_episodes"], seed=run.config["seed"])
    assert again.predicted.mean() == pytest.approx(run.evaluations["predicted"][-1], abs=1e-4)
    games = run.episodes["return"].tolist()
    assert run.resume(300, progress=False).episodes["return"].tolist()[: len(games)] == games
    assert run.step == 300


def test_importing_the_package_loads_nothing_heavy():
    heavy = {"matplotlib", "ipywidgets", "ale_py", "cv2", "scipy", "pygame", "faiss", "numba"}
    heavy |= {"distributed", "nbgrader", "nbformat"}
    code = f"import sys, rlcourse; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
