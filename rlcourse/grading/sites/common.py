"""What the sites' modules take and give."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Origin:
    """Who handed a file in, as its name says. `id` is the site's, and need not be a roster's."""

    site: str  # empty for a plain name
    id: str
    name: str
    upload: int = 0  # grows with each upload, where the site numbers or dates them
    late: bool = False
    anonymous: bool = False
    problem: str = ""  # why this can be no notebook
    top: str = ""  # the name in the export


class NoUpload(Exception):
    """The site's table cannot take the marks. The message says why, and what to do."""


class Column(NamedTuple):
    """Where the marks go."""

    place: int
    maximum: str  # as the site wrote it; empty if it gives none
