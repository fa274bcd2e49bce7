"""A run's agents through training, for a slider to move over."""

from collections.abc import Iterable, Mapping
from typing import Any

import ipywidgets

from rlcourse import envs
from rlcourse.errors import UsageError
from rlcourse.run import Run


def environment_of(runs: Mapping[str, Run], name: str) -> Any:
    """The environment of the first run, once it is certain that all trained on `name`."""
    if not isinstance(runs, Mapping) or not all(isinstance(run, Run) for run in runs.values()):
        raise UsageError(
            "This figure shows single runs, and not lists of seeds. For one that compares runs, "
            "pass {label: seeds[0] for label, seeds in runs.items()}."
        )
    tasks = [run.task for run in runs.values()]
    if {task.env for task in tasks} != {f"rlcourse/{name}-v0"}:
        raise UsageError(f"This figure needs runs on rlcourse/{name}-v0.")
    return envs.make(tasks[0])


def agents_by_step(runs: Mapping[str, Run]) -> dict[int, list[Any]]:
    """At each step at which all the runs have a snapshot, their agents in order."""
    snapshots = [run.snapshots() for run in runs.values()]
    steps = sorted(set.intersection(*map(set, snapshots)))
    if len(steps) < 2:
        raise UsageError('This figure needs snapshots. Train with config={"snapshot_every": 100}.')
    return {step: [each[step].agent for each in snapshots] for step in steps}


def step_slider(steps: Iterable[int], start: int = -1, unit: str = "steps") -> Any:
    options, label = list(steps), f"{unit} of training"
    return ipywidgets.SelectionSlider(options=options, value=options[start], description=label)
