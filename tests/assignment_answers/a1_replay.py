OTHER = {
    "chances": "return torch.softmax(alpha * torch.tensor(priorities).log(), 0).numpy()",
    "weights": "return (chances.min() / chances) ** beta",
    "priorities": [
        "self.values[slot] = self.highest * 1",
        "for slot, error in zip(slots, errors):\n"
        "    self.values[slot] = abs(error) + self.floor\n"
        "    self.highest = max(self.highest, self.values[slot])",
    ],
    "loss": "each = torch.nn.functional.mse_loss(q, target, reduction='none')\n"
    "return each @ weights / (2 * len(q)), np.array((q - target).tolist())",
    "verdicts": "return dict(Cedar='no discount', Birch='no max', Ash='same state')",
    "probe_task": "return [[Outcome(1, -5), Outcome(2)], [Outcome(1, -1)] * 2,\n"
    "        [Outcome(2, 1, True), Outcome(2, 0, True)]]",
}

MISTAKES = [
    ("chances", "powers.sum()", "priorities.sum()", "q1_chances"),
    ("weights", "** -beta", "** beta", "q2_weights"),
    ("priorities", "np.abs(errors)", "errors", "q3_priorities"),
    ("loss", "weights * 0.5 * errors**2", "0.5 * (weights * errors) ** 2", "q4_loss"),
    ("verdicts", '"Ash": "same state"', '"Ash": "stale target"', "q5_suspects"),
    ("probe_task", "Outcome(1, 2)", "Outcome(1, 1)", "q6_probe"),
]
