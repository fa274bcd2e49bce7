"""Trains an agent on each probe environment, and compares what it learned with the true values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rlcourse.api import train
from rlcourse.envs.probes import PROBES, Probe
from rlcourse.training.stopping import stopping_at_once

TOLERANCE = 0.1


@dataclass(frozen=True)
class ProbeReport:
    """The true and the learned Q-table (state × action) of each probe."""

    true: dict[str, np.ndarray]
    learned: dict[str, np.ndarray]

    @property
    def failed(self) -> list[str]:
        return [
            name
            for name, true in self.true.items()
            if not np.allclose(self.learned[name], true, rtol=0, atol=TOLERANCE)
        ]

    def __repr__(self) -> str:
        lines = [f"  {'probe':<15} {'true Q(s, a)':<25} learned"]
        for name, true in self.true.items():
            mark = "✗" if name in self.failed else "✓"
            lines.append(f"{mark} {name:<15} {_row(true):<25} {_row(self.learned[name])}")
        if self.failed:
            first = PROBES[self.failed[0]]
            lines += [f"In {self.failed[0]}, {first.story}.", f"Check {first.suspect}."]
        else:
            lines += [f"Every value is within {TOLERANCE} of the truth."]
        return "\n".join(lines)


def _row(table: np.ndarray) -> str:
    return " ".join(f"{q:5.2f}" for q in table.flat)


def probe(
    preset: str = "dqn-probe",
    *,
    rules: Mapping[str, Callable] | None = None,
    config: Mapping[str, Any] | None = None,
    **options: Any,
) -> ProbeReport:
    """Run the probe environments, simplest first. Further keywords are those of `train`."""
    true, learned = {}, {}
    options |= {"rules": rules, "config": config, "progress": False}
    stopped = "Stopped. The probes take seconds, so nothing is kept. Run them again."
    with stopping_at_once(stopped), TemporaryDirectory(prefix="rlcourse-") as scratch:
        for name in PROBES:
            run = train(preset, env=name, **{"out": Path(scratch, name), **options})
            true[name] = Probe(name).optimal_q_values(run.config["gamma"])
            learned[name] = np.array([*map(run.agent.q_values, range(len(true[name])))])
    return ProbeReport(true, learned)
