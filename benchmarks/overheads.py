"""What the live curve and the environment's checks cost a run, and what a second core gives.

python benchmarks/overheads.py [live] [checks] [sweep]
"""

import sys
import time
from statistics import median

import gymnasium as gym
import nbformat
from nbclient import NotebookClient

import rlcourse as rl
from rlcourse.envs.checking import Checked

PAIRS = 3
# The curve is timed in a real kernel, from inside the run: two runs differ by more than it costs.
IN_A_KERNEL = """
import time, rlcourse as rl
from rlcourse.plots.live import LiveCurve

def timed(method):
    def call(*arguments):
        started = time.perf_counter()
        method(*arguments)
        spent.append(time.perf_counter() - started)
    return call

for name in ("on_start", "on_step", "on_end"):
    setattr(LiveCurve, name, timed(getattr(LiveCurve, name)))
shares = []
for seed in range(PAIRS):
    spent, started = [], time.perf_counter()
    rl.train("dqn-cartpole", seed=seed, device="cpu", keep=False)
    shares.append(sum(spent) / (time.perf_counter() - started))
", ".join(f"{share:.1%}" for share in shares)
"""


def live() -> None:
    cell = nbformat.v4.new_code_cell(IN_A_KERNEL.replace("PAIRS", str(PAIRS)))
    NotebookClient(nbformat.v4.new_notebook(cells=[cell]), kernel_name="python3").execute()
    print("The live curve's share of a run:", cell.outputs[-1].data["text/plain"].strip("'"))


def checks() -> None:
    def microseconds_a_step(env: gym.Env, steps: int) -> float:
        env.reset(seed=0)
        started = time.process_time()
        for step in range(steps):
            if any(env.step(step % 2)[2:4]):
                env.reset()
        return 1e6 * (time.process_time() - started) / steps

    for seed in range(PAIRS):
        started = time.process_time()
        run = rl.train(
            "dqn-cartpole", seed=seed, config={"eval_episodes": 0}, progress=False, keep=False
        )
        whole = 1e6 * (time.process_time() - started) / run.step
        bare = gym.make("CartPole-v1", disable_env_checker=True)
        cost = median(
            microseconds_a_step(Checked(bare), run.step) - microseconds_a_step(bare, run.step)
            for _ in range(5)
        )
        print(f"The checks take {cost:.1f} µs of a step of {whole:.0f} µs: {cost / whole:.1%}")


def sweep() -> None:
    ratios = []
    for _ in range(PAIRS):
        seconds, results = [], []
        for workers in (1, 2):
            started = time.perf_counter()
            runs = rl.sweep(
                "dqn-cartpole", range(6), workers=workers, device="cpu", progress=False, keep=False
            )
            seconds.append(time.perf_counter() - started)
            results.append([run.episodes["return"].tolist() for run in runs["dqn-cartpole"]])
        ratios.append(seconds[0] / seconds[1])
        verdict = "the same" if results[0] == results[1] else "DIFFERENT"
        print(f"One worker {seconds[0]:.1f} s, two {seconds[1]:.1f} s, with {verdict} results")
    print(f"Median ratio {median(ratios):.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (live, checks, sweep)}
    for part in sys.argv[1:] or parts:
        parts[part]()
