"""Works out how late a submission is, and what that costs after any extension."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from rlcourse.errors import UsageError
from rlcourse_teaching.roster import (
    FIRST_NAME,
    FULL_NAME,
    ID,
    LAST_NAME,
    Student,
    find_row_on_roster,
    students_in,
)
from rlcourse_teaching.sheets import Meanings, read_sheet

EXTENSIONS: Meanings = {
    "student": (*FULL_NAME, *FIRST_NAME, *LAST_NAME, *ID),
    "days": ["days"],
    "late": ["late"],
}


class Lateness(NamedTuple):
    description: str = ""
    share: float = 0  # the fraction of the assignment's marks that is taken off


class LatePolicy(NamedTuple):
    percent_a_day: float = 0
    extensions: Mapping[str, float] = {}  # days, by student's id

    def judge(self, marked_late: bool, students: list[Student]) -> Lateness:
        """Charge for each day begun after the longest extension among the students.

        `marked_late` is Canvas's flag. It gives no time, so it counts as one day.
        """
        known = (student for student in students if student.late)
        latest = max(known, key=lambda student: student.days_late, default=None)
        if not (latest or marked_late):
            return Lateness()
        granted = max((self.extensions.get(student.id, 0) for student in students), default=0)
        days = round(latest.days_late - granted, 9) if latest else int(not granted)
        begun = max(0, math.ceil(days))
        description = f"{latest.late} late" if latest else "late"
        if granted:
            description += f", with an extension of {_describe(granted)}"
        if begun and self.percent_a_day and description != f"{_describe(begun)} late":
            description += f", which counts as {_describe(begun)}"
        return Lateness(description, min(1, begun * self.percent_a_day / 100))

    def report(self, late: int) -> None:
        """Print how many students are late, or warn that a penalty has found nobody."""
        if late:
            print(f"Late students: {late}{'' if self.percent_a_day else ' (no --late-penalty)'}.")
        elif self.percent_a_day:
            print(
                "Nobody is known to be late. Only Canvas's file names, the column 'Status' of "
                "Moodle's worksheet and the column 'late' of --extensions can say so."
            )


def _describe(days: float) -> str:
    return "1 day" if days == 1 else f"{days:g} days"


def read_extensions(
    path: Path, roster: list[Student], custom_headings: Mapping[str, str]
) -> tuple[dict[str, float], list[Student]]:
    """Return each student's days of extension, and the roster updated from the column `late`."""
    sheet = read_sheet(path, EXTENSIONS, custom_headings)
    sheet.require("student", EXTENSIONS)
    sheet.require("days", EXTENSIONS, optional=sheet.has(["late"]))
    sheet.report(EXTENSIONS)
    if not all(any(map(record.get, EXTENSIONS["student"])) for record in sheet.records()):
        raise UsageError(f"{path} has a row with no student. Fill in its column 'student'.")
    extensions, changed = dict[str, float](), dict[str, Student]()
    for named, record in students_in(sheet):
        if (student := find_row_on_roster(named, roster, path)).id in extensions:
            raise UsageError(f"{path} has {student} twice. Keep one row, with all the days.")
        texts = [record.get(heading) or "0" for heading in ("days", "late")]
        for text in texts:
            if not re.fullmatch(r"\d{1,4}([.,]\d+)?", text):
                raise UsageError(f"In {path}, {student} has '{text}' days. Write a number, like 2.")
        extensions[student.id], late = (float(text.replace(",", ".")) for text in texts)
        if record.get("late"):
            changed[student.id] = student._replace(late=_describe(late), days_late=late)
    return extensions, [changed.get(student.id, student) for student in roster]
