OTHER = {
    "reservoir": "return rng.choice(capacity) if rng.random() < capacity / offered else capacity",
    "crowding": [
        "from scipy.spatial.distance import cdist\n"
        "return cdist(keys, keys) ** 2 + np.diag([np.inf] * len(keys))",
        "pair = np.unravel_index(distances.argmin(), distances.shape)\n"
        "return min(pair, key=lambda index: sorted(distances[index])[1])",
    ],
    "surprise": [
        "errors = []\n"
        "for row, value in zip(distances, values):\n"
        "    others = sorted((d, v) for d, v in zip(row, values) if np.isfinite(d))\n"
        "    errors.append(abs(value - np.mean([v for _, v in others[:k]])))\n"
        "return np.array(errors)",
        "return np.where(surprise - min(surprise) > 1e-6, np.inf, distances.min(0)).argmin()",
    ],
    "memory": "slot = None\n"
    "if len(self) == self.capacity and id_ not in self.slot_of:\n"
    "    keys, values = np.array([*self['keys'], key]), np.array([*self['values'], value])\n"
    "    slot = self.rule(keys, values)\n"
    "if slot != len(self):\n"
    "    self.store(id_, key, value, merge, slot)",
}

MISTAKES = [
    ("reservoir", "integers(offered)", "integers(capacity + 1)", "q1_reservoir"),
    ("reservoir", "integers(offered)", "integers(offered + 1)", "q1_reservoir"),
    ("reservoir", "rng.integers", "np.random.randint", "q1_reservoir"),
    ("crowding", "np.fill_diagonal(distances, np.inf)", "pass", "q2a_distances"),
    ("crowding", "(ordered[:, 1], ordered[:, 0])", "[ordered[:, 0]]", "q2b_most_crowded"),
    ("crowding", "(ordered[:, 1], ordered[:, 0])", "[ordered[:, 1]]", "q2b_most_crowded"),
    ("surprise", "min(k, len(values) - 1)", "k", "q3a_surprises"),
    ("surprise", " + 1e-6", "", "q3b_least_surprising"),
    ("surprise", "distances[tied]", "distances[tied][:, tied]", "q3b_least_surprising"),
    ("memory", "id_ in self.slot_of or ", "", "q4a_no_eviction"),
    ("memory", "if loser < self.capacity", "if 0 < loser < self.capacity", "q4b_eviction"),
]
