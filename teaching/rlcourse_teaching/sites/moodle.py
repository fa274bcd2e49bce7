"""Reads Moodle's submissions and worksheet, and formats marks and feedback for its importers."""

import re
from html import escape

from rlcourse.errors import UsageError
from rlcourse_teaching.sheets import Meanings, Sheet, simplify
from rlcourse_teaching.sites.common import Column, NoUpload, Origin, parse_mark, require_maximum

NAME = "Moodle"
# The number is a participant's, for this assignment only, or a group's. The default group has none.
FOLDER = re.compile(r"(?P<name>.+?)_(?:(?P<id>\d+)_)?assignsubmission_.*", re.I)
PARTICIPANT = re.compile(r"^participant\s*(?=\d+$)", re.I)
SECONDS = {"year": 365 * 86_400, "day": 86_400, "hour": 3_600, "min": 60, "sec": 1}
AMOUNT = re.compile(rf"(\d+) ({'|'.join(SECONDS)})s?")
LATE = re.compile(rf"(?<![\d.,])({AMOUNT.pattern}(?: {AMOUNT.pattern})*) late\b")
UNSENT = re.compile("No submission|Draft|Reopened", re.I)
EXPORT = "Moodle's grading worksheet in English, with 'Participant 7' and so on under 'Identifier'"


def origin(top: str) -> Origin | None:
    if not (found := FOLDER.fullmatch(top)):
        return None
    name, hidden = found["name"], found["name"].casefold() == "participant"
    return Origin(NAME, found["id"] or name, name, anonymous=hidden, top=top)


def is_export(sheet: Sheet) -> bool:
    return any(PARTICIPANT.match(record.get("identifier", "")) for record in sheet.records())


def meanings(sheet: Sheet) -> Meanings:
    return {
        "lateness": ["status"],
        "Moodle's marks": ["grade", "maximumgrade", "gradecanbechanged"],
        "Moodle's dates": ["lastmodifiedsubmission", "lastmodifiedgrade"],
    }


def site_id(record: dict[str, str]) -> str:
    return PARTICIPANT.sub("", record["identifier"])


def submission_details(record: dict[str, str]) -> dict[str, object]:
    """Return what the worksheet says of a student's submission, as fields of a Student."""
    status = record.get("status", "")
    late, unsent = LATE.search(status.casefold()), UNSENT.match(status)
    if not late and re.search(r"\blate\b", status, re.I):
        raise UsageError(f"Cannot tell how late '{status}' is. Download the worksheet again.")
    words = late[1] if late else ""
    # Moodle shows two units and drops the rest, so at "1 day" the second day has begun.
    seconds = sum(int(count) * SECONDS[unit] for count, unit in AMOUNT.findall(words)) + 0.5
    return {
        "late": words,
        "days_late": seconds / SECONDS["day"] if late else 0,
        "unsent": unsent[0] if unsent else "",
        "modified": record.get("lastmodifiedsubmission", ""),
    }


def column(sheet: Sheet, assignment: str, asked: str | None) -> Column:
    """Return the column 'Grade'. A worksheet is for one assignment, so there is no choice."""
    if sheet.has(["scale"]):
        raise NoUpload("Moodle grades this assignment on a scale. Set its grade type to 'Point'.")
    for title in ("Grade", "Maximum Grade", "Last modified (grade)"):
        if not sheet.has([simplify(title)]):
            raise NoUpload(f"{sheet.path} has no column '{title}'. Download the worksheet again.")
    records = (each for each in sheet.records(str.strip) if PARTICIPANT.match(each["identifier"]))
    maxima = {parse_mark(record["maximumgrade"]): record["maximumgrade"] for record in records}
    return require_maximum(sheet, Column("grade", "Grade", " or ".join(maxima.values())))


def table(column: Column, marks: list[tuple[dict[str, str], str]]) -> list[list[str]]:
    """Return the rows that the importer needs for these records and their marks."""
    rows = [["Identifier", "Full name", column.title, "Last modified (grade)"]]
    for record, mark in marks:
        who = f"Participant {site_id(record)}", record.get("fullname", "")
        rows.append([*who, mark, record["lastmodifiedgrade"]])
    return rows


def is_locked(record: dict[str, str], cell: str) -> bool:
    return simplify(record.get("gradecanbechanged", "")) == "no"


def is_group(name: str, group: str) -> bool:
    """Tell whether a folder is named after the group. Moodle writes R&D there as Ramp;D."""
    return bool(group) and simplify(name) in (simplify(group), simplify(escape(group, quote=False)))


def feedback_name(submitted: Origin, graded: str, record: dict[str, str]) -> str | None:
    """Return the feedback's path in the zip, or None if Moodle could not place it.

    For group work, the importer reads the number in it as a group's, and otherwise as a student's.
    """
    name, number = record.get("fullname") or "Participant", site_id(record)
    if group := record.get("group"):
        own_copy = submitted.name.startswith(f"{group}-") and submitted.id == number  # before 4.1
        is_theirs = own_copy or is_group(submitted.name, group)
        if not (is_theirs and submitted.site == NAME and submitted.id.isdecimal()):
            return None
        name, number = submitted.name, submitted.id
    name, folder = re.sub(r"[_/\\]", " ", name), "assignsubmission_file"
    ending = "" if submitted.top.endswith(folder) else "_"  # Moodle added a _ before version 4.1
    return f"{name}_{number}_{folder}{ending}/feedback.html"
