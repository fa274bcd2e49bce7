"""Canvas: its download of submissions, its gradebook's CSV file and "Re-Upload Submissions"."""

import re

from rlcourse.grading.sheets import Sheet, squash
from rlcourse.grading.sites.common import Column, NoUpload, Origin

NAME = "Canvas"
FILE = re.compile(r"(?P<name>.+?)_(?P<late>late_)?(?P<id>\d+)_(?P<upload>\d+)_.+", re.I)
NO_FILE = re.compile(r"(?P<name>.+?)_(?P<late>late_)?(?P<id>\d+)_(?P<kind>link|text)\.html", re.I)
ANONYMOUS = re.compile(
    r"(?P<late>LATE_)?anon_(?P<id>[^_]+)_(?:(?P<upload>\d+)_.+|(?P<kind>link|text)\.html)"
)
ASSIGNMENT = re.compile(r"(.*) \(\d+\)")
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
    """A group's name may end in a number, as mon_1 does, and a file's name may start with one."""

    def digits(found: re.Match[str]) -> int:  # beyond three, either could be Canvas's
        return min(len(found["id"]), len(found["upload"]), 3) + 3 * bool(found["late"])

    readings = (FILE.fullmatch(top, start) for start in range(len(top)))
    return max(filter(None, readings), key=digits, default=None)


def _points_possible(sheet: Sheet) -> list[str] | None:
    return next((row for row in sheet.rows[1:4] if squash(row[0]) == "pointspossible"), None)


def is_export(sheet: Sheet) -> bool:
    first = sheet.headings
    starts_right = first[:2] == ["student", "id"] or first[:3] == ["lastname", "firstname", "id"]
    has_marks = _points_possible(sheet) or any(map(ASSIGNMENT.fullmatch, sheet.rows[0]))
    return starts_right and "section" in first and bool(has_marks)


def site_id(record: dict[str, str]) -> str:
    return record["id"]


def handing_in(record: dict[str, str]) -> dict[str, str]:
    return {}  # only the files' names show lateness


def column(sheet: Sheet, assignment: str, asked: str | None) -> Column:
    """The column `asked` for; or else the one whose title is the words of `assignment`."""
    titles = {
        place: found[1]
        for place, heading in enumerate(sheet.rows[0])
        if (found := ASSIGNMENT.fullmatch(heading.strip()))
    }
    name = asked or assignment
    fitting = [p for p in titles if squash(name) in (squash(titles[p]), sheet.headings[p])]
    fitting = fitting or [place for place in titles if _words(name) == _words(titles[place])]
    if len(fitting) != 1:
        offers = ", ".join(f"'{sheet.rows[0][place]}'" for place in fitting or titles)
        advice = f"Which is it? Give --column with one of: {offers}."
        raise NoUpload(
            f"{sheet.path} has {'several columns' if fitting else 'no column'} for {name}. "
            + (advice if titles else "Publish the assignment, and export the gradebook again.")
        )
    if not (points := _points_possible(sheet)):
        raise NoUpload(
            f"{sheet.path} has no row 'Points Possible' under its headings, so marks cannot be "
            "scaled. Export the gradebook again, and do not sort it."
        )
    return Column(fitting[0], points[fitting[0]].strip())


def _words(title: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", title.casefold()))


def is_locked(record: dict[str, str], cell: str) -> bool:
    return cell.strip().upper() == "EX"  # excused


def feedback_name(submitted: Origin, record: dict[str, str]) -> str | None:
    """The importer takes the first two numbers in a name for a user and that user's file."""
    if (submitted.site, submitted.id) != (NAME, site_id(record)) or not submitted.upload:
        return None
    name = squash(submitted.name).lstrip("0123456789") or "group"
    return f"{name}_{submitted.id}_{submitted.upload}_feedback.html"
