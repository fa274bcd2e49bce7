"""Looking into an episodic memory's answers."""

import textwrap
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import ipywidgets
import numpy as np

from rlcourse.agents.episodic import EpisodicAgent, Lookup
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, Explorer, as_text, listed, new_figure, slider
from rlcourse.training.evaluation import Episode

ACROSS, MOST_NEIGHBOURS = 6, 12
TINT = np.array([0.9, 0.62, 0.0])


def _grey(frame: np.ndarray) -> np.ndarray:
    frame = frame.reshape(-1, *frame.shape[-2:]).mean(axis=0)
    return (frame - frame.min()) / (np.ptp(frame) or 1)


def _compared(frame: np.ndarray, current: np.ndarray) -> np.ndarray:
    """A remembered frame, with orange where it has something that the current one lacks."""
    grey = _grey(frame)
    extra = np.clip(6 * (grey - _grey(current)), 0, 1)[..., None]
    return (1 - extra) * 0.8 * grey[..., None] + extra * TINT


def _written_weights(found: Lookup) -> list[str]:
    """As fractions if they are equal, and otherwise as thousandths that add up to 1."""
    count, exact = len(found.weights), 1000 * found.weights
    if count and not np.ptp(exact):
        return [f"1/{count}"] * count
    rounded = np.floor(exact)
    rounded[np.argsort(rounded - exact)[: round(1000 - rounded.sum())]] += 1
    return [f"{each / 1000:g}" for each in rounded]


def _sum_in_words(found: Lookup) -> str:
    """Every term is there, and the result is that of the numbers as they are written."""
    if not len(found.values):
        return "This action has no memories yet, so Q = 0"
    if found.matched:
        return f"This very frame is in the memory, so Q is its stored return: {found.q:.4g}"
    weights, values = _written_weights(found), [f"{value:.4g}" for value in found.values]
    total = sum(Fraction(w) * Fraction(v) for w, v in zip(weights, values, strict=True))
    if "/" in weights[0]:
        terms = f"({' + '.join(values)}) / {len(values)}"
    else:
        terms = " + ".join(f"{w}×{v}" for w, v in zip(weights, values, strict=True))
    result = f"{float(total):.4g}"
    return textwrap.fill(f"Q {'=' if result == f'{found.q:.4g}' else '≈'} {terms} = {result}", 105)


def lookup_explorer(episode: Episode) -> Explorer:
    """For a moment and an action: the remembered frames, and how their returns add up to Q."""
    agent = episode.agent
    pixels = np.ndim(episode.steps[0].observation) > 1
    if not (isinstance(agent, EpisodicAgent) and agent.config.keep_frames and pixels):
        raise UsageError(
            "lookup_explorer needs MFEC or NEC on images, trained with keep_frames = true."
        )
    names = [name.lower() for name in episode.action_names] or [*map(str, range(agent.actions))]
    figure, axes = new_figure(
        10.5, 5.6, "nm;qm;sm", width_ratios=[1, 5], height_ratios=[5.4, 6, 1.6]
    )
    now = axes["n"].imshow([[0]], cmap="gray", vmin=0, vmax=1.25)
    axes["n"].set_title("Now", fontsize=10)
    bars = axes["q"].barh(names, 0)
    axes["q"].set(xlabel="Q(s, a)")
    axes["q"].tick_params(labelsize=8)
    axes["q"].locator_params("x", nbins=3)
    axes["q"].invert_yaxis()
    shares = axes["s"].bar(range(1, MOST_NEIGHBOURS + 1), 0, color=ORANGE)
    axes["s"].set(xlabel="memory", ylabel="weight ×\nreturn", xticks=[1, 6, 12])
    gallery, tiles = axes["m"], []
    for place in range(MOST_NEIGHBOURS):
        y, x = 1.7 * (place // ACROSS), 1.06 * (place % ACROSS)
        image = gallery.imshow([[0]], extent=(x, x + 1, y + 1.1, y))
        tiles.append((image, gallery.text(x, y + 1.14, "", va="top", fontsize=9)))
    gallery.set(xlim=(0, 1.06 * ACROSS), ylim=(3.35, 0))
    gallery.set_title("Its nearest memories. Orange: what was there then, and is not now", size=10)
    gallery.axis("off")
    axes["n"].axis("off")
    heading = figure.suptitle("Q", size=10.5, va="top")

    def update(t: int, action: int, k: int, kernel: str) -> None:
        observation = episode.steps[t].observation
        lookups = [agent.lookup(observation, a, k, kernel) for a in range(agent.actions)]
        found, q = lookups[action], [each.q for each in lookups]
        assert found.frames is not None
        now.set_data(_grey(observation[-1]))
        for a, bar in enumerate(bars):
            bar.set(width=q[a], color=ORANGE if a == action else BLUE)
        axes["q"].set_xlim(min(0, *q), 1.05 * max(q) if max(q) > 0 else 1)
        taken = episode.steps[t].decision.action
        axes["q"].set_yticks(range(len(q)), ["▶ " * (a == taken) + n for a, n in enumerate(names)])
        parts, weights = found.weights * found.values, _written_weights(found)
        for i, (image, label) in enumerate(tiles):
            for artist in (image, label, shares[i]):
                artist.set_visible(i < len(parts))
            if i < len(parts):
                image.set_data(_compared(found.frames[i], observation[-1]))
                facts = f"distance² {found.distances[i]:.3g}\nreturn {found.values[i]:.4g}"
                text = f"{i + 1}. {facts}\nweight {weights[i]}"
                label.set(text=text, color="k" if found.weights[i] else GREY)
                shares[i].set_height(parts[i])
        axes["s"].set_ylim(parts.min(initial=0), parts.max(initial=0) or 1)
        status = "the action taken (▶)" if action == taken else f"not taken: it took {names[taken]}"
        if (own_q := agent.q_values(observation))[taken] < own_q.max():
            status += ", at random"
        elif (k, kernel) != (agent.config.k, agent.config.kernel):
            status += f", with k = {agent.config.k} and the kernel {agent.config.kernel}"
        words = _sum_in_words(found)
        padding = "" if "\n" in words else "\n"  # the layout keeps room for two lines
        heading.set_text(f"{names[action].capitalize()}, {status}\n{words}{padding}")

    # Start a little way in, at a moment that the memory has not stored.
    steps = list(enumerate(episode.steps))[len(episode.steps) // 3 :]
    new = (t for t, s in steps if not agent.lookup(s.observation, s.decision.action).matched)
    start = next(new, steps[0][0])
    step = slider("step", start, 0, len(episode.steps) - 1)
    choice = ipywidgets.Dropdown(
        options=[(n, a) for a, n in enumerate(names)], description="action"
    )
    ipywidgets.dlink((step, "value"), (choice, "value"), lambda t: episode.steps[t].decision.action)
    return Explorer(
        figure,
        update,
        "The memories behind a Q-value. Left: the present frame, and a bar for each action's "
        "Q-value. Right: the chosen action's nearest remembered frames, each with its distance, "
        "return and weight. The heading adds them up to Q.",
        t=step,
        action=choice,
        k=slider("k", min(agent.config.k, MOST_NEIGHBOURS), 1, MOST_NEIGHBOURS),
        kernel=ipywidgets.Dropdown(
            options=["mean", "mean_idw"], value=agent.config.kernel, description="kernel"
        ),
    )


def neighbours(agents: Mapping[str, Any], episode: Episode, others: list[Episode]) -> Explorer:
    """For each agent's keys, the moments of `others` that lie nearest to a moment of `episode`."""
    if not episode.frames or not all(isinstance(a, EpisodicAgent) for a in agents.values()):
        raise UsageError("neighbours needs MFEC or NEC agents, and episodes with pictures.")
    pool = np.concatenate([other.observations for other in others])
    pictures = [frame for other in others for frame in other.frames[:-1]]
    games = np.repeat(np.arange(len(others)), [len(other.steps) for other in others])
    keys = [(agent.key(episode.observations), agent.key(pool)) for agent in agents.values()]
    count = min(5, len(others))
    layout = [["now", *(f"{row} {i}" for i in range(count))] for row in range(len(agents))]
    figure, axes = new_figure(10, 2.35 * len(agents), layout)
    images = {name: ax.imshow(episode.frames[0]) for name, ax in axes.items()}
    for ax in axes.values():
        ax.set(xticks=[], yticks=[])
    axes["now"].set_title("Now", fontsize=10)
    for row, label in enumerate(agents):
        axes[f"{row} 0"].set_title(f"Nearest by {as_text(label)}", fontsize=10, loc="left")

    def update(t: int) -> None:
        images["now"].set_data(episode.frames[t])
        for row, (queries, stored) in enumerate(keys):
            order = np.square(stored - queries[t]).sum(axis=1).argsort()
            # One from each game, or the row would show five steps of the same second.
            firsts = np.sort(np.unique(games[order], return_index=True)[1])
            for i, nearest in enumerate(order[firsts[:count]]):
                images[f"{row} {i}"].set_data(pictures[nearest])

    last = len(episode.steps) - 1
    return Explorer(
        figure,
        update,
        "Neighbours by key. Left: a frame of one episode. Right: the nearest frames from other "
        f"episodes, in a row for each of {listed(agents)}.",
        t=slider("step", last // 2, 0, last),
    )
