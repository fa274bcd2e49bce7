import numpy as np
import pytest
import torch
from helpers import checkpoint, quick, same

import rlcourse as rl
from rlcourse import rules

GPUS = [
    pytest.param(name, marks=pytest.mark.skipif(not present, reason=f"no {name} device"))
    for name, present in (("cuda", torch.cuda.is_available()), ("mps", torch.mps.is_available()))
]
CARTPOLE = {"env": "CartPole-v1"}
CALLERS = [
    ("dqn-cartpole", {}),
    ("double-cartpole", {"dueling": True}),
    ("drqn-catch", {"batch_size": 2}),
    ("mfec-mspacman", CARTPOLE),
    ("nec-cartpole", {}),
    ("ddpg-pendulum", {}),
    ("figar-pendulum", {}),
    ("temporl-ddpg-pendulum", {}),
    ("temporl-q-cliff", {}),
]


@pytest.mark.parametrize(("preset", "config"), CALLERS)
def test_a_learners_rules_are_the_ones_that_run(preset, config):
    called, plain = set(), quick(preset, config=config)

    def watched(name):
        return lambda *arguments: called.add(name) or getattr(rules, name)(*arguments)

    names = plain.agent.rules.keys() - {"transfer_weights"}  # which needs a source
    mine = quick(preset, config=config, rules={name: watched(name) for name in names})
    assert same(checkpoint(mine), checkpoint(plain))
    assert called == names


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(("preset", "config"), [*CALLERS, ("dqn-pong", {})])
def test_a_gpu_run_opens_and_goes_on_with_a_cpu(preset, config, gpu):
    run = quick(preset, config=config, device=gpu)
    on_cpu, observation = rl.load(run.folder, device="cpu"), run.play(steps=1).observations[0]
    assert np.allclose(run.agent.value(observation), on_cpu.agent.value(observation), atol=1e-2)
    assert on_cpu.resume(80, progress=False).step == 80
    assert rl.load(run.folder, device=gpu).resume(100, progress=False).step == 100
