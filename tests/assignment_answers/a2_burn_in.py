OTHER = {
    "prefixes": "first = np.maximum(starts - before, starts - burn_in)\n"
    "return first, starts - first",
    "warm_up": "rows = [network(o[None, :n], s[None])[1][0] if n else s\n"
    "        for o, n, s in zip(observations, lengths, state)]\n"
    "return torch.stack(rows).detach()",
    "burn_in_agent": "batch = self.replay.windows(starts, lengths)\n"
    "at, n = self.prefixes(starts, self.replay.steps_before(starts), self.config.burn_in)\n"
    "frames, *_, h = self.replay.windows(at, n)\n"
    "h = self.warm_up(self.network, frames[:, :-1], n, h * (not self.config.zero_start))\n"
    "return type(batch)(*batch[:-1], h)",
    "discrepancy": "gaps = np.linalg.norm((q - true_q).numpy(), axis=1)\n"
    "return gaps.mean() / np.abs(true_q.numpy()).max()",
}

MISTAKES = [
    ("prefixes", "np.minimum(before, burn_in)", "0 * before + burn_in", "q1_prefixes"),
    ("warm_up", "torch.no_grad()", "torch.enable_grad()", "q2_warm_up"),
    ("warm_up", "t < lengths", "t < lengths + 99", "q2_warm_up"),
    ("burn_in_agent", "windows(prefix_starts,", "windows(starts,", "q3_agent"),
    ("discrepancy", "true_q.abs().max()", "true_q.max()", "q4_discrepancy"),
]
