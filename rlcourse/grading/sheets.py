"""A teacher's CSV file, as a spreadsheet or a site saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rlcourse.errors import UsageError


def squash(text: str) -> str:
    """Without case, accents, spaces or punctuation, as Canvas spells a name in a file's."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text).casefold())


def as_text(value: str) -> str:
    """A spreadsheet would run a value that starts like a formula."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def tidy(value: str) -> str:
    """Undoes `as_text`, and what spreadsheets do to text and to whole numbers."""
    value = " ".join(unicodedata.normalize("NFC", value).split())
    return re.sub(r"^(\d+)[.,]00?$", r"\1", re.sub(r"^'(?=[-=+@])", "", value))


def as_csv(rows: Iterable[Iterable[str]], delimiter: str = ",") -> str:
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


class Sheet(NamedTuple):
    path: Path
    rows: list[list[str]]  # as they were written, from the headings on, and all of one length
    delimiter: str

    @property
    def headings(self) -> list[str]:
        return [*map(squash, self.rows[0])]

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's place in `rows`, and its tidied values by their squashed headings."""
        headings = self.headings
        for place, row in enumerate(self.rows):
            if any(map(str.strip, row)) and [*map(squash, row)] != headings:
                yield place, dict(zip(headings, map(tidy, row), strict=True))


def read_sheet(path: Path, known: Collection[str], wanted: str) -> Sheet:
    """By whichever delimiter finds most `known` headings. `wanted` names them in an error."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = {mark: list(csv.reader(io.StringIO(text), delimiter=mark)) for mark in ",;\t"}
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not a UTF-8 table. Save it as 'CSV UTF-8'.") from None
    except csv.Error:
        raise UsageError(f'{path} has an endless cell. Look for a " with no partner.') from None
    starts = [
        Sheet(path, table[row:], mark)
        for mark, table in tables.items()
        for row in range(min(len(table), 20))
    ]
    sheet = max(starts, key=lambda each: len({*each.headings} & {*known}), default=None)
    if not (sheet and {*sheet.headings} & {*known}):
        raise UsageError(f"{path} has no column {wanted}. Add a row of such headings.")
    _refuse_broken_rows(sheet, text, known)
    width = len(sheet.rows[0])
    return sheet._replace(rows=[(row + [""] * width)[:width] for row in sheet.rows])


def _refuse_broken_rows(sheet: Sheet, text: str, known: Collection[str]) -> None:
    """Either fault would drop students, or give one another's id."""
    try:
        quotes_pair = bool(
            list(csv.reader(io.StringIO(text), delimiter=sheet.delimiter, strict=True))
        )
    except csv.Error:
        quotes_pair = False
    headings = sheet.headings
    for row in sheet.rows:
        start = sheet.delimiter.join(row).partition("\n")[0][:60]
        for heading, value in zip(headings, row, strict=False):
            swallows_rows = heading in known and sheet.delimiter in value
            if "\n" in value and (swallows_rows or not quotes_pair):
                raise UsageError(
                    f'In {sheet.path}, a quote (") in or after the row {start} is never closed. '
                    "Close or remove it."
                )
        if any(map(str.strip, row[len(headings) :])):
            raise UsageError(
                f"In {sheet.path}, the row {start} has more cells than there are headings. Put "
                f"quotes round a cell that holds a '{sheet.delimiter}', or add the heading."
            )
