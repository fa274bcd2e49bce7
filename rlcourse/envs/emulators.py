"""Atari games in other processes, which emulate while the training process updates its network.

Threads would not do, as the emulator holds Python's lock. Nor would ale-py's vector interface,
which cannot crop, seed a single game, or repeat our no-ops and sticky actions. A Dask worker may
not use multiprocessing or loky, so we start the processes ourselves.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

import gymnasium as gym

from rlcourse.envs.config import TaskConfig
from rlcourse.envs.factory import make
from rlcourse.errors import UsageError

PIPE_BYTES = 2**18  # so that an emulator seldom waits for its observations to be read
MOST_GAMES = 64  # in one process: a round's requests must fit the small pipes of Windows


class Emulators:
    """A process that builds `count` games, and steps them in the order in which it is asked."""

    def __init__(self, task: TaskConfig, count: int) -> None:
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            pipesize=PIPE_BYTES,
            start_new_session=True,  # Stop is for the training process, which finishes its step
        )
        self.replies: dict[int, Any] = {}
        self.send((task, count))

    def send(self, message: Any) -> None:
        with suppress(OSError):  # `receive` reports a process that has ended
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def receive(self, index: int) -> Any:
        """Wait for the next reply of the game at `index`."""
        try:
            while index not in self.replies:
                self.replies |= pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise UsageError(
                "An emulator's process ended unexpectedly. It may have run out of memory, or not "
                "know an id that you registered. Resume, or train with emulator_processes = 0."
            ) from None
        return self.replies.pop(index)

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:  # which closes the pipes, and waits
            pass


class RemoteGame(gym.Env):
    """Stands for one game of `emulators`. It has the spaces of `like`, and draws no pictures."""

    def __init__(self, emulators: Emulators, index: int, like: gym.Env) -> None:
        self.emulators, self.index, self.is_stepping = emulators, index, False
        self.observation_space, self.action_space = like.observation_space, like.action_space

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"This game is in another process, so it has no '{name}' here. To reach every game, "
            "train with emulator_processes = 0."
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.emulators.send((self.index, "reset", seed))
        return self.emulators.receive(self.index)

    def begin_step(self, action: Any) -> None:
        """Start emulating now. The next `step` must have the same action, and collects it."""
        self.emulators.send((self.index, "step", action))
        self.is_stepping = True

    def step(self, action: Any) -> Any:
        if not self.is_stepping:
            self.begin_step(action)
        self.is_stepping = False
        return self.emulators.receive(self.index)


def serve() -> None:
    """Answer the requests of `Emulators`, until the process that made them has gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the emulator prints must not pass for a reply
    with suppress(EOFError, OSError), replies:
        task, count = pickle.load(requests)
        games = [make(task) for _ in range(count)]
        while True:
            index, method, argument = pickle.load(requests)
            game = games[index]
            reply = game.step(argument) if method == "step" else game.reset(seed=argument)
            pickle.dump({index: reply}, replies)
            replies.flush()
