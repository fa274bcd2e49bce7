"""Lets `act`, which decides for one environment, share its forward pass with all the others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Method = TypeVar("Method", bound=Callable)


class Round:
    """The environments that an agent is deciding for, and the rows that they have yet to take."""

    def __init__(self, observations: Sequence[Any], carries: Sequence[Any]) -> None:
        self.observations, self.carries = observations, carries
        self.turn = 0
        self.rows: dict[Callable, dict[int, Any]] = {}

    def is_current(self, observation: Any, carry: tuple[Any, ...]) -> bool:
        """Say whether these are the very inputs of the environment whose turn it is."""
        is_same = observation is self.observations[self.turn]
        return is_same and (not carry or carry[0] is self.carries[self.turn])


@contextmanager
def deciding(agent: Any, observations: Sequence[Any], carries: Sequence[Any]) -> Iterator[Round]:
    """Let the calls of `act` inside share forward passes. Set the round's `turn` before each."""
    ongoing = Round(observations, carries)
    agent._round = ongoing if len(observations) > 1 else None
    try:
        yield ongoing
    finally:
        agent._round = None


def batched(method: Method) -> Method:
    """Mark an agent's method that takes one observation, or a batch and gives a row for each.

    When `act` first calls it with its observation, it runs once on the observations of all the
    environments, and each then gets its own row. A second argument must be the carry, and a batch
    comes with a list of them.
    """

    @wraps(method)
    def one_row(agent: Any, observation: Any, *carry: Any) -> Any:
        ongoing = agent._round
        if ongoing and ongoing.is_current(observation, carry):
            if method not in ongoing.rows:
                carries = [list(ongoing.carries)] if carry else []
                rows = method(agent, np.array(ongoing.observations), *carries)
                ongoing.rows[method] = dict(enumerate(rows))
            # A row is used once, so that a second call draws new dropout or noise.
            if ongoing.turn in ongoing.rows[method]:
                return ongoing.rows[method].pop(ongoing.turn)
        return method(agent, observation, *carry)

    return cast(Method, one_row)
