"""`sweep`: many runs at once, on this machine or a cluster."""

import shutil
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from rlcourse import api, notebook
from rlcourse.errors import UsageError, warn
from rlcourse.files import locked
from rlcourse.machine import check_device
from rlcourse.settings import whole_number
from rlcourse.stopping import StopButton, Stopped, interrupt, stopping_at_once
from rlcourse.storage.folder import RUNS, Folder
from rlcourse.storage.scratch import Scratch
from rlcourse.sweeps.cluster import run_on_dask
from rlcourse.sweeps.jobs import Arms, Job, digest, plan, preprocessing, whose_code
from rlcourse.sweeps.local import default_workers, run_locally
from rlcourse.sweeps.results import Sweep


class SweepError(UsageError):
    """Some runs failed. `runs` holds the others, as `sweep` would have returned them."""

    runs: Sweep


def sweep(
    arms: Arms,
    seeds: Iterable[int],
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    device: str = "auto",
    progress: bool = True,
) -> Sweep:
    """Train each arm on each seed, and return each arm's runs by its label, ready for `plots`.

    If a run fails, the others still finish, and the error that follows has them as `.runs`.

    Args:
        arms: Presets or TOML files; or, by label, keywords of `train`: `preset`, and any of `env`,
            `steps`, `episodes`, `config`, `rules`, `network`, `optimizer`, `agent` and `init`.
        out: A folder, in which each run is LABEL/seed-N. The same call again skips finished runs
            and resumes the rest, and refuses them if their settings or your code have changed.
            Without `out`, the runs last until they are saved or dropped; a sweep that is stopped
            or fails is kept in runs/ until the same call has finished it.
        workers: Processes on this machine. By default, as many as have cores and memory, and
            fit on the GPUs, over which they spread.
        scheduler: The address of a Dask scheduler, or a Dask cluster, to train on instead.
        progress: Print a line for each run as it ends, and then a summary.
    """
    if workers is not None and scheduler is not None:
        raise UsageError("A scheduler has workers of its own. Give workers or scheduler, not both.")
    workers = None if workers is None else whole_number("workers", workers, least=1)
    if scheduler is None:
        check_device(device)
    scratch = Scratch() if out is None else None
    root = Folder(scratch.path if scratch else out or ".")
    with stopping_at_once("Stopped before training began."):
        jobs = plan(arms, seeds, root.path, str(device))
    if root.record.exists():
        raise UsageError(f"{root.path} holds a single run. Choose another folder for the sweep.")
    for sentence in whose_code(arms, jobs):
        api._frontend().say_whose_code(sentence, progress)
    for text in preprocessing(jobs, progress):
        print(text, flush=True)
    # Without `out`, a stopped sweep waits here for the same call.
    shelf = (RUNS / f"stopped-sweep-{digest(jobs)}").absolute() if scratch else None
    with StopButton() as button:
        if shelf and shelf.is_dir():
            print(f"Going on with the stopped sweep in {shelf}")
            shutil.copytree(shelf, root.path, dirs_exist_ok=True)
        try:
            button.on_press(interrupt)
            failures = _train(jobs, root.path, workers, scheduler, progress)
            if shelf and not failures:
                shutil.rmtree(shelf, ignore_errors=True)
        except KeyboardInterrupt:
            with button.saving():
                raise Stopped(_keep_stopped(jobs, root.path, shelf)) from None

    runs = Sweep({job.label: [] for job in jobs})
    for job in jobs:
        if job not in failures:
            parts, where = vars(job.plan.parts), "auto" if scheduler else device
            runs[job.label].append(api.load(job.folder, device=where, **parts))
    if progress:
        print(runs.summary())
    if failures:
        job, cause = next(iter(failures.items()))
        error = SweepError(
            f"{len(failures)} of {len(jobs)} runs failed. {_shelve(root.path, shelf)}. Fix the "
            f"cause and run the sweep again. The first was {job}: {cause}"
        )
        error.runs = runs
        raise error
    return runs


def _train(
    jobs: list[Job], out: Path, workers: int | None, scheduler: Any, progress: bool
) -> dict[Job, str]:
    """Trains those that have not finished, and returns why any failed."""
    failures: dict[Job, str] = {}
    with locked(out):
        for remark in {job.refuse_other_runs() for job in jobs} - {""}:
            warn(remark)
        left = [job for job in jobs if not job.folder.exists()]
        if progress and len(left) < len(jobs):
            print(f"{len(jobs) - len(left)} of {len(jobs)} runs have finished already.")
        if not left:
            return failures
        if scheduler is None:
            outcomes = run_locally(left, workers or default_workers(left), out)
        else:
            outcomes = run_on_dask(left, scheduler)
        with closing(outcomes):
            for count, (job, failure) in enumerate(outcomes, 1):
                if failure:
                    failures[job] = failure
                if progress:
                    report = f"FAILED. {failure}" if failure else _result(job)
                    print(f"[{count}/{len(left)}] {job}: {report}", flush=True)
    return failures


def _shelve(root: Path, shelf: Path | None) -> str:
    """Puts an unfinished sweep where it outlasts the kernel, and says where that is."""
    if shelf:
        shutil.rmtree(partial := shelf.with_suffix(".partial"), ignore_errors=True)
        try:
            shutil.copytree(root, partial)
            shutil.rmtree(shelf, ignore_errors=True)
            partial.rename(shelf)
        except OSError as error:
            return f"The work so far could not be kept, so give an `out`: {error}"
    return f"The work so far is kept in {shelf or root}"


def _keep_stopped(jobs: list[Job], root: Path, shelf: Path | None) -> str:
    finished = f"{sum(job.folder.exists() for job in jobs)} of {len(jobs)} runs finished"
    again = "Run this cell" if notebook.shell() else "Start the same sweep"
    return f"Stopped, with {finished}. {_shelve(root, shelf)}\n{again} again to go on from there."


def _result(job: Job) -> str:
    last = api.load(job.folder, device="cpu").evaluations.last()
    return "return {return:.4g} after {seconds:.0f} s".format(**last) if last else "finished"
