"""The lessons' diagrams. Data flows along solid arrows, and gradients along dashed red ones.

A function's docstring is the alt text of the diagram that it draws.
"""

from rlcourse import rules
from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, GREEN, GREY, ORANGE, PURPLE, RED
from rlcourse.plots.output import Picture
from rlcourse.plots.sketch import Box, Sketch

# Where a memory's keys lie around the query, in inches.
NEAREST = (-0.27, 0.1), (0.22, 0.17), (0.14, -0.22)
OTHERS = (-0.75, 0.25), (-0.6, -0.25), (0.62, -0.1), (0.8, 0.28), (-0.85, -0.05), (0.82, -0.3)


def loop(sketch: Sketch) -> None:
    """Diagram of one step. The agent sends an action a to the environment, which sends back a
    reward r and the next state s′.
    """
    agent = sketch.box(1.2, 1.1, "agent", 1.8, 0.8)
    environment = sketch.box(5.8, 1.1, "environment", 1.8, 0.8, GREEN)
    sketch.arrow(agent.top(), (agent.x, 1.85), (environment.x, 1.85), environment.top())
    sketch.arrow(environment.bottom(), (environment.x, 0.2), (agent.x, 0.2), agent.bottom())
    sketch.text(3.5, 2.02, "action $a$")
    sketch.text(3.5, 0.38, "reward $r$ and next state $s'$")
    sketch.text(3.5, 1.1, "one step", GREY)


def dqn(sketch: Sketch) -> None:
    """Diagram of DQN. Transitions flow from the environment into a replay buffer. From a random
    batch, s′ goes to the target network, which gives the target y, and s to the online network,
    which gives Q(s, a). The loss compares them, and its gradient reaches only the online network.
    That network picks ε-greedy actions, and is copied to the target network now and then.
    """
    environment = sketch.box(0.8, 2, "environment", 1.35, colour=GREEN)
    buffer = sketch.box(3.3, 2, "replay\nbuffer", 1, colour=PURPLE)
    target = sketch.box(6.1, 2.9, r"target network $\bar{Q}$", 1.8, colour=GREY)
    online = sketch.box(6.1, 1.1, "online network $Q$", 1.8)
    loss = sketch.box(8.65, 2, "loss\n$½\\,(Q(s, a) - y)^2$", 1.5, 0.7, ORANGE)
    sketch.chain(environment, buffer)
    sketch.text(2.12, 2.2, "$(s, a, r, d, s')$")
    sketch.text(4.2, 2.25, "random\nbatch", size=10)
    for network, name in ((target, "$s'$"), (online, "$s$")):
        sketch.arrow(buffer.right(), (4.6, 2), (4.6, network.y), network.left())
        sketch.text(4.87, network.y + 0.17, name)
    sketch.arrow(target.right(), (loss.x, target.y), loss.top())
    sketch.text(7.1, 3.17, r"$y = r + \gamma\,(1-d)\,\max_b\,\bar{Q}(s', b)$", ha="left")
    sketch.arrow(online.right(0.12), (loss.x - 0.3, 1.22), loss.bottom(-0.3))
    sketch.text(7.7, 1.4, "$Q(s, a)$")
    back = loss.bottom(0.3), (loss.x + 0.3, 0.98), online.right(-0.12)
    sketch.arrow(*back, colour=RED, dashed=True)
    sketch.text(8, 0.8, "gradient", RED)
    sketch.arrow(online.top(), target.bottom(), colour=GREY)
    sketch.text(6.2, 2, "copy weights,\nnow and then", size=10, ha="left")
    sketch.arrow(online.bottom(), (online.x, 0.25), (environment.x, 0.25), environment.bottom())
    sketch.text(3.3, 0.43, "ε-greedy action $a$")


def dueling(sketch: Sketch) -> None:
    """Diagram of a dueling network. The observation passes through a shared trunk into two streams:
    one outputs the value V(s), and the other an advantage A(s, a) for each action. Q is V plus A,
    less the mean of A.
    """
    trunk = sketch.box(2.15, 1.3, "shared\ntrunk", 1)
    sketch.chain(sketch.value(0.65, 1.3, "observation", 1.15), trunk)
    join = sketch.box(7.3, 1.3, "$V$ + $A$ − mean of $A$", 1.9, colour=GREY)
    sketch.chain(join, sketch.value(9, 1.3, r"$Q(s, \cdot)$", 0.75))
    for y, colour, name, output, size, end in (
        (2.1, ORANGE, "value stream", "$V(s)$", "one number", join.top()),
        (0.5, GREEN, "advantage stream", r"$A(s, \cdot)$", "one for each action", join.bottom()),
    ):
        stream = sketch.box(4.25, y, f"{name}\n(dense layers)", 1.8, colour=colour)
        sketch.arrow(trunk.right(), (2.95, 1.3), (2.95, y), stream.left())
        sketch.arrow(stream.right(), (join.x, y), end)
        sketch.text(5.3, y + (0.2 if y > 1 else -0.2), f"{output}: {size}", ha="left")


def transfer(sketch: Sketch) -> None:
    """Diagram of transfer. Two networks lead from pixels through two convolutions, a dense layer
    and an output layer to Q-values. The first three layers are copied from the source network to
    the new one, whose output layer is fresh. Its first k convolutions may be frozen.
    """
    names = "convolution 1", "convolution 2", "dense", "output"
    places = (2.4, 1.4), (4.15, 1.4), (5.7, 1), (7.05, 1)
    rows = []
    for y, title, colours in (
        (2.6, "source", (BLUE, BLUE, BLUE, GREY)),
        (1.25, "new", (BLUE, BLUE, BLUE, ORANGE)),
    ):
        layers = [
            sketch.box(x, y, name, width, 0.55, colour)
            for (x, width), name, colour in zip(places, names, colours, strict=True)
        ]
        pixels = sketch.value(0.7, y, f"pixels of the\n{title} game", 1.25)
        sketch.chain(pixels, *layers, sketch.value(8.65, y, "$Q$ for each\nof its actions", 1.35))
        rows.append(layers)
    source, new = rows
    for above, below in zip(source[:3], new[:3], strict=True):
        sketch.arrow(above.bottom(), below.top(), colour=BLUE)
        sketch.text(above.x + 0.1, 1.95, "copy", BLUE, ha="left")
    sketch.text(source[3].x, 3.03, "left behind", size=10)
    sketch.bracket(new[0], new[1], 0.75, "the first $k$ may be frozen", BLUE)
    sketch.bracket(new[3], new[3], 0.75, "fresh weights", ORANGE)


def drqn(sketch: Sketch) -> None:
    """Diagram of DRQN over three steps. At each, the observation passes through the trunk into an
    LSTM, whose hidden state h gives the Q-values and is passed on to the next step. The hidden
    state starts at 0, and only the first observation shows the cue.
    """
    before = sketch.value(0.45, 1.25, "0", 0.3)
    for t, seen in enumerate(("the cue", "blank", "blank")):
        x = 1.8 + 2.1 * t
        observation = sketch.value(x, 3.05, f"$o_{t}$ ({seen})", height=0.35)
        trunk = sketch.box(x, 2.25, "trunk", 1.1, 0.5)
        lstm = sketch.box(x, 1.25, "LSTM", 1.1, colour=ORANGE)
        q = sketch.value(x, 0.3, rf"$Q(h_{t}, \cdot)$")
        for above, below in ((observation, trunk), (trunk, lstm), (lstm, q)):
            sketch.arrow(above.bottom(), below.top())
        sketch.chain(before, lstm)
        sketch.text(x + 1, 1.45, f"$h_{t}$", size=12)
        before = lstm
    sketch.chain(before, sketch.value(7.8, 1.25, "…"))
    sketch.text(8.2, 2.25, "the same weights\nat every step", GREY)


def _memory(sketch: Sketch, x: float, y: float, title: str, mirror: int = 1) -> Box:
    """Draw one action's keys, with the query as a star that is joined to its neighbours."""
    box = sketch.box(x, y, "", 2.1, 0.9, PURPLE)
    sketch.text(x - 1.05, y + 0.6, title, size=10, ha="left")
    for right, up in OTHERS:
        sketch.ax.plot(x + mirror * right, y + mirror * up, "o", color=GREY, ms=5)
    for right, up in NEAREST:
        sketch.ax.plot([x, x + mirror * right], [y, y + mirror * up], "o-", color=BLUE, ms=7, lw=1)
    sketch.ax.plot(x, y, "*", color=ORANGE, mec="k", mew=0.6, ms=14)
    return box


def _legend(sketch: Sketch, query: str) -> None:
    sketch.ax.plot([], "*", color=ORANGE, mec="k", mew=0.6, ms=14, label=query)
    sketch.ax.plot([], "o", color=BLUE, ms=7, label="its $k$ nearest entries")
    sketch.ax.plot([], "o", color=GREY, ms=5, label="other entries, each a key and a value")
    sketch.ax.legend(loc="lower center", ncols=3, frameon=False, borderaxespad=0.1)


def episodic_memory(sketch: Sketch) -> None:
    """Diagram of an episodic memory. A fixed random projection turns the observation into a key.
    Each action has its own memory of keys and values. In each, the k entries nearest to the key are
    found, and the mean of their values is that action's Q-value.
    """
    projection = sketch.box(2.25, 1.75, "random\nprojection\n(fixed)", 1.15, 0.85, GREY)
    sketch.chain(sketch.value(0.7, 1.75, "observation\n$s$", 1.15), projection)
    sketch.text(3.12, 1.93, "key")
    for action, y in enumerate((2.45, 1.05)):
        memory = _memory(sketch, 4.9, y, f"memory of action {action}", 1 - 2 * action)
        sketch.arrow(projection.right(), (3.45, 1.75), (3.45, y), memory.left())
        mean = sketch.box(7.25, y, "mean of the $k$\nnearest values", 1.55)
        sketch.chain(memory, mean, sketch.value(8.9, y, f"$Q(s, {action})$", 0.8))
    _legend(sketch, "the key of $s$")


def nec(sketch: Sketch) -> None:
    """Diagram of NEC. A network turns the state into a query h. Its k nearest entries in the
    action's memory give Q(s, a) as a weighted mean, and the loss compares that with the return G.
    Returns are written to the memory when an episode ends, which is fast. The loss's gradient moves
    the network, the keys and the values, which is slow.
    """
    network = sketch.box(1.4, 1.9, "network", 1)
    memory = _memory(sketch, 3.9, 1.9, "memory of action $a$")
    mean = sketch.box(6.2, 1.9, "weighted\nmean", 1.1)
    loss = sketch.box(8.55, 1.9, "loss\n$(Q(s, a) - G)^2$", 1.55, 0.7, ORANGE)
    sketch.chain(sketch.value(0.3, 1.9, "$s$", 0.3), network, memory, mean, loss)
    for x, text in ((2.35, "query $h$"), (5.27, "$h_i, v_i$"), (7.22, "$Q(s, a)$")):
        sketch.text(x, 2.1, text)
    returned = sketch.value(loss.x, 3.05, "return $G$", 0.95)
    sketch.arrow(returned.bottom(), loss.top())
    sketch.arrow(returned.left(), (4.75, returned.y), memory.top(0.85), colour=PURPLE)
    sketch.text(6.4, 3.25, "fast: write when the episode ends")
    gradient = loss.bottom(), (loss.x, 0.9), (network.x, 0.9), network.bottom()
    sketch.arrow(*gradient, colour=RED, dashed=True)
    sketch.arrow((memory.x, 0.9), memory.bottom(), colour=RED, dashed=True)
    sketch.text(5, 0.7, "slow: the gradient moves the network, the keys and the values", RED)
    _legend(sketch, "the query $h$")


def ddpg(sketch: Sketch) -> None:
    """Diagram of DDPG. The state goes to the actor, which outputs the action a = μ(s). The critic
    takes the state and that action, and outputs Q(s, a). The gradient of Q flows back through the
    critic to the actor.
    """
    state = sketch.value(0.4, 1.3, "$s$", 0.3)
    actor = sketch.box(2.2, 1.3, r"actor $\mu$", 1.4, 0.7)
    critic = sketch.box(5.6, 1.3, "critic $Q$", 1.4, 0.7, ORANGE)
    q = sketch.value(7.7, 1.3, "$Q(s, a)$", 0.85)
    sketch.chain(state, actor, critic, q)
    sketch.text(3.9, 1.5, r"$a = \mu(s)$", size=12)
    sketch.arrow((0.95, 1.3), (0.95, 2.2), (critic.x, 2.2), critic.top())
    for start, end in ((q.bottom(), critic.bottom(0.3)), (critic.bottom(-0.3), actor.bottom())):
        sketch.arrow(start, (start[0], 0.55), (end[0], 0.55), end, colour=RED, dashed=True)
    sketch.text(4.95, 0.28, "the gradient: “a little more torque would raise $Q$”", RED)


def figar_temporl(sketch: Sketch) -> None:
    """Diagram of two ways to choose a repetition's length j. In TempoRL the actor outputs an
    action, and a skip network takes the state and that action and picks j. In FiGAR the actor
    outputs both the action and probabilities p(s), from which j is drawn.
    """
    sketch.text(0.2, 2.95, "TempoRL: first what, then how long", ha="left", weight="bold")
    skip = sketch.box(5.6, 2.35, "skip network\n$S(s, a, \\cdot)$", 1.5, colour=ORANGE)
    actor, action = sketch.box(2, 2.35, "actor", 1.2), sketch.value(3.75, 2.35, "action $a$", 0.9)
    length = sketch.value(8.4, 2.35, "length $j$", 0.95)
    sketch.chain(sketch.value(0.4, 2.35, "$s$", 0.3), actor, action, skip, length)
    sketch.arrow((0.9, 2.35), (0.9, 1.75), (skip.x, 1.75), skip.bottom())
    sketch.text(7.1, 2.53, "the best", size=10)

    sketch.text(0.2, 1.3, "FiGAR: both at once", ha="left", weight="bold")
    actor = sketch.box(2, 0.65, "actor", 1.2, 0.8)
    sketch.chain(sketch.value(0.4, 0.65, "$s$", 0.3), actor)
    sketch.arrow(actor.right(0.25), sketch.value(3.75, 0.9, "action $a$", 0.9).left())
    probabilities = sketch.box(5.6, 0.4, "probabilities\n$p(s)$", 1.5, colour=GREEN)
    sketch.arrow(actor.right(-0.25), probabilities.left())
    sketch.chain(probabilities, sketch.value(8.4, 0.4, "length $j$", 0.95))
    sketch.text(7.1, 0.58, "a random draw", size=10)


def overshoot(sketch: Sketch) -> None:
    """Diagram of the overshoot rule. A repetition of 5 planned steps ends in lava on its second
    step. That step completes the skips of length 2 from s0 and length 1 from s1. The rule adds
    lengths 3 to 5 from s0 and 2 to 4 from s1, each with the same R as the completed skip from that
    state.
    """
    planned, taken = 5, 2
    xs = [0.8 + 1.3 * step for step in range(planned + 1)]
    states = [sketch.box(xs[i], 3.25, f"$s_{i}$", 0.7, 0.45) for i in range(taken)]
    sketch.chain(*states, lava := sketch.box(xs[taken], 3.25, "lava", 0.7, 0.45, RED))
    sketch.arrow(lava.right(), (xs[-1], 3.25), colour=GREY, dashed=True)
    for i in range(taken):
        sketch.text(xs[i] + 0.65, 3.45, f"$r_{i}$")
    sketch.text(xs[taken], 3.7, "the episode terminates")
    sketch.text(xs[4] - 0.45, 3.45, f"the rest of the {planned} planned steps", GREY)
    sketch.ax.plot([lava.x] * 2, [0.45, lava.bottom()[1]], ":", color=RED, linewidth=1)
    skips = sorted(rules.skip_transitions([0, -1], 1, planned, terminated=True))
    for row, (i, j, _) in enumerate(skips):
        y = 2.75 - 0.27 * row - 0.25 * i
        sketch.arrow((xs[i], y), (xs[i + j], y), colour=ORANGE if i + j > taken else BLUE)
        sketch.text(xs[i + j] + 0.08, y, f"$j = {j}$", ha="left", size=10)
    sketch.text(8.05, 2.35, "from $s_0$, all with\n$R = r_0 + \\gamma\\,r_1$", ha="left")
    sketch.text(8.05, 1.02, "from $s_1$, all with\n$R = r_1$", ha="left")
    sketch.ax.plot([], color=BLUE, label="skips that the last step completed")
    sketch.ax.plot([], color=ORANGE, label="longer skips, added by the overshoot rule")
    sketch.ax.legend(loc="lower center", ncols=2, frameon=False, borderaxespad=0.1)


DIAGRAMS = {  # each with its width and height, in inches
    "loop": (loop, 7, 2.2),
    "dqn": (dqn, 9.5, 3.4),
    "dueling": (dueling, 9.5, 2.6),
    "transfer": (transfer, 9.5, 3.2),
    "drqn": (drqn, 9.5, 3.3),
    "episodic-memory": (episodic_memory, 9.5, 3.3),
    "nec": (nec, 9.5, 3.5),
    "ddpg": (ddpg, 8.5, 2.5),
    "overshoot": (overshoot, 9.5, 4),
    "figar-temporl": (figar_temporl, 9.5, 3.2),
}


def diagram(name: str) -> Picture:
    """Draw one of the lessons' diagrams, such as "loop", "dqn" or "episodic-memory"."""
    if not isinstance(name, str) or name not in DIAGRAMS:
        raise UsageError(f"There is no diagram {name!r}. Choose from: {', '.join(DIAGRAMS)}.")
    draw, width, height = DIAGRAMS[name]
    sketch = Sketch(width, height)
    draw(sketch)
    return Picture(sketch.figure, " ".join(str(draw.__doc__).split()))
