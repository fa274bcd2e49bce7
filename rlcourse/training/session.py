"""One stretch of training: sets the loop up, runs it, and makes sure that a stop loses nothing."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from rlcourse.agents import BUILT_IN, Agent
from rlcourse.envs.checking import raised_by_env
from rlcourse.envs.normalisers import Normalisers
from rlcourse.errors import UsageError, warn
from rlcourse.storage.files import locked
from rlcourse.storage.folder import Folder
from rlcourse.storage.places import as_typed, is_temporary
from rlcourse.storage.record import Record, describe_spaces
from rlcourse.storage.state import arrays_in, explaining_misfit, load_state, save_state
from rlcourse.storage.table import Table, Tables
from rlcourse.training.callbacks import Checkpoints, Evaluator, Spectator
from rlcourse.training.config import Config
from rlcourse.training.devices import build_on_device, check_memory, torch_settings
from rlcourse.training.environments import evaluation_envs, training_envs
from rlcourse.training.graphs import use_graphs
from rlcourse.training.loop import Callback, Training, loop
from rlcourse.training.plan import Plan
from rlcourse.training.remarks import describe_run, shortfalls
from rlcourse.training.reporting import Log, TensorBoard
from rlcourse.training.seeds import derive_seed, seeded
from rlcourse.training.stopping import StopButton

WORTH_SAVING = 1_000  # steps, after which an error in the environment saves the run


class FinishedError(UsageError):
    """A run has had its budget. With `overshot`, it has had more."""

    overshot = False


def run_session(
    plan: Plan,
    folder: Folder,
    device: str | torch.device,
    extra: Sequence[Callback],
    progress: bool,
    button: StopButton,
) -> Training:
    """Train to the plan's budget. Whatever can be refused is refused before anything is written."""
    config, settings = plan.config, plan.config.loop
    with torch_settings(settings.threads), ExitStack() as stack:
        env = stack.enter_context(plan.build_env())
        envs = training_envs(env, plan, stack)
        build = partial(plan.build_agent, env.observation_space, env.action_space)
        agent, remarks = build_on_device(build, device)
        for each in envs:
            Normalisers(each).load_state_dict(plan.source.statistics if plan.source else {})
        check_memory(agent)
        agent.training_parts()  # builds them, so that a wrong optimiser is refused now
        if agent.is_subclassed:
            _check_state(agent)
        # A learner's callback might replace what a graph has recorded.
        if all(type(callback).__module__.startswith("rlcourse.") for callback in extra):
            use_graphs(agent)

        log, checkpoints = Log(config, folder), Checkpoints(folder)
        # Those that listen to the tables come first, so that they hear of an evaluation at step 0.
        callbacks: list[Callback] = [log, *([TensorBoard(folder)] if settings.tensorboard else [])]
        if settings.evaluates:
            callbacks += [Evaluator(config, evaluation_envs(env, plan, stack), folder)]
        if settings.render or settings.video_every:
            callbacks += [Spectator(config, env, folder)]
        callbacks += [checkpoints, *extra]
        for callback in callbacks:
            stack.callback(callback.close)

        description = [*describe_run(plan, env), *remarks]
        if progress:
            where = [] if is_temporary(folder.path) else [f"Folder: {as_typed(folder.path)}"]
            print(*description, *where, sep="\n", flush=True)
        if not (plan.stored or folder.is_blank()):
            folder.check_unused()  # before the lock's file is written, and again under the lock
        stack.enter_context(locked(folder.path))
        if not plan.stored:
            stack.enter_context(folder.starting_afresh())
        training = Training(config, agent, envs, Tables.open(folder.path))
        stack.enter_context(seeded(derive_seed(settings.seed, "torch"), agent.device))
        if plan.stored:
            _restore(training, folder)
        folder.write_record(record := _record(plan, training))
        in_a_sweep = bool(record.code)
        for table in training.tables:
            table.keep_until(training.clock.step)

        button.on_press(training.interrupt)  # which waits for the step to end
        for callback in callbacks:
            callback.on_start(training)
        for line in description:
            log.write(line, "debug")
        try:
            loop(training, callbacks)
        except Exception as error:
            # The agent is between two updates then. A sweep's run starts afresh after the fix.
            if raised_by_env(error) and training.clock.step >= WORTH_SAVING and not in_a_sweep:
                checkpoints.save(training)
            if (step := folder.latest_step()) and not is_temporary(folder.path):
                error.add_note(f"The run is kept, as it was at step {step:,}, in {folder.path}")
            raise
        with button.saving():
            checkpoints.save(training)  # before the last evaluation, which can be long
        for callback in callbacks:
            callback.on_end(training)
        ending = "interrupted" if training.interrupted else "finished"
        log.write(f"{ending} at step {training.clock.step}")
        facts = training.clock.step, agent.policy_state(), training.tables.evaluations
        for line in () if training.interrupted else shortfalls(config, *facts, agent.is_subclassed):
            log.write(line, "info" if in_a_sweep else "warning")  # a sweep says it once
    return training


def is_finished(checkpoint: Mapping[str, Any], config: Config, evaluations: Table) -> bool:
    """Say whether the budget is spent, and the last evaluation is done too."""
    settings = config.loop
    spent = checkpoint["step" if settings.steps else "episode"]
    budget = settings.steps or settings.episodes
    is_evaluated = evaluations.ends_at(checkpoint["step"]) or not settings.evaluates
    return spent > budget or (spent == budget and is_evaluated)


def _record(plan: Plan, training: Training) -> Record:
    if plan.stored:
        return plan.stored.model_copy(update={"config": dict(plan.config)})
    return Record(
        preset=plan.preset,
        config=dict(plan.config),
        parts=plan.parts.names(),
        spaces=describe_spaces(training.env),
        device=str(training.agent.device),
        init=plan.source.describe() if plan.source else None,
        code=plan.code,
    )


def _restore(training: Training, folder: Folder) -> None:
    state = load_state(folder.checkpoint)
    with explaining_misfit(folder.checkpoint):
        rebuilt = training.load_state_dict(state)
    if is_finished(state, training.config, training.tables.evaluations):
        spent, budget, unit = training.progress()
        finished = FinishedError(
            f"This run has had {spent:,} {unit}s already. To go on, give a larger total, "
            f"such as {unit}s={2 * spent} (--{unit}s {2 * spent} on the command line)."
        )
        finished.overshot = spent > budget
        raise finished
    if not rebuilt:
        warn(
            "The environment did not repeat an unfinished game from its seed and actions, so a new "
            "game starts. To resume exactly, draw its randomness from self.np_random."
        )


def _check_state(agent: Agent) -> None:
    """Warn of a network or optimiser that no checkpoint holds, as it would come back untrained."""
    state = agent.state_dict()
    with TemporaryDirectory() as scratch:  # to refuse now what a run folder cannot hold
        save_state(Path(scratch, "state"), {"agent": state})
    saved = {each.data_ptr() for _, each in arrays_in(state) if isinstance(each, torch.Tensor)}
    listed = [*agent.training_parts().values(), *map(vars(agent).get, agent.policy_attributes)]
    saves_by_hand = all(type(agent).state_dict is not kind.state_dict for kind in BUILT_IN)
    for name, part in vars(agent).items():
        weights = part.parameters() if isinstance(part, torch.nn.Module) else ()
        trained = {each.data_ptr() for each in weights if each.requires_grad}
        lost = bool(trained) and not (trained & saved and agent.policy_state())
        if isinstance(part, torch.optim.Optimizer) and not saves_by_hand:
            lost = all(part is not each for each in listed)  # it has no tensors yet
        if lost:
            warn(
                f"{type(agent).__name__}.{name} is not saved, so a loaded run would lack what it "
                "learned. List it in policy_attributes if acting needs it, and otherwise in "
                "training_attributes, under a name that the parent class does not save already."
            )
