OTHER = {
    "smoothing": "unit = (actions - low) / (high - low) * 2 - 1 + torch.clip(noise, -c, c)\n"
    "return low + (unit.clip(-1, 1) + 1) / 2 * (high - low)",
    "twins": [
        "self.a, self.b = make_critic(), make_critic()",
        "return torch.hstack([self.a(observations, actions), self.b(observations, actions)])",
    ],
    "twin_loss": "with torch.no_grad():\n"
    "    y = torch.where(terminated > 0, reward, reward + discount * torch.min(*next_q.T))\n"
    "return sum(torch.nn.functional.mse_loss(each, y) for each in q.T)",
    "delay": "if (self.updates + 1) % self.config.policy_delay == 0:\n"
    "    return super().learn(clock)\n"
    "self.updates += 1\n"
    "losses = self.critic_loss(self.replay.sample(self.config.batch_size, self.rng))\n"
    "return self.critic_descent.step(losses['loss'], clock.step)",
}

MISTAKES = [
    ("smoothing", "noise.clamp(-c, c)", "noise", "q1_smoothing"),
    ("twins", "[make_critic(), make_critic()]", "[make_critic()] * 2", "q2_twins"),
    ("twin_loss", "amin(dim=1)", "amax(dim=1)", "q3_loss"),
    ("delay", "            self.move_targets()", "        self.move_targets()", "q4_delay"),
]
