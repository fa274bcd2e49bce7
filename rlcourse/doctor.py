"""Checks that this machine can run the course."""

import importlib.util
import shutil
from collections.abc import Callable

import psutil
import torch

from rlcourse import api
from rlcourse.storage.record import package_versions
from rlcourse.training.devices import CUDA_ADVICE, available_devices, pick_device, training_fault

MEND = "Install the course again. In a clone, run `python start.py`, and use what it opens."


def _machine() -> str:
    memory = psutil.virtual_memory().total / 1e9
    devices = ", ".join(available_devices())
    cores, auto = psutil.cpu_count(), pick_device("auto")
    return f"{cores} cores, {memory:.0f} GB; devices: {devices}; large agents train on {auto}"


def torch_build_advice() -> str:
    """Say whether another build of torch would suit this machine better."""
    has_driver, has_cuda_build = bool(shutil.which("nvidia-smi")), bool(torch.version.cuda)
    if has_driver and not has_cuda_build:
        return "a CPU build, beside an NVIDIA driver. To use the GPU: python start.py --torch cuda"
    if not has_cuda_build:
        return "a build without CUDA, which suits this machine"
    build = f"a build for CUDA {torch.version.cuda}"
    if not has_driver and "cuda" not in available_devices():
        return f"{build}, with no NVIDIA driver. A far smaller one: python start.py --torch cpu"
    fault = training_fault("cuda")
    return f"{build}, which cannot train here: {fault} {CUDA_ADVICE}" if fault else build


def _training() -> str:
    config = {"learning_starts": 20, "eval_episodes": 0, "log_level": "error"}
    device = pick_device("auto")  # left to itself, so small an agent would pass over a GPU
    run = api.train(
        "dqn-cartpole", steps=40, config=config, device=device, progress=False, keep=False
    )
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


def _sandbox() -> str:
    from rlcourse_teaching import sandbox

    if cause := sandbox.fault():
        return f"MISSING, which matters only to `rlcourse grade`: {cause}. {sandbox.advice()}"
    return "isolates the notebooks that `rlcourse grade` runs"


CHECKS: dict[str, Callable[[], str]] = {
    "versions": lambda: ", ".join(" ".join(pair) for pair in package_versions().items()),
    "machine": _machine,
    "torch": torch_build_advice,
    "training": _training,
    "atari": _atari,
    "notebooks": _notebooks,
    "extras": _extras,
    "sandbox": _sandbox,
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
