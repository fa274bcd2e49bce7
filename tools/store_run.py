"""Stores a short run of a new algorithm, which the tests then hold every later release to.

python tools/store_run.py PRESET
"""

import sys
from pathlib import Path

import rlcourse as rl
from rlcourse.api import prepare
from rlcourse.storage.record import FORMAT

STORED = Path(__file__).parents[1] / "tests" / "stored_runs"
SMALL = {"hidden": [4], "replay_size": 100, "batch_size": 4, "learning_starts": 100}
SMALL |= {"max_episode_steps": 30, "eval_episodes": 2, "log_level": "error"}

if __name__ == "__main__":
    known = prepare(preset := sys.argv[1]).config
    config = {key: value for key, value in SMALL.items() if key in known}
    out = STORED / f"format-{FORMAT}-{known.algorithm}"
    rl.train(preset, steps=200, config=config, out=out, device="cpu")
    for file in (".lock", "train.log"):
        (out / file).unlink(missing_ok=True)
