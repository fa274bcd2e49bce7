"""Checks a learner's rule against the package's, and names the mistake if it is a classic one."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rlcourse import rules
from rlcourse.classroom.exercises import EXERCISES
from rlcourse.classroom.verdicts import rounded, same
from rlcourse.errors import UsageError, nearest


def check(rule: Callable, name: str | None = None) -> dict[str, Callable]:
    """Say whether `rule` is right, and return what to pass as `train(rules=...)`.

    That is `{name: rule}` if it is right, and otherwise `{}`, which trains with the package's rule.
    `name` says which rule it is, if the function is called something else.
    """
    name = name or getattr(rule, "__name__", "")
    if name not in EXERCISES:
        raise UsageError(f"There is no exercise '{name}'. {nearest(name, EXERCISES)}")
    if problem := diagnose(rule, name):
        print(f"✗ {name}: {problem}\n  Until it passes, the lesson uses the package's version.")
        return {}
    print(f"✓ {name} is right. The lesson will use your version.")
    return {name: rule}


def diagnose(rule: Callable, name: str) -> str | None:
    """Return what is wrong with `rule`, or None if nothing is."""
    (signature, cases, mistakes, differentiable), right = EXERCISES[name], getattr(rules, name)
    inputs = copy.deepcopy(cases)
    answers = _results(rule, inputs)
    if isinstance(answers, NotImplementedError):
        return "not written yet."
    named = (say for say, wrong in mistakes.items() if _agree(answers, _results(wrong, cases)))
    if isinstance(answers, Exception):
        return f"it raised {type(answers).__name__}: {answers}\n  {next(named, signature)}"
    for answer, case in zip(answers, cases, strict=True):
        expected = right(*case)
        if answer is None or answer is Ellipsis:
            return "it returns nothing yet."
        if not isinstance(answer, float | np.number if np.isscalar(expected) else type(expected)):
            return f"it returns a {type(answer).__name__}. {signature}"
        if not isinstance(expected, dict | list) and np.shape(answer) != np.shape(expected):
            return f"its result has shape {tuple(np.shape(answer))}. {signature}"
        if not _agree([answer], [expected]):
            arguments = zip(right.__code__.co_varnames, case, strict=False)
            given = "".join(f"\n    {argument} = {_text(value)}" for argument, value in arguments)
            returns = f"it returns {_text(answer)}, and should return {_text(expected)}."
            return next(named, f"given{given}\n  {returns}")
    if not same(inputs, cases):
        return "the result is right, but it changes its arguments. Use a = a + b, not a += b."
    if differentiable and not _passes_gradient(rule, cases[0], differentiable):
        return "the result is right, but it has no gradient. Avoid detach(), item() and NumPy."
    return None


def _results(rule: Callable, cases: list[tuple]) -> list | Exception:
    """Return the rule's result for each case, or its error, by which some mistakes are known."""
    try:
        return [rule(*case) for case in cases]
    except Exception as error:
        return error


def _agree(ours: list | Exception, theirs: list | Exception) -> bool:
    """Compare two rules' `_results`. A list of transitions may come in any order."""
    if isinstance(ours, Exception) or isinstance(theirs, Exception):
        return repr(ours) == repr(theirs)
    try:
        if isinstance(theirs[0], list):
            ours, theirs = ([sorted(map(tuple, each)) for each in side] for side in (ours, theirs))
        return same(ours, theirs, 1e-5)
    except (AttributeError, TypeError, ValueError, RuntimeError):  # the result is of another kind
        return False


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name!r}: {_text(inner)}" for name, inner in value.items()) + "}"
    is_numeric = isinstance(value, np.ndarray | np.number | torch.Tensor)
    return rounded(value) if is_numeric else repr(value)


def _passes_gradient(rule: Callable, case: tuple, count: int) -> bool:
    inputs = [a.clone().requires_grad_() if isinstance(a, torch.Tensor) else a for a in case]
    try:
        torch.autograd.grad(rule(*inputs).sum(), inputs[:count])
    except RuntimeError:
        return False
    return True
