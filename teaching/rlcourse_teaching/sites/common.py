"""The types and helpers that the sites' modules share."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from rlcourse_teaching.sheets import Sheet


@dataclass(frozen=True)
class Origin:
    """The sender of a file, as its name gives them. `id` is the site's, and not the roster's."""

    site: str  # empty for a plain name
    id: str
    name: str
    upload: int = 0  # grows with each upload, where the site numbers or dates them
    late: bool = False
    anonymous: bool = False
    problem: str = ""  # why this cannot be a notebook
    top: str = ""  # the name in the export


class NoUpload(Exception):
    """The site's table cannot take the marks. The message says why, and what to do."""


class Column(NamedTuple):
    """The column of the site's table that takes the marks."""

    heading: str  # simplified
    title: str
    maximum: str  # as the site wrote it


def parse_mark(cell: str) -> float | None:
    """Read a mark with a decimal point or comma. 1,000 and 1.000 are ambiguous, and give None."""
    number = re.fullmatch(r"(\d+|\d{1,3}(?:[., ]\d{3})+(?=[.,]))(?:[.,](\d\d?))?", cell)
    return float(f"{re.sub('[., ]', '', number[1])}.{number[2] or 0}") if number else None


def require_maximum(sheet: Sheet, column: Column) -> Column:
    """Return the column, or raise NoUpload if marks cannot be scaled to its maximum."""
    if parse_mark(column.maximum) is None:
        raise NoUpload(
            f"In {sheet.path}, the maximum of '{column.title}' is '{column.maximum}', which is not "
            "a number such as 100.00. Export the table again."
        )
    return column
