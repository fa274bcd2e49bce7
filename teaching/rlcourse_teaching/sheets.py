"""Reads a teacher's CSV file, as a spreadsheet or a site saves it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from rlcourse.errors import UsageError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
IGNORE = "ignore"
Meanings = Mapping[str, Sequence[str]]  # the simplified headings for each kind of column


def simplify(text: str) -> str:
    """Remove case, accents, spaces and punctuation, as Canvas does with names in file names."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text).casefold())


def escape_formula(value: str) -> str:
    """Put a quote before a value that starts like a formula, which a spreadsheet would run."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def clean_cell(value: str) -> str:
    """Undo `escape_formula`, and what spreadsheets do to text and to whole numbers."""
    value = " ".join(unicodedata.normalize("NFC", value).split())
    return re.sub(r"^(\d+)[.,]00?$", r"\1", re.sub(r"^'(?=[-=+@])", "", value))


def as_csv(rows: Iterable[Iterable[str]], delimiter: str = ",") -> str:
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


class Sheet(NamedTuple):
    path: Path
    rows: list[list[str]]  # as they were written, from the headings on, and all of one length
    delimiter: str
    custom_headings: Mapping[str, str] = {}  # the meanings that --heading gives to titles

    @property
    def titles(self) -> list[str]:
        return [
            clean_cell(title) or f"column {number}" for number, title in enumerate(self.rows[0], 1)
        ]

    @property
    def headings(self) -> list[str]:
        return [
            simplify(self.custom_headings.get(title.casefold(), title)) for title in self.titles
        ]

    def records(self, clean: Callable[[str], str] = clean_cell) -> Iterator[dict[str, str]]:
        """Yield each row's cleaned values by their simplified headings."""
        headings, top = self.headings, [*map(simplify, self.rows[0])]
        for row in self.rows:
            if any(map(str.strip, row)) and [*map(simplify, row)] != top:
                yield dict(zip(headings, map(clean, row), strict=True))

    def has(self, headings: Iterable[str]) -> bool:
        return not {*headings}.isdisjoint(self.headings)

    def _others(self, meanings: Meanings) -> list[str]:
        """Return the titles of the columns that hold something, but none of the `meanings`."""
        known = {heading for headings in meanings.values() for heading in headings}
        columns = zip(self.titles, self.headings, zip(*self.rows, strict=True), strict=True)
        return [t for t, heading, cells in columns if heading not in known and any(cells[1:])]

    def require(self, meaning: str, meanings: Meanings, optional: bool = False) -> None:
        """Ask for a missing column; for an `optional` one, only if another column could be it."""
        others = [t for t in self._others(meanings) if t.casefold() not in self.custom_headings]
        if self.has(meanings[meaning]) or (optional and not others):
            return
        advice = "Add one."
        if others:
            advice = (
                f"Is it {_listed(others, ' or ')}? If so, change that heading to '{meaning}', or "
                f'add an option such as --heading "{others[0]}={meaning}".'
            )
        if optional:
            more = " and so on" if len(others) > 1 else ""
            advice += f' If not, add --heading "{others[0]}={IGNORE}"{more}.'
        raise UsageError(f"{self.path} has no column '{meaning}'. {advice}")

    def report(self, meanings: Meanings) -> None:
        """Print which column was taken for what, and which were ignored."""
        titles = dict(zip(self.headings, self.titles, strict=True))
        print(f"The columns of {self.path}:")
        for meaning, headings in meanings.items():
            if taken := [titles[heading] for heading in headings if heading in titles]:
                print(f"  {meaning}: {_listed(taken)}")
        if others := self._others(meanings):
            print(f"  ignored: {_listed(others)}")


def _listed(titles: Iterable[str], between: str = ", ") -> str:
    return between.join(f"'{title}'" for title in titles)


def _decode(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    # The library's best() expects prose and garbles some names, so take the first that decodes.
    readings = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    if not readings:
        raise UsageError(f"{path} is not a table in plain text. Save it as 'CSV UTF-8'.")
    return str(min(readings, key=lambda reading: ENCODINGS.index(reading.encoding)))


def _split(text: str, delimiter: str, strict: bool = False) -> list[list[str]]:
    lines = io.StringIO(text, newline=None)
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict))


def read_sheet(path: Path, meanings: Meanings, custom_headings: Mapping[str, str] = {}) -> Sheet:
    """Read a table, choosing the first row and the delimiter that give the most known headings."""
    text, known = _decode(path), {each for headings in meanings.values() for each in headings}
    try:
        tables = {mark: _split(text, mark) for mark in ",;\t"}
    except csv.Error:
        raise UsageError(f'{path} has a huge cell. Look for an unclosed quote (").') from None
    starts = [
        Sheet(path, table[row:], mark, custom_headings)
        for mark, table in tables.items()
        for row in range(min(len(table), 20))
    ]
    sheet = max(starts, key=lambda each: len({*each.headings} & known), default=None)
    if not (sheet and sheet.has(known)):
        raise UsageError(
            f"{path} has no column {_listed([*meanings][:2], ' or ')}. Add a row of such headings, "
            f'or explain its own with options such as --heading "Number={next(iter(meanings))}".'
        )
    if twice := [
        each for each in sheet.headings if each in known and sheet.headings.count(each) > 1
    ]:
        raise UsageError(f"{path} has two columns for '{twice[0]}'. Change the heading of one.")
    _refuse_broken_rows(sheet, text, known)
    width = len(sheet.rows[0])
    return sheet._replace(rows=[(row + [""] * width)[:width] for row in sheet.rows])


def _refuse_broken_rows(sheet: Sheet, text: str, known: Collection[str]) -> None:
    """Reject unclosed quotes and extra cells, which would shift or drop rows."""
    try:
        quotes_pair = bool(_split(text, sheet.delimiter, strict=True))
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
