OTHER = {
    "network": [
        "self.state = torch.nn.Linear(features, 32)\n"
        "self.action = torch.nn.Embedding(actions, 32)\n"
        "self.out = torch.nn.Linear(32, max_skip)",
        "return self.out(torch.tanh(self.state(features) + self.action(action)))",
    ],
    "length": "chances = np.full(len(values), epsilon / len(values))\n"
    "chances[np.argmax(values)] += 1 - epsilon\n"
    "return rng.choice(range(1, len(values) + 1), p=chances)",
    "skip_loss": "rows = torch.arange(len(next_q))\n"
    "rest = next_q[rows, next_q_online.argmax(1)] * (1 - batch.terminated)\n"
    "y = batch.reward + batch.discount * rest\n"
    "return torch.nn.functional.mse_loss(skip_values[rows, batch.length - 1], y)",
    "observe": "o, decision, r, following, d, _, _, held = step\n"
    "self.hold.add(o, r, held)\n"
    "plan = self.config.gamma, decision.hold, d, 0\n"
    "for skip in self.hold.skips(rules.skip_transitions, *plan):\n"
    "    self.skip_replay.add(skip, decision.action, d, following)\n"
    "DQN.observe(self, step)",
}

MISTAKES = [
    ("network", "[features, one_hot]", "[features, 0 * one_hot]", "q1_network"),
    ("length", "1 + int(rng.integers", "int(rng.integers", "q2_length"),
    ("skip_loss", "[:, None] - 1", "[:, None]", "q3_loss"),
    (
        "skip_loss",
        "*outcome, next_q, next_q_online",
        "*outcome, next_q, next_q_online.T",
        "q3_loss",
    ),
    ("observe", "step.terminated", "step.terminated or step.truncated", "q4_observe"),
]
