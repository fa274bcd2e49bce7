"""The one description of a run, which `train` and `sweep` both carry out."""

from typing import NamedTuple

from rlcourse.config import Config
from rlcourse.training.parts import Parts
from rlcourse.training.transfer import TransferSource


class Plan(NamedTuple):
    """Made and checked by `api.prepare`. It names no file, so another machine can carry it out."""

    preset: str
    config: Config
    parts: Parts
    source: TransferSource | None = None
