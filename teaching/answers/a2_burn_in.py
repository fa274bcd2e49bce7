OTHER = {
    "prefixes": "first = np.maximum(starts - before, starts - burn_in)\n"
    "return first, starts - first",
    "warm_up": "result = state.clone()\n"
    "for n in set(lengths.tolist()) - {0}:\n"
    "    rows = np.flatnonzero(lengths == n)\n"
    "    result[rows] = network(observations[rows, :n], state[rows])[1].detach()\n"
    "return result",
    "burn_in_agent": [
        "at, n = self.prefixes(starts, self.replay.steps_before(starts), self.config.burn_in)\n"
        "frames, *_, h = self.replay.windows(at, n)\n"
        "return self.warm_up(network, frames[:, :-1], n, state=h)",
        "batch = self.replay.windows(starts, lengths)\n"
        "networks = self.network, self.target_network\n"
        "h, self.target_state = (self.start_states(each, starts) for each in networks)\n"
        "return type(batch)(*batch[:-1], h)",
    ],
    "measures": [
        "h, steps = None, episodes.split(1, dim=1)\n"
        "for t, step in enumerate(steps):\n"
        "    if runner := network if len(steps) - t <= burn_in + 1 else old:\n"
        "        q, h = runner(step, h)\n"
        "return q[:, 0]",
        "gaps = np.linalg.norm((q - true_q).numpy(), axis=1)\n"
        "return gaps.mean() / np.abs(true_q.numpy()).max()",
    ],
}

ROW_BY_ROW = (
    "torch.cat([network(o[None, t : t + 1], s[None])[1] for o, s in zip(observations, state)])"
)

MISTAKES = [
    ("prefixes", "np.minimum(before, burn_in)", "0 * before + burn_in", "q1_prefixes"),
    ("warm_up", "t < lengths", "t < lengths + 99", "q2a_states"),
    ("warm_up", "torch.no_grad()", "torch.enable_grad()", "q2b_no_gradient"),
    ("warm_up", "state = torch.where", "state[:] = torch.where", "q2b_no_gradient"),
    ("warm_up", "network(observations[:, t : t + 1], state)", f"0, {ROW_BY_ROW}", "q2c_batched"),
    ("burn_in_agent", "windows(prefix_starts,", "windows(starts,", "q3a_start_states"),
    (
        "burn_in_agent",
        "(self.target_network, starts)",
        "(self.network, starts)",
        "q3b_two_networks",
    ),
    ("measures", "- 1 - burn_in", "- burn_in", "q4a_last_q"),
    ("measures", "true_q.abs().max()", "true_q.max()", "q4b_discrepancy"),
]
