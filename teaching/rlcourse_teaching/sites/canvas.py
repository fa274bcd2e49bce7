"""Reads Canvas's submissions and gradebook, and formats marks and feedback for its importers."""

import re
import unicodedata
from pathlib import PurePath

from rlcourse_teaching.sheets import Meanings, Sheet, simplify
from rlcourse_teaching.sites.common import Column, NoUpload, Origin, require_maximum

NAME = "Canvas"
FILE = re.compile(r"(?P<name>.+?)_(?P<late>late_)?(?P<id>\d+)_(?P<upload>\d+)_.+", re.I)
NO_FILE = re.compile(r"(?P<name>.+?)_(?P<late>late_)?(?P<id>\d+)_(?P<kind>link|text)\.html", re.I)
ANONYMOUS = re.compile(
    r"(?P<late>LATE_)?anon_(?P<id>[^_]+)_(?:(?P<upload>\d+)_.+|(?P<kind>link|text)\.html)"
)
ASSIGNMENT = re.compile(r"(.*) \(\d+\)")
POINTS = "pointspossible"
NO_STUDENT = re.compile(f"{POINTS}|manualposting|muted")  # the rows under a gradebook's headings
EXPORT = "Canvas's gradebook, with 'Student', 'ID', 'Section' and its assignments"
KINDS = {"link": "a link, and no file", "text": "a text entry, and no file"}


def origin(top: str) -> Origin | None:
    if not (found := ANONYMOUS.fullmatch(top) or NO_FILE.fullmatch(top) or _file(top)):
        return None
    parts = found.groupdict()
    return Origin(
        site=NAME,
        id=parts["id"],
        name=top[: found.end("name")] if "name" in parts else f"anonymous {parts['id']}",
        upload=int(parts.get("upload") or 0),
        late=bool(parts["late"]),
        anonymous="name" not in parts,
        problem=KINDS.get((parts.get("kind") or "").lower(), ""),
        top=top,
    )


def _file(top: str) -> re.Match[str] | None:
    """Split a file's name in the way that gives the likeliest user id and upload id.

    A group's name may end in a number, as mon_1 does, and a file's own name may start with one.
    """

    def digits(found: re.Match[str]) -> int:  # beyond three, either could be Canvas's
        return min(len(found["id"]), len(found["upload"]), 3) + 3 * bool(found["late"])

    readings = (FILE.fullmatch(top, start) for start in range(len(top)))
    return max(filter(None, readings), key=digits, default=None)


def _points_possible(sheet: Sheet) -> dict[str, str] | None:
    records = sheet.records(str.strip)  # 10,00 shows which decimal sign the site uses
    return next((each for each in records if POINTS in map(simplify, each.values())), None)


def _assignments(sheet: Sheet) -> dict[str, re.Match[str]]:
    """Return each assignment's title, as `ASSIGNMENT` splits it, by its simplified heading."""
    titles = (unicodedata.normalize("NFKC", title) for title in sheet.titles)
    found = zip(sheet.headings, map(ASSIGNMENT.fullmatch, titles), strict=True)
    return {heading: title for heading, title in found if title}


def is_export(sheet: Sheet) -> bool:
    names_students = sheet.has(["student", "lastname"]) and {"id", "section"} <= {*sheet.headings}
    return names_students and bool(_points_possible(sheet) or _assignments(sheet))


def meanings(sheet: Sheet) -> Meanings:
    return {"Canvas's sections": ["section"], "Canvas's assignments": [*_assignments(sheet)]}


def site_id(record: dict[str, str]) -> str:
    return record["id"]


def submission_details(record: dict[str, str]) -> dict[str, str]:
    return {}  # only the files' names show lateness


def column(sheet: Sheet, assignment: str, asked: str | None) -> Column:
    """Find the column `asked` for, or else the one whose title has the words of `assignment`."""
    titles, name = _assignments(sheet), asked or assignment
    fitting = [each for each in titles if simplify(name) in (simplify(titles[each][1]), each)]
    fitting = fitting or [each for each in titles if _words(name) == _words(titles[each][1])]
    if len(fitting) != 1:
        offers = ", ".join(f"'{titles[each][0]}'" for each in fitting or titles)
        advice = f"Which is it? Give --column with one of: {offers}."
        raise NoUpload(
            f"{sheet.path} has {'several columns' if fitting else 'no column'} for {name}. "
            + (advice if titles else "Publish the assignment, and export the gradebook again.")
        )
    if not (points := _points_possible(sheet)):
        raise NoUpload(
            f"{sheet.path} has no row 'Points Possible', so marks cannot be "
            "scaled. Export the gradebook again."
        )
    return require_maximum(sheet, Column(fitting[0], titles[fitting[0]][0], points[fitting[0]]))


def table(column: Column, marks: list[tuple[dict[str, str], str]]) -> list[list[str]]:
    """Return the rows that the importer needs, in its order, for these records and their marks."""
    rows = [["Student", "ID", "Section", column.title], ["Points Possible", "", "", column.maximum]]
    for record, mark in marks:
        name = record.get("student") or f"{record.get('lastname')}, {record.get('firstname')}"
        rows.append([name, site_id(record), record["section"], mark])
    return rows


def _words(title: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", title.casefold()))


def is_locked(record: dict[str, str], cell: str) -> bool:
    return simplify(cell) == "ex"  # excused


def feedback_name(submitted: Origin, graded: str, record: dict[str, str]) -> str | None:
    """Name the feedback after the `graded` file, or else after the zip that held it.

    The importer takes the first two numbers in a name for a user and that user's file, and shows
    the feedback under that file's name. So the two must be of one type.
    """
    if (submitted.site, submitted.id) != (NAME, site_id(record)):
        return None
    if (notebook := origin(graded)) and notebook.id == submitted.id:
        upload, suffix = notebook.upload, ".ipynb"
    elif (suffix := PurePath(submitted.top).suffix.lower()) == ".zip":
        upload = submitted.upload
    else:
        return None
    name = simplify(submitted.name).lstrip("0123456789") or "group"
    return f"{name}_{submitted.id}_{upload}_feedback{suffix}"
