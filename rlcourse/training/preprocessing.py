"""Says what a run trains, and all that it does to observations, actions and rewards."""

from collections.abc import Iterator

import gymnasium as gym
from torch import nn

from rlcourse.agents import Agent
from rlcourse.envs import TaskConfig
from rlcourse.envs.normalisers import Normalisers, layers
from rlcourse.envs.protocol import Protocol
from rlcourse.networks import Encoder
from rlcourse.training.parts import Plan
from rlcourse.training.remarks import name_algorithm


def describe_run(plan: Plan, env: gym.Env, agent: Agent) -> str:
    """A line for the algorithm, the environment, and each thing that is changed on the way."""
    task, frozen = plan.config.task, "{}, whose statistics are stored, and frozen in evaluation"
    normalisers = Normalisers(env).wrappers
    of_rewards = [name for name in normalisers if name.startswith("NormalizeReward")]
    changes = {
        "Algorithm": [name_algorithm(plan.config, plan.parts.agent)],
        "Environment": [
            str(Protocol.of(plan.config)),
            *([f"{agent.num_envs} at once (num_envs)"] if agent.num_envs > 1 else []),
            *_of_an_own_game(task, env),
        ],
        "Observations": [
            *_of_the_screen(task),
            *(frozen.format(name) for name in normalisers if name not in of_rewards),
            *filter(None, (vars(each).get("rlcourse_change") for each in layers(env))),
            *_of_the_encoder(agent),
        ],
        "Actions": [*_of_actions(task)],
        "Rewards": [
            *(frozen.format(name) for name in of_rewards),
            *(["clipped to their sign (clip_rewards)"] if task.clip_rewards else []),
        ],
        "Episodes": [*_of_episodes(task)],
    }
    if changes["Rewards"]:
        changes["Rewards"] += ["returns are reported without this"]
    return "\n".join(f"{topic}: {'; '.join(facts)}." for topic, facts in changes.items() if facts)


def _of_an_own_game(task: TaskConfig, env: gym.Env) -> Iterator[str]:
    if not task.is_atari and (ale := getattr(env.unwrapped, "ale", None)):
        sticky = ale.getFloat("repeat_action_probability")
        yield f"an Atari game with sticky actions {sticky:g}, played as your function built it"
        yield "for the package's Atari preprocessing, pass its id instead"


def _of_the_screen(task: TaskConfig) -> Iterator[str]:
    if task.is_atari and task.observation == "ram":
        yield "the console's RAM (observation)"
    elif task.is_atari:
        yield "grey, and the brighter of two frames" if task.frame_skip > 1 else "grey"
        if any(task.crop):
            yield "{} rows cut from the top and {} from the bottom (crop)".format(*task.crop)
        yield f"shrunk to {task.screen_size}×{task.screen_size} (screen_size)"


def _of_the_encoder(agent: Agent) -> Iterator[str]:
    networks = (part for part in vars(agent).values() if isinstance(part, nn.Module))
    encoders = (each for net in networks for each in net.modules() if isinstance(each, Encoder))
    if (encoder := next(encoders, None)) is None:
        return
    if encoder.states:
        yield "one-hot"
    if encoder.center:
        yield "less each frame's mean (center_pixels)"
    if encoder.differences:
        yield "older frames replaced by differences (frame_differences)"
    if encoder.scale.ndim and (encoder.scale != 1).any():
        yield "divided by their bounds (scale_by_bounds)"
    elif not encoder.scale.ndim and encoder.scale != 1:
        adjustable = hasattr(agent.config, "pixel_scale") and len(encoder.output_space.shape) > 1
        yield f"divided by {float(encoder.scale):g}" + " (pixel_scale)" * adjustable


def _of_actions(task: TaskConfig) -> Iterator[str]:
    if task.action_repeat > 1:
        yield f"repeated {task.action_repeat} times, with the rewards summed (action_repeat)"
    if task.is_atari and task.frame_skip > 1:
        yield f"repeated for {task.frame_skip} frames, with the rewards summed (frame_skip)"
    if task.is_atari and task.sticky_actions:
        yield f"ignored with probability {task.sticky_actions:g} (sticky_actions)"


def _of_episodes(task: TaskConfig) -> Iterator[str]:
    if task.max_episode_steps:
        yield f"at most {task.max_episode_steps:,} steps long (max_episode_steps)"
    if task.is_atari and task.noop_max:
        yield f"start with up to {task.noop_max} no-ops (noop_max)"
    if task.is_atari and task.fire_reset:
        yield "start with FIRE (fire_reset)"
    if task.is_atari and task.terminal_on_life_loss:
        yield "a lost life is learned as an end (terminal_on_life_loss)"
