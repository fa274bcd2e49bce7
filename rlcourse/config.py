"""The base of every group of settings."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationInfo, field_validator

from rlcourse.errors import UsageError

Fraction = Annotated[float, Field(ge=0, le=1)]
BatchSize = Annotated[int, Field(ge=1, le=1_000_000)]
SkipLength = Annotated[int, Field(ge=1, le=10_000)]
Widths = Annotated[tuple[PositiveInt, ...], Field(max_length=1_000)]


def standard_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def whole_number(name: str, value: Any, least: int) -> int:
    in_range = isinstance(value, int | float | np.integer) and least <= value < math.inf
    if not in_range or value % 1:
        raise UsageError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


class Settings(BaseModel):
    """Typed, frozen settings. `rlcourse presets NAME` prints each one's docstring beside it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and kind in (int, float):
            raise ValueError("it should be a number")
        # Every text value but an environment's id is a lower-case choice.
        return value.strip().lower() if isinstance(value, str) and kind is not str else value
