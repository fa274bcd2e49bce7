"""Moodle: its download of submissions, its grading worksheet and its zip of feedback files."""

import re

from rlcourse.grading.sheets import Sheet
from rlcourse.grading.sites.common import Column, NoUpload, Origin

NAME = "Moodle"
# The number is a participant's, for this assignment only, or a group's. The default group has none.
FOLDER = re.compile(r"(?P<name>.+?)_(?:(?P<id>\d+)_)?assignsubmission_.*", re.I)
PARTICIPANT = re.compile(r"^participant\s*(?=\d+$)", re.I)
LATE = re.compile(r"((?:\d+ (?:year|day|hour|min|sec)s? )+)late\b")


def origin(top: str) -> Origin | None:
    if not (found := FOLDER.fullmatch(top)):
        return None
    name, hidden = found["name"], found["name"].casefold() == "participant"
    return Origin(NAME, found["id"] or name, name, anonymous=hidden, top=top)


def is_export(sheet: Sheet) -> bool:
    return any(PARTICIPANT.match(record.get("identifier", "")) for _, record in sheet.records())


def site_id(record: dict[str, str]) -> str:
    return PARTICIPANT.sub("", record["identifier"])


def lateness(record: dict[str, str]) -> str:
    found = LATE.search(record.get("status", ""))
    return found[1].strip() if found else ""


def column(sheet: Sheet, assignment: str, asked: str | None) -> Column:
    """A worksheet is one assignment's, so there is nothing to choose."""
    if not {"grade", "lastmodifiedgrade"} <= {*sheet.headings}:
        raise NoUpload(
            f"{sheet.path} lacks the column 'Grade' or 'Last modified (grade)'. "
            "Download the grading worksheet again."
        )
    if "scale" in sheet.headings:
        raise NoUpload("Moodle grades this assignment on a scale. Set its grade type to 'Point'.")
    maxima = (record.get("maximumgrade", "") for _, record in sheet.records())
    return Column(sheet.headings.index("grade"), next(filter(None, maxima), ""))


def is_locked(record: dict[str, str], cell: str) -> bool:
    return record.get("gradecanbechanged", "").casefold() == "no"


def feedback_name(submitted: Origin, student_id: str, student_name: str) -> str:
    """The importer reads what follows the first _ as a participant, and never as a group."""
    name = submitted.name if submitted.id == student_id else student_name
    name, folder = re.sub(r"[_/\\]", " ", name), "assignsubmission_file"
    before_4_1 = not submitted.top.endswith(folder)
    return f"{name}_{student_id}_{folder}{'_' * before_4_1}/feedback.html"
