"""What MFEC and NEC share: look up similar states to act, and write returns at an episode's end."""

from abc import abstractmethod
from collections import defaultdict
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from rlcourse import rules
from rlcourse.agents.base import Agent, Clock, Decision, Names, Step, count_actions
from rlcourse.agents.batching import batched
from rlcourse.agents.configs import EpsilonConfig
from rlcourse.errors import DivergedError, UsageError
from rlcourse.memory import Dictionary, Trajectory, make_index, state_id
from rlcourse.memory.devices import fits
from rlcourse.rules.exploration import epsilon_greedy
from rlcourse.settings import Needs

MOST_MEMORIES = 10_000
WEIGHTED = Needs(lambda run: run.kernel != "mean", 'kernel is "mean"')
APPROXIMATE = Needs(lambda run: run.index != "exact", 'index is "exact"')


class EpisodicConfig(EpsilonConfig):
    key_size: PositiveInt = 64
    """Numbers in a key."""
    k: PositiveInt = 11
    """Neighbours in a lookup."""
    kernel: Literal["mean", "mean_idw"] = "mean"
    """ "mean" weighs neighbours alike; "mean_idw" by 1 / (squared distance + kernel_delta)."""
    kernel_delta: Annotated[PositiveFloat, WEIGHTED] = 1e-3
    """δ, which keeps the weight of a neighbour at distance 0 finite."""
    n_step: PositiveInt | Literal["all"] = "all"
    """Real rewards in each return before it bootstraps, or "all"."""
    memory_size: PositiveInt = 1_000_000
    """Entries for each action. When it is full, the least recently used goes."""
    keep_frames: bool = False
    """Store each entry's newest frame too, for looking at. It costs far more than the key."""
    index: Literal["auto", "exact", "pynndescent", "faiss"] = "auto"
    """How a large memory is searched: "exact", "pynndescent" or "faiss". "auto" is exact on a
    GPU that has room for the keys, and on macOS, where faiss is never loaded; else faiss."""
    exact_up_to: Annotated[NonNegativeInt, APPROXIMATE] = 30_000
    """An action's memory is searched exactly up to this many entries, whatever the index."""


class Lookup(NamedTuple):
    """The neighbours behind one Q-value, nearest first: Q = (weights × values).sum()."""

    distances: np.ndarray  # squared
    weights: np.ndarray
    values: np.ndarray
    frames: np.ndarray | None  # with keep_frames
    q: float
    matched: bool  # MFEC knew this very state, and gave its entry all the weight


def _check_finite(values: np.ndarray, what: str, rule: str) -> None:
    if not np.isfinite(values).all():
        raise DivergedError(
            f"{what} became nan or infinite. Likely causes: the rule {rule} divides by zero, or "
            "the rewards are huge. The last checkpoint is unharmed."
        )


class EpisodicAgent(Agent):
    config: EpisodicConfig
    trusts_a_match: bool
    dictionary_class = Dictionary
    policy_attributes: Names = ("epsilon",)
    training_attributes = ("trajectory",)
    rule_names = "episodic_q", "episode_returns", "epsilon_schedule"

    @abstractmethod
    def key(self, observation: Any) -> np.ndarray:
        """Return h, an observation's place in the memory. A batch gives a row for each."""

    @abstractmethod
    def merge(self, stored: float, new: float) -> float:
        """Return the value of a state that is written again."""

    def setup(self) -> None:
        self.actions = count_actions(self)
        if self.actions > MOST_MEMORIES:
            raise UsageError(
                f"{type(self).__name__} keeps a memory for each action, up to {MOST_MEMORIES:,}, "
                f"and this environment has {self.actions:,}. Offer fewer, or use 'dqn-cartpole'."
            )
        self.memory = [self.build_dictionary() for _ in range(self.actions)]
        self.trajectory = Trajectory()
        self.epsilon = self.config.epsilon_at(0, self.rules["epsilon_schedule"])

    def act(
        self, observation: Any, carry: Any, rng: np.random.Generator, explore: bool = True
    ) -> Decision:
        key, id_, q, used = self.consult(observation)
        return Decision(self.choose(q, rng, explore), extras=(key, id_, float(q.max()), used))

    def choose(self, q: np.ndarray, rng: np.random.Generator, explore: bool) -> int:
        """Pick an action from its Q-values. Override this to explore in another way."""
        return epsilon_greedy(q, self.epsilon if explore else self.config.eval_epsilon, rng)

    @batched
    def consult(self, observation: Any) -> Any:
        """Return an observation's key, id, Q-values and their slots. A batch gives a list."""
        keys = self.key(observation)
        ids = [state_id(each) for each in (observation if keys.ndim > 1 else [observation])]
        rows = list(
            zip(np.atleast_2d(keys), ids, *self.read(np.atleast_2d(keys), ids), strict=True)
        )
        return rows if keys.ndim > 1 else rows[0]

    def read(self, keys: np.ndarray, ids: list[int]) -> tuple[np.ndarray, list[list[Any]]]:
        """Return every action's Q-value in each state, and the slots that it came from."""
        config, q = self.config, np.zeros((len(ids), self.actions))
        used: list[list[Any]] = [[None] * self.actions for _ in ids]
        lookups: dict[int, list] = defaultdict(list)  # by their size, for few calls of the kernel
        for action, dictionary in enumerate(self.memory):
            values, unknown = dictionary["values"], []
            for row, id_ in enumerate(ids):
                if self.trusts_a_match and id_ in dictionary.slot_of:
                    used[row][action] = dictionary.slot_of[id_]
                    q[row, action] = values[used[row][action]]
                else:
                    unknown.append(row)
            if unknown:
                slots, distances = dictionary.nearest(keys[unknown], config.k)
                for row, neighbours in zip(unknown, slots, strict=True):
                    used[row][action] = neighbours
                if slots.size:
                    actions = [action] * len(unknown)
                    lookups[slots.shape[1]] += [(unknown, actions, distances, values[slots])]
        for alike in lookups.values():
            rows, columns, *found = map(np.concatenate, zip(*alike, strict=True))
            q[rows, columns] = self.rules["episodic_q"](*found, config.kernel, config.kernel_delta)
        _check_finite(q, "A Q-value", "episodic_q")
        return q, used

    def observe(self, step: Step) -> None:
        key, id_, value, used = step.decision.extras
        for dictionary, slots in zip(self.memory, used, strict=True):
            dictionary.touch(slots)
        row = {"key": key, "id": id_, "value": value, "action": step.decision.action}
        self.trajectory.add(step.first, reward=step.reward, **row, **self.also_kept(step))
        if step.terminated or step.truncated:
            self.write(self.trajectory.take(), step)

    def write(self, episode: dict[str, np.ndarray], last: Step) -> np.ndarray:
        """Store each step's return under its key and action. Returns those returns."""
        config = self.config
        values = np.append(episode["value"], self.value_after(last))
        n = len(values) if config.n_step == "all" else config.n_step
        returns = self.rules["episode_returns"](episode["reward"], values, config.gamma, n)
        _check_finite(returns, "A return", "episode_returns")  # before a memory takes it in
        for action, dictionary in enumerate(self.memory):
            rows = episode["action"] == action
            frames = episode["frame"][rows] if config.keep_frames else None
            ids, keys = episode["id"][rows], episode["key"][rows]
            dictionary.write(ids, keys, returns[rows], self.merge, frames)
        return returns

    def value_after(self, last: Step) -> float:
        """Estimate what the rest of an episode was worth, if a time limit ended it."""
        return 0.0 if last.terminated else self.value(last.next_observation)

    def update(self, clock: Clock) -> dict[str, float]:
        self.epsilon = self.config.epsilon_at(clock.step, self.rules["epsilon_schedule"])
        acted_on = {"q": self.trajectory.columns["value"][-1]} if self.trajectory else {}
        return {"epsilon": self.epsilon, "entries": sum(map(len, self.memory)), **acted_on}

    def q_values(self, observation: Any) -> np.ndarray:
        """Return one value per action. A batch of observations gives a row for each."""
        observation = np.asarray(observation, self.observation_space.dtype)
        if (key := self.key(observation)).ndim > 1:
            return np.array([self.q_values(each) for each in observation])
        return self.read(key[None], [state_id(observation)])[0][0]

    def lookup(
        self, observation: Any, action: int, k: int | None = None, kernel: str | None = None
    ) -> Lookup:
        """Return the memories behind Q(observation, action), with another k or kernel if given."""
        config, observation = self.config, np.asarray(observation, self.observation_space.dtype)
        k, kernel = config.k if k is None else k, (kernel or config.kernel).lower()
        key = self.key(observation)
        if key.ndim > 1 or action not in range(self.actions) or k < 1:
            raise UsageError(
                f"lookup takes one observation, an action from 0 to {self.actions - 1}, and a k "
                "of 1 or more."
            )
        if kernel not in ("mean", "mean_idw"):
            raise UsageError(f"There is no kernel '{kernel}'. Use 'mean' or 'mean_idw'.")
        dictionary = self.memory[action]
        (slots,), (distances,) = dictionary.nearest(key[None], k)
        match = dictionary.slot_of.get(state_id(observation)) if self.trusts_a_match else None
        if match is not None and match not in slots:
            slots[distances.argmax()], distances[distances.argmax()] = match, 0
        order = distances.argsort(kind="stable")
        slots, distances, count = slots[order], distances[order], len(order)
        rows = np.tile(distances, (count, 1)), np.eye(count)  # a value of 1 shows its own weight
        weights = rules.episodic_q(*rows, kernel, config.kernel_delta)
        weights = weights if match is None else (slots == match).astype(float)
        values = dictionary["values"][slots]
        frames = dictionary["frames"][slots] if config.keep_frames else None
        q = float(weights @ values)
        return Lookup(distances, weights, values, frames, q, matched=match is not None)

    def also_kept(self, step: Step) -> dict[str, Any]:
        """Return what else `write` needs of each step."""
        if not self.config.keep_frames:
            return {}
        is_stack = np.ndim(step.observation) > 1
        return {"frame": step.observation[-1] if is_stack else step.observation}

    def extra_columns(self) -> dict[str, tuple]:
        shape = self.observation_space.shape or ()
        frames = shape[1:] if len(shape) > 1 else shape, self.observation_space.dtype
        return {"frames": frames} if self.config.keep_frames else {}

    def build_dictionary(self) -> Dictionary:
        config = self.config
        keys = 5 * self.actions * config.memory_size * config.key_size  # bytes, with room to grow
        device = self.device if fits(keys, self.device) else torch.device("cpu")
        index = make_index(config.index, config.exact_up_to, device)
        extra = self.extra_columns()
        return self.dictionary_class(config.memory_size, config.key_size, index, extra)

    def memory_needed(self) -> dict[str, int]:
        config = self.config
        each = Dictionary.bytes_needed(config.memory_size, config.key_size, self.extra_columns())
        return {"memory_size": self.actions * each}

    def policy_state(self) -> dict[str, Any]:
        return super().policy_state() | {"memory": [each.state_dict() for each in self.memory]}

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.memory = [self.build_dictionary() for _ in self.memory]
        for dictionary, stored in zip(self.memory, state["memory"], strict=True):
            dictionary.load_state_dict(stored)
        super().load_policy_state(state)
