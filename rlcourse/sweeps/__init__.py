"""`sweep`: many runs at once, on this machine or a cluster."""

import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from rlcourse import api
from rlcourse.errors import UsageError
from rlcourse.files import locked
from rlcourse.machine import pick_device
from rlcourse.run import Run, whole_number
from rlcourse.storage.folder import Folder
from rlcourse.sweeps.cluster import run_on_dask
from rlcourse.sweeps.jobs import Arms, Job, plan
from rlcourse.sweeps.local import default_workers, run_locally


class SweepError(UsageError):
    """Some runs failed. `runs` holds the others, as `sweep` would have returned them."""

    runs: dict[str, list[Run]]


def sweep(
    arms: Arms,
    seeds: Iterable[int],
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    device: str = "auto",
    progress: bool = True,
) -> dict[str, list[Run]]:
    """Train each arm on each seed, and return each arm's runs by its label, ready for `plots`.

    If a run fails, the others still finish, and the error that follows has them as `.runs`.

    Args:
        arms: Presets or TOML files; or, by label, keywords of `train`: `preset`, and any of `env`,
            `steps`, `episodes`, `config`, `rules`, `network`, `optimizer`, `agent` and `init`.
        out: A folder, in which each run is LABEL/seed-N. The same call again skips finished runs
            and resumes the rest. It knows your own code only by name, so after editing that,
            choose another folder. Without `out`, the runs last until they are saved or dropped.
        workers: Processes on this machine. By default, as many as have cores and memory.
        scheduler: The address of a Dask scheduler, or a Dask cluster, to train on instead.
        progress: Print a line for each run as it ends.
    """
    if workers is not None and scheduler is not None:
        raise UsageError("A scheduler has workers of its own. Give workers or scheduler, not both.")
    workers = None if workers is None else whole_number("workers", workers, least=1)
    if scheduler is None:
        pick_device(device)
    scratch = tempfile.TemporaryDirectory(prefix="rlcourse-") if out is None else None
    root = Folder(scratch.name if scratch else out or ".")
    jobs = plan(arms, seeds, root.path, str(device))
    if root.record.exists():
        raise UsageError(f"{root.path} holds a single run. Choose another folder for the sweep.")
    with locked(root.path):
        for job in jobs:
            job.refuse_other_runs()
        left = [job for job in jobs if not job.folder.exists()]
        if progress and len(left) < len(jobs):
            print(f"{len(jobs) - len(left)} of {len(jobs)} runs have finished already.")
        failures = _train(left, root.path, workers, scheduler, progress) if left else {}

    runs: dict[str, list[Run]] = {job.label: [] for job in jobs}
    for job in jobs:
        if job not in failures:
            run = api.load(
                job.folder, device="auto" if scheduler else device, **vars(job.plan.parts)
            )
            run._scratch = scratch  # the folder goes with the last of its runs
            runs[job.label].append(run)
    if failures:
        job, cause = next(iter(failures.items()))
        error = SweepError(
            f"{len(failures)} of {len(jobs)} runs failed, and the rest are kept. Mend the cause "
            f"and run the sweep again. The first was {job}: {cause}"
        )
        error.runs = runs
        raise error
    return runs


def _train(
    jobs: list[Job], out: Path, workers: int | None, scheduler: Any, progress: bool
) -> dict[Job, str]:
    if scheduler is None:
        outcomes = run_locally(jobs, workers or default_workers(jobs), out)
    else:
        outcomes = run_on_dask(jobs, scheduler)
    failures = {}
    with closing(outcomes):
        for count, (job, failure) in enumerate(outcomes, 1):
            if failure:
                failures[job] = failure
            if progress:
                report = f"FAILED. {failure}" if failure else _result(job)
                print(f"[{count}/{len(jobs)}] {job}: {report}", flush=True)
    return failures


def _result(job: Job) -> str:
    last = api.load(job.folder, device="cpu").evaluations.last()
    return "return {return:.4g} after {seconds:.0f} s".format(**last) if last else "finished"
