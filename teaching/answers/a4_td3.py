OTHER = {
    "smoothing": "noise = np.clip(sigma * rng.standard_normal(tuple(actions.shape)), -c, c)\n"
    "unit = (actions - low) / (high - low) * 2 - 1 + torch.from_numpy(noise).float()\n"
    "return low + (unit.clip(-1, 1) + 1) / 2 * (high - low)",
    "twins": [
        "self.a, self.b = make_critic(), make_critic()",
        "return torch.hstack([self.a(observations, actions), self.b(observations, actions)])",
    ],
    "twin_target": "going_on = reward + discount * torch.min(*next_q.T)\n"
    "return torch.where(terminated > 0, reward, going_on)",
    "twin_loss": "return sum(torch.nn.functional.mse_loss(each, y.detach()) for each in q.T)",
    "delay": "if (self.updates + 1) % self.config.policy_delay == 0:\n"
    "    return super().learn(clock)\n"
    "self.updates += 1\n"
    "losses = self.critic_loss(self.replay.sample(self.config.batch_size, self.rng))\n"
    "return self.critic_descent.step(losses['loss'], clock.step)",
    "agent": "q, after = self.critic(batch.observation, batch.action), batch.next_observation\n"
    "bounds = {end: torch.tensor(getattr(self.action_space, end)) for end in ('low', 'high')}\n"
    "noise = {'sigma': self.config.target_noise, 'c': self.config.noise_clip, 'rng': self.rng}\n"
    "next_q = self.target_critic(after, smoothed(self.target_actor(after), **bounds, **noise))\n"
    "y = twin_target(batch.reward, batch.terminated, batch.discount, next_q=next_q)\n"
    "return {'loss': twin_loss(y=y, q=q), 'q': q.mean()}",
}

MISTAKES = [
    ("smoothing", "(high - low) / 2 * ", "", "q1a_noise"),
    ("smoothing", "sigma, actions.shape", "sigma, (len(actions), 1)", "q1a_noise"),
    ("smoothing", "noise.clamp(-c, c)", "noise", "q1b_clipping"),
    ("smoothing", "/ 2 * noise.clamp(-c, c)", "/ 2 * noise.clamp(max=c)", "q1b_clipping"),
    ("smoothing", "clamp(low, high)", "clamp(-high, high)", "q1c_bounds"),
    ("twins", "[make_critic(), make_critic()]", "[make_critic()] * 2", "q2a_values"),
    ("twins", "torch.nn.ModuleList", "list", "q2b_weights"),
    ("twin_target", "amin(dim=1)", "min()", "q3a_target"),
    ("twin_target", "(1 - terminated) * ", "", "q3a_target"),
    ("twin_loss", "[:, None]", "", "q3b_loss"),
    ("twin_loss", ".detach()", "", "q3c_label"),
    ("delay", "policy_delay == 0", "policy_delay == 1 % self.config.policy_delay", "q4a_actor"),
    ("delay", "            self.move_targets()", "        self.move_targets()", "q4b_targets"),
    ("agent", "self.target_actor(", "self.actor(", "q5a_networks"),
    ("agent", "self.target_critic(", "self.critic(", "q5a_networks"),
    ("agent", "action = smoothed(", "smoothed(", "q5b_smoothing"),
    ("agent", "config.target_noise", "0.2", "q5b_smoothing"),
]
