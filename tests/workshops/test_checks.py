"""Every part's check passes right answers, and names classic mistakes."""

import tomllib
from pathlib import Path

import pytest
import torch

from rlcourse.errors import UsageError
from rlcourse.workshops import Workshop, probes
from rlcourse.workshops.checks import WORKSHOPS

pytest_plugins = ["pretend_cuda"]

HERE = Path(__file__).parent
MISTAKES = tomllib.loads((HERE / "mistakes.toml").read_text(encoding="utf-8"))
PARTS = [(name, part) for name, checks in WORKSHOPS.items() for part in checks]


def answers(name):
    """As a notebook holds them: in one namespace, where each can call the others."""
    path, names = HERE / "answers" / f"{name.replace('-', '_')}.py", {}
    exec(compile(path.read_text(encoding="utf-8"), path, "exec"), names)
    return names


def edited(workshop, part, old, new):
    source = workshop.solution(part).code
    assert old in source
    names = {key: value for page in workshop.pages for key, value in page.items()}
    exec(source.replace(old, new), names)
    return names[part]


@pytest.mark.parametrize(("name", "part"), PARTS)
def test_the_solution_and_a_different_design_pass(name, part):
    workshop = Workshop(name)
    assert workshop.diagnose(workshop.solutions[part], part) is None
    assert workshop.diagnose(answers(name)[part], part) is None


@pytest.mark.parametrize(("name", "part"), PARTS)
def test_classic_mistakes_are_named(name, part):
    workshop, said = Workshop(name), set()
    for old, new, words in MISTAKES[name][part]:
        verdict = workshop.diagnose(edited(workshop, part, old, new), part)
        assert words in (verdict or "it passed"), (old, new, verdict)
        assert "it raised" not in verdict
        said.add(verdict)
    assert len(said) >= 2


@pytest.mark.parametrize("name", WORKSHOPS)
def test_an_agent_of_different_designs_passes_the_probes(name):
    workshop, own = Workshop(name), answers(name)
    for part in workshop.checks:
        assert workshop.check(own[part]) is own[part]
    for agent in workshop.agents:
        assert not (report := workshop.probe(agent)).failed, report


def test_the_probes_run_the_learners_parts_inside_a_solutions_loop():
    workshop = Workshop("dqn")
    workshop.checks = workshop.checks | {"update": lambda part: None}
    workshop.check(edited(workshop, "update", "    optimizer.step()\n", ""))
    assert "ProbeReward" in workshop.probe("dqn").failed
    assert Workshop("dqn").pages[0]["update"] is not workshop.parts["update"]


def test_an_unfinished_or_wrong_part_says_so_and_gives_way_to_the_solution(capsys):
    workshop = Workshop("mfec-nec")

    def discounted_returns(rewards, gamma):
        raise NotImplementedError

    assert workshop.check(discounted_returns)([1, 1], 0.5) == [1.5, 1]
    assert "not written yet" in capsys.readouterr().out
    workshop.check(answers("mfec-nec")["discounted_returns"])
    workshop.progress()
    assert "1 of 12 parts are yours" in capsys.readouterr().out

    def discounted_returns(rewards, gamma):
        return rewards[7]

    solution = workshop.check(discounted_returns)
    assert "IndexError" in (said := capsys.readouterr().out) and "at: return rewards[7]" in said
    workshop.check(solution)  # as when only the check's line is run again
    workshop.progress()
    assert "0 of 12 parts are yours" in capsys.readouterr().out


def test_a_part_that_is_written_for_the_cpu_gets_advice_on_a_gpu(gpu):
    workshop, own = Workshop("dqn", gpu), answers("dqn")["choose_action"]
    assert workshop.check(own) is own
    with pytest.raises(RuntimeError) as raised:
        workshop.probe("dqn")
    assert "next(network.parameters()).device" in raised.value.__notes__[-1]


def test_choose_skip_takes_a_plain_function_for_its_network():
    choose_skip = Workshop("ddpg-temporl").solutions["choose_skip"]
    assert choose_skip(lambda s, a: torch.cat([s, a], dim=1), [0.0, 1.0], [2.0], 0) == 3


def test_a_check_leaves_the_notebook_as_it_found_it():
    workshop, own = Workshop("dqn"), answers("dqn")
    before, state = dict(own), torch.get_rng_state()
    own["update"] = before["update"] = lambda *_, y: 1 / 0
    assert "ZeroDivisionError" in workshop.diagnose(own["train_dqn"], "train_dqn")
    assert own == before and torch.equal(state, torch.get_rng_state())
    del own["ReplayBuffer"]
    assert "Run the cells above" in workshop.diagnose(own["train_dqn"], "train_dqn")


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: Workshop("dqnn"), "dqn"),
        (lambda: Workshop("dqn", "cdua"), "no device"),
        (lambda: Workshop("dqn").solution("Qnetwork"), "QNetwork"),
        (lambda: Workshop("dqn").check(torch.nn.Linear(1, 1)), "no part"),
        (lambda: Workshop("dqn").probe("ddpg"), "no agent"),
        (lambda: Workshop("dqn").live("dqm", None).__enter__(), "dqn"),
    ],
)
def test_a_wrong_name_gets_advice(call, advice):
    with pytest.raises(UsageError, match=advice):
        call()


def test_a_probe_repeats_itself_though_the_loop_samples_the_action_space(monkeypatch):
    monkeypatch.setattr(probes, "PROBES", ["ProbeMax"])
    monkeypatch.setattr(probes, "CONTROL_STEPS", 45)
    workshop = Workshop("ddpg-temporl")
    workshop.parts["train_ddpg"] = answers("ddpg-temporl")["train_ddpg"]
    first, second = (workshop.probe("ddpg").learned["ProbeMax"].tolist() for _ in range(2))
    assert first == second
