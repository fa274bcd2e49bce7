OTHER = {
    "mellowmax": "return (np.logaddexp.reduce(omega * q) - np.log(len(q))) / omega",
    "policy": "from scipy.optimize import brentq\nfrom scipy.special import softmax\n"
    "if q.std() == 0:\n    return np.ones(len(q)) / len(q)\n"
    "z = (q - wanted) / q.std()\n"
    "return softmax(z * brentq(lambda beta: softmax(beta * z) @ z, -1, 500))",
    "mellow_agent": "if explore:\n"
    "    return int((self.chances(q).cumsum() > rng.random()).argmax())\n"
    "return MFEC.choose(self, q, rng, False)",
    "eviction": "rank = lambda slot: (self['values'][slot], self['last_used'][slot])\n"
    "return np.array(sorted(range(len(self)), key=rank)[:count])",
}

MISTAKES = [
    ("mellowmax", "q.max()", "0", "q1_mellowmax"),
    ("policy", "(np.ptp(q) or 1)", "1", "q2_policy"),
    ("mellow_agent", "rng.choice", "np.random.choice", "q3_agent"),
    ("eviction", '(self["last_used"], self["values"])', '[self["values"]]', "q4_eviction"),
]
