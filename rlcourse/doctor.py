"""Checks that this machine can run the course."""

import importlib.util
from collections.abc import Callable

import psutil

from rlcourse import api
from rlcourse.machine import available_devices, pick_device
from rlcourse.storage.folder import package_versions

MEND = "Run `python start.py` in the course folder again, and use the JupyterLab that it opens."


def _machine() -> str:
    memory = psutil.virtual_memory().total / 1e9
    devices = ", ".join(available_devices())
    cores, auto = psutil.cpu_count(), pick_device("auto")
    return f"{cores} cores, {memory:.0f} GB; devices: {devices}; auto is {auto}"


def _training() -> str:
    config = {"learning_starts": 20, "eval_episodes": 0}
    run = api.train("dqn-cartpole", steps=40, config=config, progress=False)
    height, width, _ = run.play(steps=1).frames[0].shape
    return f"DQN updates on {run.agent.device}, and CartPole draws at {width}×{height}"


def _atari() -> str:
    episode = api.pretrained("dqn-pong").play(steps=5)
    return f"the shipped Pong agent loads and plays, with {len(episode.action_names)} actions"


def _notebooks() -> str:
    from rlcourse import plots

    plots.overestimation(trials=10)
    return "figures and widgets build"


def _extras() -> str:
    modules = {"tensorboard": "tensorboard", "video": "imageio_ffmpeg"}
    modules |= {"classroom": "nbgrader", "cluster": "distributed"}
    return ", ".join(
        f"{extra} {'installed' if importlib.util.find_spec(module) else 'not installed'}"
        for extra, module in modules.items()
    )


CHECKS: dict[str, Callable[[], str]] = {
    "versions": lambda: ", ".join(" ".join(pair) for pair in package_versions().items()),
    "machine": _machine,
    "training": _training,
    "atari": _atari,
    "notebooks": _notebooks,
    "extras": _extras,
}


def doctor() -> bool:
    """Print a line for each check, and return whether all passed."""
    healthy = True
    for name, check in CHECKS.items():
        try:
            print(f"ok      {name:<10} {check()}")
        except Exception as error:
            healthy = False
            print(f"FAILED  {name:<10} {type(error).__name__}: {error}")
    print("Ready for the course." if healthy else MEND)
    return healthy
