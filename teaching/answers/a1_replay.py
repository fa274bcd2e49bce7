OTHER = {
    "tree": [
        "self.nodes[slot + self.leaves] = priority\n"
        "for shift in range(1, self.leaves.bit_length()):\n"
        "    parent = (slot + self.leaves) >> shift\n"
        "    self.nodes[parent] = self.nodes[2 * parent : 2 * parent + 2].sum()",
        "def search(node, start):\n"
        "    if node >= self.leaves:\n"
        "        return node - self.leaves\n"
        "    left, right = self.nodes[2 * node : 2 * node + 2]\n"
        "    if point < start + left or not right:\n"
        "        return search(2 * node, start)\n"
        "    return search(2 * node + 1, start + left)\n"
        "return search(1, 0)",
    ],
    "priorities": [
        "self.tree.set(slot=slot, priority=self.highest)",
        "for slot, error in zip(slots, errors):\n"
        "    self.tree.set(slot, pow(abs(error) + self.floor, self.alpha))\n"
        "    self.highest = max(self.highest, self.tree.get(slot))",
        "edges = np.linspace(0, self.tree.total(), count + 1)\n"
        "return np.array([*map(self.tree.find, rng.uniform(edges[:-1], edges[1:]))])",
    ],
    "weights": "w = (len(priorities) * priorities / priorities.sum()) ** -beta\nreturn w / w.max()",
    "agent": "q = self.network(batch.observation)[range(len(self.slots)), batch.action]\n"
    "y = self.target(batch)\n"
    "self.priorities.update(errors=np.array((y - q).tolist()), slots=self.slots)\n"
    "each = torch.nn.functional.mse_loss(q, y, reduction='none')\n"
    "return dict(loss=each @ self.weights / (2 * len(q)), q=q.mean())",
    "verdicts": "causes = 'discounted twice', 'discounted reward', 'mean', 'same state'\n"
    "return dict(zip(['Elm', 'Cedar', 'Birch', 'Ash'], causes))",
    "own_probe": "return [[Outcome(1, -5), Outcome(2)], [Outcome(1, -1)] * 2,\n"
    "        [Outcome(2, 1, True), Outcome(2, 0, True)]]",
}

MISTAKES = [
    ("tree", "while node > 1", "while node > 3", "q1a_set"),
    ("tree", "point -= self.nodes[node]", "pass", "q1b_find"),
    ("tree", " and self.nodes[node + 1] > 0", "", "q1c_borders"),
    ("priorities", "set(slot, self.highest)", "set(slot, 1.0)", "q2a_add"),
    ("priorities", "max(self.highest, ", "max(1.0, ", "q2b_update"),
    ("priorities", "rng.random(count)", "0.5", "q2c_draw"),
    ("priorities", "rng.random(count)", "np.random.random(count)", "q2c_draw"),
    ("weights", "** beta", "** -beta", "q3_weights"),
    ("agent", "self.weights * 0.5 * errors**2", "0.5 * (self.weights * errors) ** 2", "q4a_loss"),
    ("agent", "errors.detach()", "(self.weights * errors).detach()", "q4b_new_errors"),
    ("verdicts", '"same state"', '"no bootstrap"', "q5a_ash"),
    ("verdicts", '"mean"', '"minimum"', "q5b_birch"),
    ("verdicts", '"discounted reward"', '"terminal"', "q5c_cedar"),
    ("verdicts", '"discounted twice"', '"discounted reward"', "q5d_elm"),
    ("own_probe", "Outcome(0, -0.5, True)", "Outcome(0, 0.5, True)", "q6a_below_zero"),
    ("own_probe", "Outcome(0, -1, True)", "Outcome(0, -0.5, True)", "q6b_last_action"),
    ("own_probe", "Outcome(1, 2)", "Outcome(1, 1)", "q6c_clipped"),
]
