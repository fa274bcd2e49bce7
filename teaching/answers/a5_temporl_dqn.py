OTHER = {
    "network": [
        "self.state = torch.nn.Linear(features, 32)\n"
        "self.action = torch.nn.Embedding(actions, 32)\n"
        "self.out = torch.nn.Linear(32, max_skip)",
        "return self.out(torch.tanh(self.state(features) + self.action(action)))",
    ],
    "act": "decision = DQN.act(self, observation, carry, rng, explore)\n"
    "values = self.skip_values([observation], [decision.action]).detach().numpy()[0]\n"
    "epsilon = self.epsilon * explore\n"
    "odds = np.full(len(values), epsilon / len(values))\n"
    "odds[values.argmax()] += 1 - epsilon\n"
    "return decision._replace(hold=int(rng.choice(len(values), p=odds)) + 1)",
    "observe": "o, (action, planned, *_), r, following, d, _, _, m = step\n"
    "self.hold.add(o, r, m)\n"
    "g, spare = self.config.gamma, (planned - m) * d\n"
    "for i, state in enumerate(self.hold.observations):\n"
    "    total = sum(g**k * each for k, each in enumerate(self.hold.rewards[i:]))\n"
    "    for extra in range(spare + 1):\n"
    "        skip = Skip(state, m - i + extra, total, g ** (m - i))\n"
    "        self.skip_replay.add(skip, action, d, following)\n"
    "DQN.observe(self, step)",
    "skip_target": "rest = next_q_target[range(len(next_q_online)), next_q_online.argmax(1)]\n"
    "return batch.reward + torch.where(batch.terminated > 0, 0, batch.discount * rest)",
    "skip_loss": "rows = torch.arange(len(y))\n"
    "return torch.nn.functional.mse_loss(values[rows, length - 1], y.detach())",
    "agent": "b = self.skip_replay.sample(len(batch.reward), self.rng)\n"
    "online, target = self.network(b.next_observation), self.target_network(b.next_observation)\n"
    "y = skip_target(b, next_q_online=online, next_q_target=target)\n"
    "loss = skip_loss(self.skip_values(b.observation, b.action), b.length, y)\n"
    "self.skip_descent.step(loss, clock.step)\n"
    "return DQN.learn(self, batch, clock)",
}

MISTAKES = [
    ("network", "[features, one_hot]", "[features, 0 * one_hot]", "q1a_inputs"),
    ("network", "torch.nn.ReLU()", "torch.nn.Identity()", "q1b_design"),
    ("act", "1 + int(values.argmax())", "1 + int(values.argmin())", "q2a_greedy"),
    ("act", "1 + int(rng.integers", "int(rng.integers", "q2b_exploring"),
    ("act", "if explore and ", "if ", "q2b_exploring"),
    ("observe", "super().observe(step)", "pass", "q3a_skips"),
    ("observe", "gamma**length", "gamma", "q3b_rewards"),
    ("observe", "+ gamma * total", "+ total", "q3b_rewards"),
    ("observe", "if step.terminated", "if step.terminated or step.truncated", "q3c_endings"),
    ("observe", "step.decision.hold - start", "step.decision.hold", "q3c_endings"),
    ("skip_target", "(1 - batch.terminated) * ", "", "q4a_target"),
    ("skip_target", "batch.discount", "batch.discount**batch.length", "q4a_target"),
    ("skip_target", "next_q_online.argmax", "next_q_target.argmax", "q4b_double"),
    ("skip_loss", "[:, None] - 1", "[:, None]", "q4c_loss"),
    ("skip_loss", "- 1)[:, 0]", "- 1)", "q4c_loss"),
    ("agent", "super().learn(batch, clock)", "{}", "q5a_both_learn"),
    ("agent", "after = skips.next_observation", "after = skips.observation", "q5b_inputs"),
    ("agent", "self.network(after)", "self.target_network(after)", "q5b_inputs"),
]
