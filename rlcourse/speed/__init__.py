"""Quicker ways to update and to act. No agent imports them, and every agent runs without."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from rlcourse.agents import DRQN, NEC, Agent
from rlcourse.agents.descent import Descent
from rlcourse.speed import direct, graphs, traced
from rlcourse.speed.overlap import OverlappedDescent

# Rules that run before or after the gradient step, and so are never recorded.
OUTSIDE_THE_GRAPH = {
    "epsilon_schedule",
    "n_step_return",
    "skip_transitions",
    "soft_update",
    "transfer_weights",
}


def keep_freed_memory() -> None:
    """Once it has freed one large block, glibc stops returning each batch's memory to Linux."""
    np.empty(2**24, np.uint8)


def accelerate(
    agent: Agent, undisturbed: bool = True, unwatched: bool = False
) -> AbstractContextManager:
    """Replace each of the agent's plain descents by the quickest that suits it.

    `undisturbed` says that no callback changes the agent between its updates, and `unwatched`
    that none even uses it. The shortcuts that need the latter last for the returned context.
    """
    keep_freed_memory()
    undisturbed &= not agent.is_subclassed
    # A learner's code might count calls or print, so it must really run. DRQN's batches vary in
    # shape, and NEC's update goes through the host's memory.
    own_code = agent.own_network or agent.own_optimizer or agent.own_rules - OUTSIDE_THE_GRAPH
    replayable = undisturbed and not own_code and not isinstance(agent, DRQN | NEC)
    for name, plain in vars(agent).items():
        if type(plain) is not Descent:
            continue
        on_cpu = agent.device.type == "cpu"
        if not (plain.make_optimizer or direct.has_fused_adam()):
            plain.optimizer.param_groups[0]["fused"] = False
        direct_adam = on_cpu and direct.suits(plain)
        if replayable and graphs.suits(plain.config, agent.device):
            setattr(agent, name, graphs.GraphDescent(plain, agent.device))
        elif on_cpu and name == "descent" and getattr(plain.config, "overlap", False):
            setattr(agent, name, OverlappedDescent(plain, direct_adam, second_core=undisturbed))
        elif direct_adam:
            setattr(agent, name, direct.DirectDescent(plain, direct_adam))
    on_two_cores = getattr(vars(agent).get("descent"), "second_core", False)
    if on_two_cores and unwatched and traced.suits(agent):
        return traced.traced_passes(agent)
    return nullcontext()
