"""What the sites' modules take and give."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from rlcourse_teaching.sheets import Sheet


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

    heading: str  # squashed
    title: str
    maximum: str  # as the site wrote it


def amount(cell: str) -> float | None:
    """Reads a mark with a decimal point or comma. 1,000 and 1.000 are ambiguous, and give None."""
    number = re.fullmatch(r"(\d+|\d{1,3}(?:[., ]\d{3})+(?=[.,]))(?:[.,](\d\d?))?", cell)
    return float(f"{re.sub('[., ]', '', number[1])}.{number[2] or 0}") if number else None


def checked(sheet: Sheet, column: Column) -> Column:
    """Returns `column`, if marks can be scaled to its maximum."""
    if amount(column.maximum) is None:
        raise NoUpload(
            f"In {sheet.path}, the maximum of '{column.title}' is '{column.maximum}', which is not "
            "a number such as 100.00. Export the table again."
        )
    return column
