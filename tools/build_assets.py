"""Trains the shipped curves and agents that rlcourse/assets/experiments.toml lists.

python tools/build_assets.py NAME [SEED ...]

Each seed replaces its own folder, so several of these can run side by side.
"""

import shutil
import sys
import tomllib
from pathlib import Path

import rlcourse as rl
from rlcourse.api import ASSETS
from rlcourse.training.folder import Folder

TABLES = ("episodes", "evaluations", "metrics")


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
    for seed in seeds or seeds_of(experiment):
        preset, config = experiment.get("preset", name), experiment.get("config")
        init = rl.Transfer(**experiment["init"]) if "init" in experiment else None
        run = rl.train(preset, seed=seed, config=config, device="cpu", progress=False, init=init)
        command = f"python tools/build_assets.py {name} {seed}"
        ship(run, ASSETS / "curves" / name / f"seed-{seed}", curves, command)
        if seed == experiment.get("agent_seed"):
            ship(run, ASSETS / "agents" / name, (*curves, "agent.safetensors"), command)
        last_row = run.evaluations.last()
        print(f"{name}, seed {seed}: {last_row['return']:.1f} after {last_row['seconds']:.0f} s")


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    build(sys.argv[1], [int(seed) for seed in sys.argv[2:]])
