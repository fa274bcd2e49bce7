import numpy as np
import pytest
import torch
from scipy.stats import mannwhitneyu, trim_mean

import rlcourse as rl
from rlcourse import rules
from rlcourse.agents import DQN
from rlcourse.classroom import check, probe, probing, show_source
from rlcourse.classroom.checks import diagnose
from rlcourse.classroom.exercises import EXERCISES
from rlcourse.envs.probes import PROBES


def unfinished(*arguments):
    raise NotImplementedError


RIGHT = {
    "q_update": lambda q, r, d, n, g, a: (1 - a) * q + a * (r if d else r + g * max(n)),
    "dqn_target": lambda r, d, g, n: torch.where(d.bool(), r, r + g * n.amax(-1)),
    "n_step_return": lambda r, m, g: np.array(
        [np.polyval(row[:k][::-1], g) for row, k in zip(r, m, strict=True)]
    ),
    "double_target": lambda r, d, g, n, o: r + g * (1 - d) * n[range(len(r)), o.argmax(1)],
    "dueling_q": lambda v, a: a + (v - a.sum(1)[:, None] / a.shape[1]),
    "transfer_weights": lambda s, f, o: s | {name: f[name] for name in o},
    "masked_mean": lambda x, m: x[m.bool()].mean(),
    "episodic_q": lambda d, v, kernel, delta: (
        v.mean(-1) if kernel == "mean" else (v / (d + delta)).sum(-1) / (1 / (d + delta)).sum(-1)
    ),
    "episode_returns": lambda r, v, g, n: np.array(
        [np.polyval([v[min(t + n, len(r))], *r[t : t + n][::-1]], g) for t in range(len(r))]
    ),
    "ddpg_target": lambda r, d, g, v: torch.where(d.bool(), r, r + g * v),
    "actor_loss": lambda q: (-q).sum() / len(q),
    "soft_update": lambda t, o, tau: t + tau * (o - t),
    "skip_transitions": lambda r, g, planned, d: [
        [i, j, np.polyval(r[i:][::-1], g)]
        for i in range(len(r))
        for j in range(1, planned - i + 1)
        if i + j == len(r) or (d and i + j > len(r))
    ],
    "interquartile_mean": lambda x: trim_mean(x, 0.25),
    "probability_of_improvement": lambda a, b: mannwhitneyu(a, b).statistic / len(a) / len(b),
    "figar_value": lambda x, q: (x.exp() * q).sum(1) / x.exp().sum(1),
}


@pytest.mark.parametrize("name", EXERCISES)
def test_a_differently_written_rule_passes_and_a_blank_does_not(name, capsys):
    assert check(RIGHT[name], name) == {name: RIGHT[name]}
    assert check(unfinished, name) == {}
    assert "not written yet" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "rule", "message"),
    [
        ("q_update", lambda q, r, d, n, g, a: q + a * (r + g * n.max() - q), "past a terminal"),
        ("q_update", lambda q, r, d, n, g, a: q + a * (r + g * (not d) * n.max()), "without end"),
        ("q_update", lambda q, r, d, n, g, a: r if d else r + g * n.max(), "target itself"),
        ("dqn_target", lambda r, d, g, n: r + g * n.amax(1), "past a terminal"),
        ("dqn_target", lambda r, d, g, n: r + g * d * n.amax(1), "wrong way round"),
        ("dqn_target", lambda r, d, g, n: r + g * (1 - d) * n.max(), "whole batch"),
        ("dqn_target", lambda r, d, g, n: r + g * (1 - d) * n.amax(1, True), r"shape (3, 3)"),
        ("dqn_target", lambda r, d, g, n: r + g * (1 - d) * n.max(1), ".values"),
        ("dqn_target", lambda r, d, g, n: r.add_(g * (1 - d) * n.amax(1)), "changes its arguments"),
        ("dqn_target", lambda r, d, g, n: r + 0.99 * (1 - d) * n.amax(1), "should return [4.6,"),
        ("dqn_target", lambda r, d, g, n: np.zeros(3), "ndarray"),
        ("dqn_target", lambda r, d, g, n: None, "nothing yet"),
        ("n_step_return", lambda r, m, g: r @ g ** np.arange(r.shape[1]), "beyond the episode"),
        ("n_step_return", lambda r, m, g: r.cumsum(1)[range(len(m)), m - 1], "not discounted"),
        ("double_target", lambda r, d, g, n, o: r + g * (1 - d) * n.amax(1), "plain DQN"),
        ("double_target", lambda r, d, g, n, o: RIGHT["double_target"](r, d, g, o, n), "swapped"),
        ("dueling_q", lambda v, a: v + a - a.mean(), "whole batch"),
        ("dueling_q", lambda v, a: v + a - a.mean(0, keepdim=True), "dim=0"),
        ("dueling_q", lambda v, a: v + a - a.mean(1), "keepdim"),
        ("dueling_q", lambda v, a: v + a - a.sum(1, keepdim=True) / len(a), "size of the batch"),
        ("dueling_q", lambda v, a: v.detach() + a - a.mean(1, True), "gradient"),
        ("transfer_weights", lambda s, f, o: f, "should return {'trunk.weight': [10.0, 10.0]"),
        ("masked_mean", lambda x, m: x[m.bool()].mean().detach(), "gradient"),
        ("skip_transitions", lambda r, g, p, d: [None], "should return [(2, 1, 3.0)"),
        ("skip_transitions", lambda r, g, p, d: [], "it returns [], and should"),
    ],
)
def test_mistakes_are_named(name, rule, message):
    assert message in diagnose(rule, name)


@pytest.mark.parametrize("name", EXERCISES)
def test_each_classic_mistake_gets_its_own_message(name):
    mistakes = EXERCISES[name].mistakes
    assert len(mistakes) >= 2
    assert all(diagnose(rule, name).endswith(message) for message, rule in mistakes.items())


@pytest.mark.parametrize("name", EXERCISES)
def test_no_two_axes_of_a_case_have_the_same_size(name):
    for case in EXERCISES[name].cases:
        arrays = [each for each in case if isinstance(each, np.ndarray | torch.Tensor)]
        assert all(len(set(each.shape)) == each.ndim for each in arrays)
        if name == "probability_of_improvement":  # whose two lengths are separate axes
            assert len(case[0]) != len(case[1])


def test_an_unknown_exercise():
    with pytest.raises(rl.UsageError, match="dqn_target"):
        check(unfinished, "my_dqn_target")


class TimeLimitIsTerminal(DQN):
    def observe(self, step):
        super().observe(step._replace(terminated=step.terminated or step.truncated))


@pytest.mark.parametrize(
    ("bug", "first_to_fail"),
    [
        ({"rules": {"dqn_target": lambda r, d, g, n: r + g * n.amax(1)}}, "ProbeReward"),
        ({"rules": {"dqn_target": lambda r, d, g, n: r + (1 - d) * n.amax(1)}}, "ProbeDelay"),
        ({"rules": {"dqn_target": lambda r, d, g, n: r + g * (1 - d) * n.mean(1)}}, "ProbeMax"),
        ({"agent": TimeLimitIsTerminal}, "ProbeTimeLimit"),
    ],
)
def test_the_first_probe_to_fail_points_at_the_bug(bug, first_to_fail, monkeypatch):
    needed = list(PROBES)[: list(PROBES).index(first_to_fail) + 1]
    monkeypatch.setattr(probing, "PROBES", {name: PROBES[name] for name in needed})
    report = probe(**bug, device="cpu")
    assert report.failed[0] == first_to_fail
    assert f"In {first_to_fail}," in repr(report)


def test_source_is_the_live_code():
    markdown = show_source(rules.dueling_q, folded=True)._repr_markdown_()
    assert markdown.startswith("<details>")
    assert "```python\ndef dueling_q(" in markdown
