"""Atari games in other processes."""

import psutil
import pytest
from helpers import EveryStep, checkpoint, quick, same

import rlcourse as rl

GAMES = {"num_envs": 3, "max_episode_steps": 25, "flicker": 0.1, "update_every": 16}


def emulators():
    children = psutil.Process().children()
    return [c for c in children if c.status() != "zombie" and "emulators" in " ".join(c.cmdline())]


def test_other_processes_change_no_number_even_through_a_resume_and_end_with_the_run():
    watch = EveryStep(lambda training: training.clock.step == 9 and len(emulators()))
    here = quick("dqn-pong", 130, GAMES | {"emulator_processes": 0}, callbacks=[watch])
    there = quick("dqn-pong", 97, GAMES | {"emulator_processes": 2}, callbacks=[watch])
    assert same(checkpoint(there.resume(130, progress=False)), checkpoint(here))
    assert (watch.seen[8], watch.seen[130 + 8], emulators()) == (0, 2, [])


def test_a_process_that_dies_is_named_and_the_checkpoint_stands():
    kill = EveryStep(lambda training: training.clock.step == 14 and emulators()[0].kill())
    with pytest.raises(rl.UsageError, match="emulator's process ended"):
        quick("dqn-pong", 40, GAMES | {"checkpoint_every": 10}, out="run", callbacks=[kill])
    assert rl.load("run").step == 10
