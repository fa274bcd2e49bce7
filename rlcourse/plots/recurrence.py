"""What a recurrent agent remembers while it cannot see: the cue of a maze, or a falling ball."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from rlcourse import envs
from rlcourse.agents import DRQN
from rlcourse.envs.catch import COLUMNS, ROWS, Catch
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREY, ORANGE, draw_bars, draw_image, new_figure
from rlcourse.plots.history import environment_of
from rlcourse.plots.output import Explorer, slider
from rlcourse.run import Run
from rlcourse.training.devices import torch_settings
from rlcourse.training.player import Player

FITTED_GAMES, SHOWN_GAMES, STEPS = 800, 150, ROWS - 1
STACK = 4


def cue_memory(run: Run) -> Explorer:
    """Compare what a stack of four frames and an LSTM keep of each cue along the T-maze."""
    maze, agent = environment_of({"": run}, "TMaze").unwrapped, run.agent
    if not isinstance(agent, DRQN):
        raise UsageError("cue_memory needs a run of DRQN.")
    places = range(maze.delay + 1)
    seen = np.array([[maze.observe(cue, place) for place in places] for cue in (0, 1)])
    cells = np.array([[agent.remember(walk[: t + 1])[1][1] for t in places] for walk in seen])
    unit = np.abs(cells[0] - cells[1]).min(axis=0).argmax()
    figure, (upper, trace, bars, lower) = new_figure(9.5, 4.2, "utb;ltb", width_ratios=[3, 4, 2])
    trace.set(xlabel="step t", ylabel="cell state c", title=f"LSTM unit {unit}")
    bars.set_xticks(range(2), ["turn up", "turn down"])
    bars.set(ylabel="Q", ylim=(-0.1, 1.15), title="DRQN's values")

    def draw(t: int) -> None:
        for cue, (ax, name, colour) in enumerate(((upper, "up", BLUE), (lower, "down", ORANGE))):
            stack = seen[cue, np.arange(t + 1 - STACK, t + 1).clip(min=0)]
            ax.imshow(stack.T, cmap="gray", vmin=0, vmax=1, aspect="auto")
            ax.spines[:].set_visible(True)
            ax.set_yticks(range(3), ["up", "down", "junction"])
            ax.set_xticks(range(STACK), [f"t − {n}" if n else "t" for n in reversed(range(STACK))])
            ax.set_title(f'A stack of {STACK}, after "{name}"', color=colour)
            trace.plot(cells[cue, :, unit], "o-", color=colour, label=f'after "{name}"')
            bars.bar(np.arange(2) + 0.4 * cue - 0.2, agent.q_values(seen[cue])[t], 0.4, fc=colour)
        trace.axvline(t, color=GREY)
        trace.legend()

    description = (
        f"The cue in the LSTM. Left: a stack of the last {STACK} observations, after the cue "
        "'up' and after 'down'. Middle: one LSTM unit's cell state against the step, with a "
        "line for each cue. Right: the Q-values of turning up and down, after each cue."
    )
    return Explorer(figure, draw, description, t=slider("step t", maze.delay, 0, maze.delay))


class Games(NamedTuple):
    """Episodes of Catch, as arrays by episode and step."""

    pictures: np.ndarray
    observations: np.ndarray
    states: np.ndarray  # of the LSTM, after each observation
    balls: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray

    @property
    def lit(self) -> np.ndarray:
        return self.observations[:, :, -1].max(axis=(2, 3)) > 0


def _play(player: Player, game: Catch, count: int) -> Games:
    rows = []
    for _ in range(count):
        player.start_game(player.game + 1)
        for _ in range(STEPS):
            picture, ball = game.picture(), game.ball
            step = player.step()
            state, action = step.decision.carry.ravel(), step.decision.action
            rows.append((picture, step.observation, state, ball, action, step.reward))
    columns = map(np.array, zip(*rows, strict=True))
    return Games(*(column.reshape(count, STEPS, *column.shape[1:]) for column in columns))


def _decode(fitted: Games, shown: Games) -> np.ndarray:
    """Fit a small network that finds the ball from the LSTM's state, and return its heat maps."""
    known, asked = (torch.from_numpy(games.states).flatten(0, 1) for games in (fitted, shown))
    known, asked = ((states - known.mean(0)) / (known.std(0) + 1e-6) for states in (known, asked))
    rows, columns = torch.from_numpy(fitted.balls).flatten(0, 1).T
    readout = nn.Sequential(nn.Linear(known.shape[1], 96), nn.ReLU(), nn.Linear(96, ROWS + COLUMNS))
    optimizer, loss = torch.optim.Adam(readout.parameters()), nn.CrossEntropyLoss()
    for step, batch in enumerate(torch.randint(len(known), (1_000, 256))):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / 1_000)
        optimizer.zero_grad()
        row, column = readout(known[batch]).split([ROWS, COLUMNS], dim=1)
        (loss(row, rows[batch]) + loss(column, columns[batch])).backward()
        optimizer.step()
    row, column = (part.softmax(1) for part in readout(asked).detach().split([ROWS, COLUMNS], 1))
    return (row[:, :, None] * column[:, None]).reshape(-1, STEPS, ROWS, COLUMNS).numpy()


def _accuracy(games: Games, belief: np.ndarray) -> str:
    lit = games.lit
    last_lit = np.maximum.accumulate(np.where(lit, np.arange(STEPS), -1), axis=1)
    asked, true = ~lit & (last_lit >= 0), games.balls[..., 1]
    if not asked.any():
        return "No frame was blank in these games."
    decoded = belief.sum(axis=2).argmax(axis=2) == true
    unmoved = np.take_along_axis(true, last_lit.clip(0), axis=1) == true
    return (
        f"On blank frames, the read-out names the ball's column {decoded[asked].mean():.0%} of the "
        f'time. "Where it was last seen" would score {unmoved[asked].mean():.0%}.'
    )


def memory_explorer(run: Run) -> Explorer:
    """Step through Catch beside the agent's view, the ball decoded from its LSTM, and Q."""
    task, agent = run.task, run.agent
    env = envs.make(task) if task.env.startswith("rlcourse/") else None
    if not (env and isinstance(env.unwrapped, Catch) and isinstance(agent, DRQN)):
        raise UsageError("memory_explorer needs a DRQN run on Catch. For others, use q_explorer.")
    with torch_settings(threads=1):
        torch.manual_seed(0)
        player = Player(agent, env, task, seed=1000, explore=False)
        fitted, games = (_play(player, env.unwrapped, n) for n in (FITTED_GAMES, SHOWN_GAMES))
        belief = _decode(fitted, games)

    lit, names = games.lit, env.unwrapped.get_action_meanings()
    figure, (truth, view, decoded, bars) = new_figure(9.5, 3.9, 4, width_ratios=[1, 1, 1.25, 1.3])
    heat = draw_image(decoded, belief[0, 0], "Decoded from its LSTM", vmin=0, vmax=1)
    figure.colorbar(heat, label="probability that the ball is here", shrink=0.8)
    bars.set(xlabel="Q(history, a)", xlim=(-0.1, 1.1))
    bars.set_title("Orange: its action", fontsize=10)
    figure.supxlabel(_accuracy(games, belief), fontsize=10)

    def draw(game: int, t: int) -> None:
        observations = games.observations[game]
        draw_image(truth, games.pictures[game, t], "What was there")
        truth.set_xlabel("it ends in a " + ("catch" if games.rewards[game, -1] else "miss"))
        draw_image(view, observations[t, -1], "What the agent saw", cmap="gray", vmin=0, vmax=255)
        frames = "".join("○" if each else "●" for each in lit[game, : t + 1])
        view.set_xlabel(f"so far: {frames}\n○ a lit frame, ● a black one")
        heat.set_data(belief[game, t])
        decoded.plot(*games.balls[game, t, ::-1], "o", mfc="none", mec=ORANGE, mew=2, ms=17)
        draw_bars(bars, names, agent.q_values(observations)[t], games.actions[game, t])

    # Start on the second of two blank frames, with a drifting ball that has been seen twice.
    drifted = games.balls[:, 5, 1] != games.balls[:, 3, 1]
    telling = (lit[:, :4].sum(axis=1) >= 2) & ~lit[:, 4:6].any(axis=1) & drifted
    telling &= games.rewards[:, -1] > 0
    return Explorer(
        figure,
        draw,
        "What the agent remembers. Four panels for one step of Catch: the true screen, what the "
        "agent saw, a heat map of the ball's place as decoded from the LSTM, and a bar for each "
        "action's Q-value.",
        game=slider("game", int(telling.argmax()), 0, SHOWN_GAMES - 1),
        t=slider("step", 5, 0, STEPS - 1),
    )
