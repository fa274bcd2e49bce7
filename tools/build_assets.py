"""Trains the shipped curves and agents that assets/experiments.toml lists.

python tools/build_assets.py NAME [SEED ...]

It is `rl.sweep`, after which each run is trimmed to what ships. Runs wait in runs/assets until
then, so the same command resumes after a stop. Set RLCOURSE_SCHEDULER to a Dask scheduler's address
to train there.
"""

import os
import shutil
import sys
import tomllib
from pathlib import Path

import rlcourse as rl
from rlcourse.api import ASSETS
from rlcourse.storage.folder import Folder
from rlcourse.storage.table import STAMP

TABLES = ("episodes", "evaluations", "metrics")
UNFINISHED = Path(__file__).parents[1] / "runs" / "assets"


def ship(run: rl.Run, target: Path, files: tuple[str, ...], command: str) -> None:
    shutil.rmtree(target, ignore_errors=True)
    record = Folder(run.folder).read_record()
    Folder(target).write_record(record.model_copy(update={"command": command}))
    for name in files:
        shutil.copyfile(run.folder / name, target / name)


def seeds_of(experiment: dict) -> list[int]:
    first, last = experiment["seeds"]
    return [*experiment.get("earlier_seeds", []), *range(first, last + 1)]


def build(name: str, seeds: list[int]) -> None:
    experiment = tomllib.loads((ASSETS / "experiments.toml").read_text(encoding="utf-8"))[name]
    curves = tuple(f"{table}.csv" for table in experiment.get("tables", TABLES))
    arm = {"preset": experiment.get("preset", name), "config": experiment.get("config")}
    arm["init"] = rl.Transfer(**experiment["init"]) if "init" in experiment else None
    where = {"workers": experiment.get("workers")}
    if scheduler := os.environ.get("RLCOURSE_SCHEDULER"):
        where = {"scheduler": scheduler}
    listed = {f"seed-{seed}" for seed in seeds_of(experiment)}
    for shipped in (ASSETS / "curves" / name).glob("seed-*"):
        if shipped.name not in listed:
            shutil.rmtree(shipped)
    seeds = seeds or seeds_of(experiment)
    runs = rl.sweep({name: arm}, seeds, UNFINISHED / name, device="cpu", **where)[name]
    for run in runs:
        seed = run.config["seed"]
        command = f"python tools/build_assets.py {name} {seed}"
        target = ASSETS / "curves" / name / f"seed-{seed}"
        ship(run, target, curves, command)
        if "evaluation_columns" in experiment:
            table = rl.load(target).evaluations
            table.columns = {
                c: table.columns[c] for c in (*STAMP, *experiment["evaluation_columns"])
            }
            table.write()
        if seed == experiment.get("agent_seed"):
            target = ASSETS / "agents" / experiment.get("agent_name", name)
            ship(run, target, (*curves, "agent.safetensors"), command)
        shutil.rmtree(run.folder)  # or a later build would take it for its own


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    build(sys.argv[1], [int(seed) for seed in sys.argv[2:]])
