"""Moodle: its download of submissions, its grading worksheet and its zip of feedback files."""

import re
from html import escape

from rlcourse.grading.sheets import Sheet, squash
from rlcourse.grading.sites.common import Column, NoUpload, Origin

NAME = "Moodle"
# The number is a participant's, for this assignment only, or a group's. The default group has none.
FOLDER = re.compile(r"(?P<name>.+?)_(?:(?P<id>\d+)_)?assignsubmission_.*", re.I)
PARTICIPANT = re.compile(r"^participant\s*(?=\d+$)", re.I)
LATE = re.compile(r"((?:\d+ (?:year|day|hour|min|sec)s? )+)late\b")
UNSENT = re.compile("No submission|Draft|Reopened")


def origin(top: str) -> Origin | None:
    if not (found := FOLDER.fullmatch(top)):
        return None
    name, hidden = found["name"], found["name"].casefold() == "participant"
    return Origin(NAME, found["id"] or name, name, anonymous=hidden, top=top)


def is_export(sheet: Sheet) -> bool:
    return any(PARTICIPANT.match(record.get("identifier", "")) for _, record in sheet.records())


def site_id(record: dict[str, str]) -> str:
    return PARTICIPANT.sub("", record["identifier"])


def handing_in(record: dict[str, str]) -> dict[str, str]:
    """What the worksheet says of a student's submission, as fields of a Student."""
    status = record.get("status", "")
    late, unsent = LATE.search(status), UNSENT.match(status)
    return {
        "late": late[1].strip() if late else "",
        "unsent": unsent[0] if unsent else "",
        "modified": record.get("lastmodifiedsubmission", ""),
    }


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


def is_group(name: str, group: str) -> bool:
    """Moodle escapes a group's name before it puts it in a folder's: R&D becomes Ramp;D."""
    return bool(group) and squash(name) in (squash(group), squash(escape(group, quote=False)))


def feedback_name(submitted: Origin, record: dict[str, str]) -> str | None:
    """The importer takes the number for a group's if work is in groups, else a participant's."""
    name, number = record.get("fullname") or "Participant", site_id(record)
    if group := record.get("group"):
        own_copy = submitted.name.startswith(f"{group}-") and submitted.id == number  # before 4.1
        is_theirs = own_copy or is_group(submitted.name, group)
        if not (is_theirs and submitted.site == NAME and submitted.id.isdecimal()):
            return None
        name, number = submitted.name, submitted.id
    name, folder = re.sub(r"[_/\\]", " ", name), "assignsubmission_file"
    before_4_1 = not submitted.top.endswith(folder)
    return f"{name}_{number}_{folder}{'_' * before_4_1}/feedback.html"
