"""The base of every group of settings.

All that is known of a setting stands where it is declared: its type and limits, its meaning in a
docstring, when it has an effect (`Needs`), and how a run reports it (`Says`).
"""

import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from rlcourse.errors import UsageError

Fraction = Annotated[float, Field(ge=0, le=1)]
Mark = TypeVar("Mark")


@dataclass(frozen=True)
class Needs:
    """Marks a setting that has an effect only if `holds(run)`, and gives the reason if it has none.

    `run` has each setting as an attribute. It also has `is_atari`, the observations' `space` and
    their number of `axes`, and the learner's own code as `parts`.
    """

    holds: Callable[[Any], Any]
    otherwise: str


@dataclass(frozen=True)
class Says:
    """Marks a setting that a run reports under `topic`, in `words`, unless its value is `off`."""

    topic: str
    words: str
    off: Any = 0


def standard_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


class Settings(BaseModel):
    """A group of typed, frozen settings."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def marks(cls, kind: type[Mark]) -> Iterator[tuple[str, Mark]]:
        """Yield each `Needs` or each `Says`, with the name of its setting."""
        for key, field in cls.model_fields.items():
            yield from ((key, mark) for mark in field.metadata if isinstance(mark, kind))

    @classmethod
    def meaning(cls, key: str) -> str:
        return " ".join((cls.model_fields[key].description or "").split())

    @classmethod
    def take_from(cls, values: Mapping[str, Any]) -> Self:
        """Build the group from its share of `values`, and explain the first value that is wrong."""
        try:
            return cls(**{key: values[key] for key in cls.model_fields if key in values})
        except ValidationError as error:
            problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
        if not problem["loc"]:
            raise UsageError(reason)
        key = str(problem["loc"][0])
        given = f"{key} = {reprlib.repr(values[key])}" if key in values else f"Leaving out {key}"
        raise UsageError(f"{given} is not allowed. {reason}. ({key}: {cls.meaning(key)})")

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and kind in (int, float):
            raise ValueError("Input should be a number")
        # Every text value but an environment's id is a lower-case choice.
        return value.strip().lower() if isinstance(value, str) and kind is not str else value
