import subprocess
import sys

import pytest

import rlcourse as rl
from rlcourse import claims, plots
from rlcourse.claims.benchmarks import every_recipe
from rlcourse.sweeps import jobs
from rlcourse.training.config import Config


@pytest.mark.parametrize("name", every_recipe())
def test_the_shipped_benchmarks_come_from_todays_recipes(name):
    recipe, runs = claims.recipe(name), claims.benchmark(name)
    planned = jobs.plan(recipe.arms(), recipe.envs, recipe.seeds, "cpu")
    assert len(planned) == len([*recipe.folder.rglob("run.json")])
    for job in planned:
        run = runs[job.env][job.label][recipe.seeds.index(job.plan.config.loop.seed)]
        assert Config(run.config) == job.plan.config
        assert run.evaluations["step"][-1] == run.config["steps"]


def test_reading_the_shipped_benchmarks_needs_no_optional_package():
    code = """
import sys
sys.modules.update(dict.fromkeys(["minatar", "mujoco", "popgym", "pandas"]))
from rlcourse import claims, plots
for name, recipe in claims.benchmarks.every_recipe().items():
    runs = claims.benchmark(name)
    plots.benchmark_curves(runs), runs.compare().markdown(), runs.summary()
    assert all(claims.movie(name, env).description for env in recipe.movies)
"""
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


def test_a_wrong_name_is_explained():
    with pytest.raises(rl.UsageError, match="Did you mean"):
        claims.benchmark("minitar")
    with pytest.raises(rl.UsageError, match="It has: Breakout"):
        claims.movie("minatar", "Pong")


def test_seconds_leave_out_the_evaluation_before_training():
    runs = claims.benchmark("episodic").only("DQN")
    assert runs["Frostbite"]["DQN"][0].evaluations["seconds"][0] > 0
    for ax in plots.benchmark_curves(runs, x="seconds").figure.axes:
        assert min(line.get_xdata()[0] for line in ax.lines if line.get_linestyle() == "-") == 0
    run = runs["Frostbite"]["DQN"][0]
    alone = plots.curves(run, table="evaluations", x="seconds", mark_evaluation=True)
    curve, star = (line.get_xdata() for line in alone.figure.axes[0].lines)
    assert (curve[0], curve[-1]) == (0, star[0])
