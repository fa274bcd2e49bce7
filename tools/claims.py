"""Retrains one of the claims in assets/claims.toml, and prints its scores."""

import argparse
import csv
import json
import shutil
import sys
from pathlib import Path
from typing import get_args

import numpy as np
from pydantic import TypeAdapter, ValidationError

import rlcourse as rl
from rlcourse import claims
from rlcourse.claims.claim import Record
from rlcourse.cli.options import parse_seeds
from rlcourse.sweeps import SweepError

Row = tuple[str, str]  # an arm's label, and a setting as JSON
Scores = dict[Row, dict[str, str]]

TUNING_SEEDS = [0, 1, 2, 3, 4]
NO_CURVES = {"eval_every": 0, "snapshot_every": 0}  # quicker, and changes no score


def retrain(claim: claims.Claim, seeds: list[int], as_json: bool, workers: int | None) -> None:
    arms = claim.arms(None if as_json else claim.arm, config=NO_CURVES)
    runs = rl.sweep(arms, seeds, workers=workers, device="cpu", progress=not as_json, keep=False)
    scores = {label: values.tolist() for label, values in claim.scores(runs).items()}
    if as_json:
        print(json.dumps({"method": scores.pop(claim.method), "baselines": scores}))
    else:
        print(f"\n{claims.table(claim, runs)}")


def planned(claim: claims.Claim, kind: Record) -> list[Row]:
    """List the rows that a record should have."""
    if kind == "dial":
        return [(label, str(value)) for label in claim.arm for value in claim.dial_values]
    if kind == "trials":
        return [(label, json.dumps(x)) for label, arm in claim.arm.items() for x in arm.trials()]
    return list(read(claim.record(kind)))


def read(path: Path) -> dict[Row, dict[str, str]]:
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
    return {(row["arm"], row["setting"]): row for row in rows}


def train(
    claim: claims.Claim, rows: list[Row], seeds: list[int], out: Path, workers: int | None
) -> Scores:
    """Score each row on each seed. A run that diverges scores nan."""
    arms = {}
    for label, setting in rows:
        change = json.loads(setting)
        config = change if isinstance(change, dict) else {"env_options": {claim.dial: change}}
        arms[f"{label} {setting}"] = claim.arms(label, config=config | NO_CURVES)[label]
    try:
        runs = rl.sweep(arms, seeds, out, workers=workers, device="cpu", progress=False)
    except SweepError as error:
        print(f"Recorded as nan: {error}")
        runs = error.runs
    scores = {}
    for row, (name, values) in zip(rows, claim.scores(runs).items(), strict=True):
        by_seed = dict(zip((run.config["seed"] for run in runs[name]), values, strict=True))
        scores[row] = {f"seed {seed}": f"{by_seed.get(seed, np.nan):.4g}" for seed in seeds}
    return scores


def checked_settings(text: str) -> str:
    """Return settings as a record spells them, so that equal ones share a row."""
    try:
        return json.dumps(TypeAdapter(dict).validate_json(text))
    except ValidationError:
        raise rl.UsageError(f"""{text} is not a JSON object, such as '{{"lr": 0.1}}'.""") from None


def record(claim: claims.Claim, seeds: list[int], options: argparse.Namespace) -> None:
    """Train the rows of a record, or only the scores that it lacks, and rewrite its file."""
    kind = options.record
    out = Path("runs", "claims", claim.record(kind).stem)  # so that a stopped command resumes
    added = [(label, checked_settings(config)) for label, config in options.add]
    kept = read(claim.record(kind)) if options.missing or added else {}
    columns = [f"seed {seed}" for seed in seeds]
    if any(row.keys() - {"arm", "setting", *columns} for row in kept.values()):
        raise rl.UsageError("The file has other seeds, which would be lost. Add them to --seeds.")
    table = {row: kept.get(row, {}) for row in planned(claim, kind) + added}
    lacking: dict[tuple[int, ...], list[Row]] = {}
    for row, known in table.items():
        lacking.setdefault(tuple(x for x in seeds if f"seed {x}" not in known), []).append(row)
    for some_seeds, rows in lacking.items():
        if some_seeds:
            for row, scores in train(claim, rows, [*some_seeds], out, options.workers).items():
                table[row] |= scores
    with claim.record(kind).open("w", encoding="utf-8", newline="") as file:
        lines = ([*row, *map(scores.get, columns)] for row, scores in table.items())
        csv.writer(file, lineterminator="\n").writerows([["arm", "setting", *columns], *lines])
    shutil.rmtree(out, ignore_errors=True)
    for label, by_setting in claim.recorded(kind).items():
        for setting, values in by_setting.items():
            print(f"{label}, {setting}: {values.mean():.3f}")


def default_seeds(claim: claims.Claim, kind: str | None) -> list[int]:
    if kind not in (None, "dial"):
        return TUNING_SEEDS
    shipped = [run.config["seed"] for run in claim.shipped(claim.method)[claim.method]]
    return shipped[:3] if kind == "dial" else shipped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help=", ".join(claims.every_claim()))
    parser.add_argument("--seeds", help="such as 200-209; by default, those of the shipped results")
    parser.add_argument("--workers", type=int, help="processes; by default, one for each core")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print each seed's score as JSON")
    output.add_argument(
        "--record",
        choices=get_args(Record),
        help="train the rows of this file in assets/claims, and rewrite it",
    )
    parser.add_argument("--missing", action="store_true", help="train only what that file lacks")
    parser.add_argument(
        "--add",
        nargs=2,
        action="append",
        default=[],
        metavar=("ARM", "JSON"),
        help="""train one more row, such as --add DQN '{"n_step": 2}'""",
    )
    options = parser.parse_args()
    if options.missing and not options.record:
        parser.error("--missing needs --record")
    if options.add and options.record not in ("variations", "attempts"):
        parser.error("--add needs --record variations or --record attempts")
    claim = claims.load(options.name)
    seeds = parse_seeds(options.seeds) if options.seeds else default_seeds(claim, options.record)
    if options.record:
        record(claim, seeds, options)
    else:
        retrain(claim, seeds, options.json, options.workers)


if __name__ == "__main__":
    try:
        main()
    except rl.UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
