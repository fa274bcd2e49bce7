"""Tabular TempoRL against Q-learning, in the measures of Biedenkapp et al. (2021), Table E1.

    python benchmarks/temporl_grids.py --grid zigzag --epsilon linear

R is the mean of (return + 1) / 2 over a run's greedy evaluations, and D their mean number of
decisions. The paper evaluates after every episode; every tenth samples the same curve.
"""

import argparse

import numpy as np

import rlcourse as rl

SCHEDULES = {
    "linear": {"epsilon_decay": "linear", "epsilon_end": 0},
    "geometric": {"epsilon_decay": "geometric", "epsilon_end": 1e-6},
    "constant": {"epsilon_decay": "constant", "epsilon_end": 0.1},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grid", choices=["cliff", "bridge", "zigzag"], default="zigzag")
    parser.add_argument("--epsilon", choices=SCHEDULES, default="linear")
    parser.add_argument("--seeds", type=int, default=10, help="how many, from 100 up")
    options = parser.parse_args()
    config = {**SCHEDULES[options.epsilon], "eval_every_episodes": 10, "eval_starts": 1}
    for algorithm in ("q", "temporl-q"):
        preset, by_seed = f"{algorithm}-{options.grid}-paper", []
        for seed in range(100, 100 + options.seeds):
            table = rl.train(
                preset, seed=seed, config=config, progress=False, keep=False
            ).evaluations
            by_seed.append(((table["return"].mean() + 1) / 2, table["decisions"].mean()))
        r, d = np.transpose(by_seed)
        print(f"{preset}, {options.epsilon} ε: R = {r.mean():.3f}, D = {d.mean():.1f}")
        print(f"  by seed: R {r.round(2).tolist()}, D {d.round(1).tolist()}", flush=True)
