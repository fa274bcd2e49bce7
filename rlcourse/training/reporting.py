"""The callbacks that report on a run: metrics.csv and the log, TensorBoard, and a progress bar."""

import math
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from rlcourse.errors import require_extra
from rlcourse.storage.folder import Folder
from rlcourse.storage.table import STAMP
from rlcourse.training.callbacks import Best, is_due
from rlcourse.training.config import Config
from rlcourse.training.loop import Callback, Training

LEVELS = "debug", "info", "warning", "error"


class Log(Callback):
    """Adds a row to metrics.csv and a line to train.log at intervals."""

    def __init__(self, config: Config, folder: Folder) -> None:
        self.folder, self.level = folder, config.loop.log_level

    def write(self, line: str, level: str = "info") -> None:
        """Add a line to train.log, and print it too if `log_level` asks for that."""
        # On a full disk the tables stop the run, with a message.
        with suppress(OSError), self.folder.log.open("a", encoding="utf-8") as file:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), level.upper(), line, file=file)
        if LEVELS.index(level) >= LEVELS.index(self.level):
            stream = sys.stdout if level == "info" else sys.stderr
            tqdm.write(line, stream)  # which keeps clear of the progress bar

    def on_start(self, training: Training) -> None:
        self.best = None
        training.tables.metrics.listeners.append(partial(self._write_row, "training"))
        training.tables.evaluations.listeners.append(partial(self._write_row, "evaluation"))
        if training.config.loop.best_by == "training":
            self.best = Best(training, self.folder.best, training.tables.metrics, "mean_return")
        self.write(f"training from step {training.clock.step} on {training.agent.device}")

    def on_step(self, training: Training) -> None:
        clock, settings = training.clock, training.config.loop
        episode_is_due = is_due(clock.episode, settings.log_every_episodes)
        if is_due(clock.step, settings.log_every) or (episode_is_due and training.player.game_over):
            self._add_row(training)

    def _add_row(self, training: Training) -> None:
        settings, tables = training.config.loop, training.tables
        row = training.stamp() | training.metrics.take_means()
        if hasattr(training.agent, "updates"):
            row["updates"] = training.agent.updates
        recent = slice(-(settings.log_every_episodes or 100), None)
        if returns := tables.episodes.columns["return"][recent]:
            mean = fmean(returns)
            best = max(mean, tables.metrics.last().get("best_mean_return", -math.inf))
            row |= {"last_return": returns[-1], "mean_return": mean, "best_mean_return": best}
            row["mean_length"] = fmean(tables.episodes.columns["length"][recent])
            if self.best:
                self.best.offer(mean)
        tables.metrics.append(row)

    def _write_row(self, kind: str, row: Mapping[str, float]) -> None:
        whole = *STAMP, "updates"
        values = (f"{name}={value:.{10 if name in whole else 4}g}" for name, value in row.items())
        self.write(" ".join([kind, *values]))


class TensorBoard(Callback):
    """Mirrors the tables as scalars, and adds histograms of every parameter and gradient."""

    def __init__(self, folder: Folder) -> None:
        require_extra("tensorboard", "tensorboard")
        self.folder = folder
        self.writer: Any = None

    def on_start(self, training: Training) -> None:
        from torch.utils.tensorboard import SummaryWriter

        step = training.clock.step  # points that a killed run wrote beyond this are hidden
        self.writer = SummaryWriter(str(self.folder.tensorboard), purge_step=step and step + 1)
        for name, table in training.tables._asdict().items():
            table.listeners.append(partial(self._write_scalars, name))
        training.tables.metrics.listeners.append(lambda _: self._write_agent(training))

    def _write_scalars(self, table: str, row: Mapping[str, float]) -> None:
        for column in row.keys() - set(STAMP):
            self.writer.add_scalar(f"{table}/{column}", row[column], int(row["step"]))

    def _write_agent(self, training: Training) -> None:
        step = training.clock.step
        self.writer.add_scalar("metrics/learning_started", "q" in training.tables.metrics, step)
        self.writer.add_scalar("metrics/episodes", training.clock.episode, step)
        for owner, module in vars(training.agent).items():
            if isinstance(module, torch.nn.Module):
                for name, parameter in module.named_parameters(prefix=owner):
                    if parameter.requires_grad:
                        self.writer.add_histogram(f"parameters/{name}", parameter, step)
                    if parameter.grad is not None:
                        self.writer.add_histogram(f"gradients/{name}", parameter.grad, step)

    def close(self) -> None:
        if self.writer:
            self.writer.close()


class ProgressBar(Callback):
    def __init__(self, title: str) -> None:
        self.title = title
        self.bar: Any = None

    def on_start(self, training: Training) -> None:
        spent, budget, unit = training.progress()
        self.bar = tqdm(desc=self.title, initial=spent, total=budget, unit=unit, mininterval=0.5)

    def on_episode(self, training: Training) -> None:
        recent = training.tables.episodes.columns["return"][-10:]
        self.bar.set_postfix_str(f"return {sum(recent) / len(recent):.1f}", refresh=False)

    def on_step(self, training: Training) -> None:
        self.bar.update(training.progress()[0] - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
