"""The environment and the snapshots of the runs that a widget follows through training."""

from collections.abc import Iterable, Mapping
from typing import Any

from rlcourse import envs
from rlcourse.errors import UsageError
from rlcourse.plots.output import selector
from rlcourse.run import Run


def environment_of(runs: Mapping[str, Run], name: str) -> Any:
    """Check that all the runs trained on the environment `name`, and build the first run's."""
    if not isinstance(runs, Mapping) or not all(isinstance(run, Run) for run in runs.values()):
        raise UsageError(
            "This figure shows single runs, and not lists of seeds. For one that compares runs, "
            "pass {label: seeds[0] for label, seeds in runs.items()}."
        )
    tasks = [run.task for run in runs.values()]
    if {task.env for task in tasks} != {f"rlcourse/{name}-v0"}:
        raise UsageError(f"This figure needs runs on rlcourse/{name}-v0.")
    return envs.make(tasks[0])


def agents_by_step(*runs: Run) -> dict[int, list[Any]]:
    """Return the runs' agents at each step at which all of them have a snapshot."""
    snapshots = [run.snapshots() for run in runs]
    steps = sorted(set.intersection(*map(set, snapshots)))
    if len(steps) < 2:
        raise UsageError('This figure needs snapshots. Train with config={"snapshot_every": 100}.')
    return {step: [each[step].agent for each in snapshots] for step in steps}


def step_slider(steps: Iterable[int], start: int = -1) -> Any:
    return selector("steps of training", steps, start)
