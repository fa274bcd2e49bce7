"""One workshop's parts: the learner's where they pass, and elsewhere the one-page agent's."""

import inspect
import random
import traceback
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
import torch

import rlcourse
from rlcourse.classroom.probing import ProbeReport
from rlcourse.classroom.source import Listing
from rlcourse.classroom.verdicts import Mistake
from rlcourse.errors import UsageError, nearest
from rlcourse.training.devices import pick_device, torch_settings
from rlcourse.training.stopping import stopping_at_once
from rlcourse.workshops import probes
from rlcourse.workshops.checks import WORKSHOPS
from rlcourse.workshops.live import Watched, shipped_runs

STOPPED = "Stopped. Run the cell again to start afresh."
PASSED, FAILED = "\x1b[1;32m✓ {}\x1b[0m", "\x1b[1;31m✗ {}\x1b[0m"  # in green and in red
ON_THE_NETWORKS_DEVICE = (
    "A part must put the tensors that it gives a network on next(network.parameters()).device, "
    "and call .cpu() before .numpy(). The checks run on the CPU, whatever device trains."
)
ADVICE = {  # by the words in an error's message that call for it
    "same device": ON_THE_NETWORKS_DEVICE,
    "state_dict": "The network may be any module, so make its target network with copy.deepcopy.",
    "has no attribute": "Use only what the specifications promise. A check brings its own "
    "networks, and a part that does not pass yet is the solution's.",
}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Use one thread, and seed every generator that a learner might draw from."""
    with stopping_at_once(STOPPED), torch_settings(threads=1):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.manual_seed(seed)
        yield


class Workshop:
    """Checks the parts of one workshop: "dqn", "drqn", "mfec-nec" or "ddpg-temporl".

    The probes and the notebook train on `device`. The checks always run on the CPU.
    """

    def __init__(self, name: str, device: str | torch.device = "cpu") -> None:
        if name not in WORKSHOPS:
            raise UsageError(f"There is no workshop '{name}'. {nearest(name, WORKSHOPS)}")
        self.device = pick_device(device)
        self.checks, self.agents = WORKSHOPS[name], name.split("-")
        # Private copies of the files, so that a solution can call the learner's other parts.
        self.pages = [_fresh_copy(agent) for agent in self.agents]
        self.parts = {part: ChainMap(*self.pages)[part] for part in self.checks}
        self.solutions, self.passed = dict(self.parts), set[str]()

    def check(self, part: Any) -> Any:
        """Say whether a function or class is right. Return it if so, and else the solution."""
        name = self._known(getattr(part, "__name__", repr(part)))
        if part is self.solutions[name]:
            print(f"{name} is the solution now. Run the cell that defines yours to check that.")
            return part
        if problem := self.diagnose(part, name):
            print(f"{FAILED.format(name)}: {problem}\n  Until it passes, the solution stands in.")
            self.passed.discard(name)
            part = self.solutions[name]
        else:
            print(f"{PASSED.format(name)} passes. The workshop will use yours.")
            self.passed.add(name)
        for names in (self.parts, *self.pages):
            if name in names:
                names[name] = part
        return part

    def diagnose(self, part: Any, name: str) -> str | None:
        """Return what is wrong with `part`, or None if the check finds nothing."""
        try:
            with seeded(0):
                self.checks[name](part)
        except Mistake as mistake:
            return str(mistake)
        except NotImplementedError:
            return "not written yet: it still reaches `raise NotImplementedError`."
        except Exception as error:
            advice = "".join(f"\n  {say}" for words, say in ADVICE.items() if words in str(error))
            return f"it raised {type(error).__name__}: {error}{_learners_line(error)}{advice}"
        return None

    def solution(self, name: str) -> Listing:
        """Show the one-page agent's source for a part, folded."""
        return Listing(inspect.getsource(self.solutions[self._known(name)]), "Show a solution")

    def probe(self, agent: str, seed: int = 0) -> ProbeReport:
        """Train `agent`, made of the present parts, on the probe environments."""
        if agent not in self.agents:
            raise UsageError(f"This workshop has no agent '{agent}'. {nearest(agent, self.agents)}")
        with self._training(agent, seed):
            return probes.run(agent, SimpleNamespace(**self.parts), seed, self.device)

    @contextmanager
    def live(self, agent: str, env: gym.Env, seed: int = 0) -> Iterator[Watched]:
        """Seed everything, and give `env` a live curve over the reference runs of `agent`."""
        runs = shipped_runs(agent)
        with self._training(agent, seed):
            env.reset(seed=seed)
            env.action_space.seed(seed)
            watched = Watched(env, agent, runs)
            try:
                yield watched
            finally:
                watched.draw()

    def progress(self) -> None:
        """Say which parts are still the solutions'."""
        left = [name for name in self.checks if name not in self.passed]
        print(f"{len(self.passed)} of {len(self.checks)} parts are yours.")
        print(f"Still to write: {', '.join(left)}." if left else "You have written all of it.")

    @contextmanager
    def _training(self, agent: str, seed: int) -> Iterator[None]:
        """Say whose parts train, seed them, and explain an error that mixes devices."""
        self._say_whose(agent)
        try:
            with seeded(seed):
                yield
        except (RuntimeError, TypeError) as error:
            if self.device.type != "cpu" and self.device.type in str(error).lower():
                error.add_note(f'{ON_THE_NETWORKS_DEVICE} Or give the Workshop device="cpu".')
            raise

    def _say_whose(self, agent: str) -> None:
        """Say which of the parts that `agent` uses are still the solutions."""
        names = list(self.checks)
        if agent in self.agents:
            page = self.pages[self.agents.index(agent)]
            names = [name for name in names[: names.index(f"train_{agent}") + 1] if name in page]
        left = ", ".join(name for name in names if name not in self.passed)
        print(f"The solutions stand in for: {left}." if left else "Every part is yours.")

    def _known(self, name: str) -> str:
        if name not in self.checks:
            raise UsageError(f"This workshop has no part '{name}'. {nearest(name, self.checks)}")
        return name


def _fresh_copy(agent: str) -> dict[str, Any]:
    """Run a one-page agent's file again, and return the new module's names."""
    spec: Any = find_spec(f"rlcourse.minimal.{agent}")
    spec.loader.exec_module(module := module_from_spec(spec))
    return vars(module)


def _learners_line(error: Exception) -> str:
    """Quote the traceback's deepest line that is in neither the course nor a library."""
    libraries = tuple(
        str(Path(m.__file__ or "").parent) for m in (rlcourse, random, torch, np, gym)
    )
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.line and not frame.filename.startswith(libraries)]
    return f"\n  in {own[-1].name}, at: {own[-1].line}" if own else ""
