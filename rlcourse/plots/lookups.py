"""The values that an episodic memory returns."""

import textwrap
from collections.abc import Mapping, Sequence
from fractions import Fraction

import ipywidgets
import numpy as np

from rlcourse.agents.episodic import EpisodicAgent, Lookup
from rlcourse.envs.diagnostic.glass_bridge import SAFE_PANES
from rlcourse.errors import UsageError
from rlcourse.plots import canvas
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, RED, as_text, listed, new_figure, to_grey
from rlcourse.plots.output import Explorer, slider
from rlcourse.training.evaluation import Episode

ACROSS, MOST_NEIGHBOURS = 6, 12
KERNELS = "mean", "mean_idw"
TINT = np.array([0.9, 0.62, 0.0])


def _compared(frame: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Colour a remembered frame orange where it has something that the current one lacks."""
    grey = to_grey(frame)
    extra = np.clip(6 * (grey - to_grey(current)), 0, 1)[..., None]
    return (1 - extra) * 0.8 * grey[..., None] + extra * TINT


def _written_weights(found: Lookup) -> list[str]:
    """Write equal weights as fractions, and others as thousandths that add up to 1."""
    count, exact = len(found.weights), 1000 * found.weights
    if count and not np.ptp(exact):
        return [f"1/{count}"] * count
    rounded = np.floor(exact)
    rounded[np.argsort(rounded - exact)[: round(1000 - rounded.sum())]] += 1
    return [f"{each / 1000:g}" for each in rounded]


def _sum_in_words(found: Lookup) -> str:
    """Write Q as a sum that can be checked by hand: its result comes from the rounded terms."""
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
    """Show the remembered frames for a step and an action, and how their returns add up to Q."""
    agent, pixels = episode.agent, np.ndim(episode.steps[0].observation) > 1
    if not (isinstance(agent, EpisodicAgent) and agent.config.keep_frames and pixels):
        raise UsageError("lookup_explorer needs MFEC or NEC on images, with keep_frames = true.")
    names = [name.lower() for name in episode.action_names] or [*map(str, range(agent.actions))]
    ratios = {"width_ratios": [1, 5], "height_ratios": [5.4, 6, 1.6]}
    figure, (now, gallery, bars, shares) = new_figure(10.5, 5.6, "ng;bg;sg", **ratios)
    now.set_title("Now", fontsize=10)
    now.axis("off")
    gallery.set(xlim=(0, 1.06 * ACROSS), ylim=(3.35, 0), aspect="equal")
    gallery.set_title("Its nearest memories. Orange: what was there then, and is not now", size=10)
    gallery.axis("off")
    bars.tick_params(labelsize=8)
    bars.locator_params("x", nbins=3)
    shares.set(xlabel="memory", ylabel="weight ×\nreturn", xticks=[1, 6, 12])
    terms = shares.bar(range(1, MOST_NEIGHBOURS + 1), 0, color=ORANGE)
    heading = figure.suptitle("Q", size=10.5, va="top")

    def draw(t: int, action: int, k: int, kernel: str) -> None:
        observation, taken = episode.steps[t].observation, episode.steps[t].decision.action
        lookups = [agent.lookup(observation, a, k, kernel) for a in range(agent.actions)]
        found, q = lookups[action], [each.q for each in lookups]
        assert found.frames is not None
        now.imshow(to_grey(observation[-1]), cmap="gray", vmin=0, vmax=1.25)
        canvas.draw_bars(bars, ["▶ " * (a == taken) + n for a, n in enumerate(names)], q, action)
        bars.set(xlabel="Q(s, a)", xlim=(min(0, *q), 1.05 * max(q) if max(q) > 0 else 1))
        for i, weight in enumerate(_written_weights(found)):
            y, x = 1.7 * (i // ACROSS), 1.06 * (i % ACROSS)
            frame = _compared(found.frames[i], observation[-1])
            gallery.imshow(frame, extent=(x, x + 1, y + 1.1, y))
            facts = f"distance² {found.distances[i]:.3g}\nreturn {found.values[i]:.4g}"
            text, colour = f"{i + 1}. {facts}\nweight {weight}", "k" if found.weights[i] else GREY
            gallery.text(x, y + 1.14, text, va="top", fontsize=9, color=colour)
        parts = found.weights * found.values
        for bar, part in zip(terms, np.pad(parts, (0, MOST_NEIGHBOURS)), strict=False):
            bar.set_height(part)
        shares.set_ylim(parts.min(initial=0), parts.max(initial=0) or 1)
        status = "the action taken (▶)" if action == taken else f"not taken: it took {names[taken]}"
        if (own_q := agent.q_values(observation))[taken] < own_q.max():
            status += ", at random"
        elif (k, kernel) != (agent.config.k, agent.config.kernel):
            status += f", with k = {agent.config.k} and the kernel {agent.config.kernel}"
        words = _sum_in_words(found)
        padding = "" if "\n" in words else "\n"  # the layout keeps room for two lines
        heading.set_text(f"{names[action].capitalize()}, {status}\n{words}{padding}")

    # Start a little way in, at a step that the memory has not stored.
    steps = list(enumerate(episode.steps))[len(episode.steps) // 3 :]
    new = (t for t, s in steps if not agent.lookup(s.observation, s.decision.action).matched)
    step = slider("step", next(new, steps[0][0]), 0, len(episode.steps) - 1)
    options = [(name, action) for action, name in enumerate(names)]
    choice = ipywidgets.Dropdown(options=options, description="action")
    ipywidgets.dlink((step, "value"), (choice, "value"), lambda t: episode.steps[t].decision.action)
    k = slider("k", min(agent.config.k, MOST_NEIGHBOURS), 1, MOST_NEIGHBOURS)
    kernel = ipywidgets.Dropdown(options=KERNELS, value=agent.config.kernel, description="kernel")
    description = (
        "The memories behind a Q-value. Left: the present frame, and a bar for each action's "
        "Q-value. Right: the chosen action's nearest remembered frames, each with its distance, "
        "return and weight. The heading adds them up to Q."
    )
    return Explorer(figure, draw, description, t=step, action=choice, k=k, kernel=kernel)


def bridge_values(tables: Mapping[str, Sequence[np.ndarray]]) -> Explorer:
    """Show each label's Q-values on GlassBridge, from a table of shape (rows, 2) per episode."""
    count = min(map(len, tables.values()), default=0)
    if not count:
        raise UsageError("bridge_values needs at least one table of Q-values for each label.")
    rows = np.arange(len(next(iter(tables.values()))[0]))
    settings = {"xlabel": "row of the bridge", "ylabel": "Q", "xticks": rows + 1}
    figure, axes = canvas.new_panels(len(tables), 3.6, **settings)

    def draw(episode: int) -> None:
        safe = np.array(SAFE_PANES)[rows]
        highest = max(1, *(history[episode].max() for history in tables.values()))
        for ax, (label, history) in zip(axes, tables.items(), strict=True):
            holds, breaks = history[episode][rows, safe], history[episode][rows, 1 - safe]
            ax.bar(rows + 0.8, holds, 0.4, color=BLUE, label="the pane that holds")
            ax.bar(rows + 1.2, breaks, 0.4, color=RED, label="the pane that breaks")
            ax.set_ylim(-0.1 * highest, 1.1 * highest)
            right = (holds > breaks).sum()
            ax.set_title(f"{as_text(label)}: prefers the safe pane in {right} of {len(rows)} rows")
        canvas.legend_below(ax)

    description = (
        f"Values along the bridge. A panel for each of {listed(tables)}, with two bars of Q for "
        "each row of the bridge: blue for the safe pane, and red for the one that breaks."
    )
    control = slider("episodes since the success", 0, 0, count - 1)
    return Explorer(figure, draw, description, episode=control)
