"""What a run says of itself: what it trains, which settings are idle, and whether it learned."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any

import gymnasium as gym

from rlcourse.agents import ALGORITHMS, Agent
from rlcourse.envs.config import Protocol
from rlcourse.envs.normalisers import Normalisers, layers
from rlcourse.errors import warn
from rlcourse.settings import Needs, Says
from rlcourse.storage.table import Table
from rlcourse.training.evaluation import explain_unfinished
from rlcourse.training.plan import Parts, Plan
from rlcourse.training.stopping import notebook

COUNTS = {"n_step": 1, "max_skip": 1, "freeze": 0}  # numbers that are switches, and their "off"
MOSTLY_RANDOM = 0.8


def name_algorithm(config: Mapping[str, Any], agent: type[Agent] | str | None = None) -> str:
    """Name the algorithm with its switches, such as "dqn (dueling, n_step=8)".

    A switch is a true-or-false setting or a choice among names. It is named if it differs from its
    default in the class that introduced it, so DRQN names `double`. `agent` is the learner's class,
    or its name if the class is not at hand.
    """
    kind = agent if isinstance(agent, type) else ALGORITHMS.get(config["algorithm"])
    groups = [getattr(group, "model_fields", {}) for group in kind.Config.__mro__] if kind else []
    plain = {key: fields[key].default for fields in groups for key in fields if key in config}
    switches = []
    for key in sorted(plain):
        value = config[key]
        is_choice = isinstance(value, bool | str) and value != plain[key]
        if is_choice or value != COUNTS.get(key, value):
            switches += [key if value is True else f"{key}={json.dumps(value)}"]
    name = agent.__name__ if isinstance(agent, type) else agent or config["algorithm"]
    return f"{name} ({', '.join(switches)})" if switches else name


def warn_of_idle_settings(plan: Plan, env: gym.Env) -> set[str]:
    """Return the settings that have no effect, and warn of each that the user chose."""
    config, space, groups = plan.config, env.observation_space, plan.config.groups.values()
    run = SimpleNamespace(**config)
    run.is_atari, run.parts = config.task.is_atari, plan.parts
    run.space, run.axes = space, len(space.shape or ())
    needs = (pair for group in groups for pair in group.marks(Needs))
    idle = {key: need.otherwise for key, need in reversed([*needs]) if not need.holds(run)}
    # A subclass may use its parent's settings in its own way.
    free = type(config.agent).model_fields if plan.parts.agent else ()
    for key in sorted((plan.chosen & idle.keys()).difference(free)):
        if config[key] and config[key] != "auto" and (key, config[key]) != ("history", 1):
            warn(f"{key} = {config[key]!r} has no effect, as {idle[key]}. Remove it.")
    return set(idle)


def describe_run(plan: Plan, env: gym.Env) -> list[str]:
    """Say in a few lines what a run trains, and warn of each chosen setting that has no effect."""
    config, idle = plan.config, warn_of_idle_settings(plan, env)
    facts = defaultdict[str, list[str]](list)
    facts["Algorithm"] += [name_algorithm(config, plan.parts.agent)]
    facts["Environment"] += [str(Protocol.of(config))]
    if not config.task.is_atari and (ale := getattr(env.unwrapped, "ale", None)):
        sticky = ale.getFloat("repeat_action_probability")
        facts["Environment"] += [f"an Atari game with sticky actions {sticky:g}, as you built it"]
    facts["Wrappers whose statistics are frozen in evaluation"] += Normalisers(env).wrappers
    facts["Observations"] += filter(None, (vars(w).get("rlcourse_change") for w in layers(env)))
    for key, says in (pair for group in config.groups.values() for pair in group.marks(Says)):
        if key not in idle and config[key] != says.off and says.topic != "Protocol":
            facts[says.topic] += [f"{says.words.format(config[key])} ({key})"]
    return [f"{topic}: {'; '.join(facts[topic])}." for topic in facts if facts[topic]]


def announce(doing: str, parts: Parts, progress: bool) -> None:
    """Say whose code is used. A notebook is told even without `progress`, but once in a cell."""
    if (whose := parts.whose_code()) and notebook():
        _print_once(f"{doing} with {whose}.", notebook().execution_count)
    elif whose and progress:
        print(f"{doing} with {whose}.", flush=True)


@cache
def _print_once(text: str, cell: int) -> None:
    print(text, flush=True)


def shortfalls(
    config: Mapping[str, Any], step: int, state: Mapping[str, Any], evaluations: Table, own: bool
) -> Iterator[str]:
    """Yield a sentence for each reason why a run that ended at `step` has no result to go by.

    `state` is the agent's policy state, and `own` says that the agent's class is the learner's.
    """
    starts = config.get("learning_starts", 0)
    # A subclass may learn without counting its updates.
    if state.get("updates") == 0 and (step < starts or not own):
        cause = f"learning_starts = {starts:,}. Train for longer, or lower that"
        if step >= starts:
            cause = "enough data, which DRQN and NEC get only when episodes end. Train for longer"
            cause += ", or lower num_envs or batch_size"
        never = f"This run never learned: it made no update in its {step:,} steps."
        yield f"{never} Updates wait for {cause}."
    elif step < config.get("target_every", 0):
        yield (
            f"The target network was never copied, as target_every = {config['target_every']:,} "
            f"is more than the run's {step:,} steps. Train for longer, or lower target_every."
        )
    elif config["algorithm"] == "mfec" and not (own or any(len(m["ids"]) for m in state["memory"])):
        yield "This run never learned: no episode ended, so its memory is empty."
    epsilon = state.get("epsilon")
    if isinstance(epsilon, int | float) and epsilon >= MOSTLY_RANDOM > config.get("epsilon_end", 1):
        schedule = "epsilon_episodes" if "epsilon_episodes" in config else "epsilon_steps"
        yield (
            f"ε was still {epsilon:.2f} at the end, so nearly all training actions were random. "
            f"Train for longer, or lower {schedule}."
        )
    elif state.get("warming_up"):
        yield "Every training action was random. Train for longer, or lower random_steps."
    if (last := evaluations.last()).get("unfinished"):
        yield f"The last evaluation has {explain_unfinished(last['unfinished'], last['games'])}"
