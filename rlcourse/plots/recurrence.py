"""What a recurrent agent remembers of Catch while the screen is blank."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from rlcourse import envs
from rlcourse.agents import DRQN
from rlcourse.envs.catch import COLUMNS, ROWS, Catch
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, ORANGE, Explorer, new_figure, slider
from rlcourse.run import Run
from rlcourse.training.devices import torch_settings
from rlcourse.training.player import Player

FITTED_GAMES, SHOWN_GAMES, STEPS = 800, 150, ROWS - 1


class Games(NamedTuple):
    """Arrays by game and step."""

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
    """Each cell's probability of having the ball, by a small network on the LSTM's state."""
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
    """Scrub through Catch: the truth, the agent's view, the ball decoded from its LSTM, and Q."""
    task, agent = run.task, run.agent
    env = envs.make(task) if task.env.startswith("rlcourse/") else None
    if not (env and isinstance(env.unwrapped, Catch) and isinstance(agent, DRQN)):
        raise UsageError("memory_explorer needs a DRQN run on Catch. For others, use q_explorer.")
    with torch_settings(threads=1):
        torch.manual_seed(0)
        player = Player(agent, env, task, seed=1000, explore=False)
        fitted, games = (_play(player, env.unwrapped, n) for n in (FITTED_GAMES, SHOWN_GAMES))
        belief = _decode(fitted, games)

    lit = games.lit
    figure, axes = new_figure(9.5, 3.9, "tsdq", width_ratios=[1, 1, 1.25, 1.3])
    truth = axes["t"].imshow(games.pictures[0, 0])
    seen = axes["s"].imshow(games.observations[0, 0, -1], cmap="gray", vmin=0, vmax=255)
    decoded = axes["d"].imshow(belief[0, 0], cmap="viridis", vmin=0, vmax=1)
    (ring,) = axes["d"].plot(0, 0, "o", mfc="none", mec=ORANGE, mew=2, ms=17)
    figure.colorbar(decoded, label="probability that the ball is here", shrink=0.8)
    bars = axes["q"].barh(env.unwrapped.get_action_meanings(), 0)
    axes["q"].set(xlabel="Q(history, a)", xlim=(-0.1, 1.1))
    axes["q"].invert_yaxis()
    titles = "What was there", "What the agent saw", "Decoded from its LSTM", "Orange: its action"
    for name, title in zip("tsdq", titles, strict=True):
        axes[name].set_title(title, fontsize=10)
    for name in "tsd":
        axes[name].set(xticks=[], yticks=[])
    figure.supxlabel(_accuracy(games, belief), fontsize=10)

    def update(game: int, t: int) -> None:
        truth.set_data(games.pictures[game, t])
        seen.set_data(games.observations[game, t, -1])
        decoded.set_data(belief[game, t])
        ring.set_data(*games.balls[game, t, ::-1, None])
        frames = "".join("○" if each else "●" for each in lit[game, : t + 1])
        axes["s"].set_xlabel(f"so far: {frames}\n○ a lit frame, ● a black one")
        axes["t"].set_xlabel("it ends in a " + ("catch" if games.rewards[game, -1] else "miss"))
        for action, q in enumerate(agent.q_values(games.observations[game])[t]):
            bars[action].set(width=q, color=ORANGE if action == games.actions[game, t] else BLUE)

    # Start on the second of two blank frames, with a drifting ball that has been seen twice.
    drifted = games.balls[:, 5, 1] != games.balls[:, 3, 1]
    telling = (lit[:, :4].sum(axis=1) >= 2) & ~lit[:, 4:6].any(axis=1) & drifted
    telling &= games.rewards[:, -1] > 0
    return Explorer(
        figure,
        update,
        "What the agent remembers. Four panels for one step of Catch: the true screen, what the "
        "agent saw, a heat map of the ball's place as decoded from the LSTM, and a bar for each "
        "action's Q-value.",
        game=slider("game", int(telling.argmax()), 0, SHOWN_GAMES - 1),
        t=slider("step", 5, 0, STEPS - 1),
    )
