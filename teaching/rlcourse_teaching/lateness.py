"""How late a submission is, and what that costs after extensions."""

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
    on_roster,
    students_in,
)
from rlcourse_teaching.sheets import Meanings, read_sheet

EXTENSIONS: Meanings = {
    "student": (*FULL_NAME, *FIRST_NAME, *LAST_NAME, *ID),
    "days": ["days"],
    "late": ["late"],
}


class Lateness(NamedTuple):
    words: str = ""
    share: float = 0  # of the assignment's marks, which is taken off


class LatePolicy(NamedTuple):
    percent_a_day: float = 0
    extensions: Mapping[str, float] = {}  # days, by student's id

    def judge(self, marked_late: bool, students: list[Student]) -> Lateness:
        """Counts the days begun after the students' longest extension. A bare LATE is one day."""
        known = (student for student in students if student.late)
        latest = max(known, key=lambda student: student.days_late, default=None)
        if not (latest or marked_late):
            return Lateness()
        granted = max((self.extensions.get(student.id, 0) for student in students), default=0)
        days = round(latest.days_late - granted, 9) if latest else int(not granted)
        begun, words = max(0, math.ceil(days)), f"{latest.late} late" if latest else "late"
        words += f", with an extension of {_in_words(granted)}" * bool(granted)
        if begun and self.percent_a_day and words != f"{_in_words(begun)} late":
            words += f", which counts as {_in_words(begun)}"
        return Lateness(words, min(1, begun * self.percent_a_day / 100))


def _in_words(days: float) -> str:
    return f"{days:g} day{'s' * (days != 1)}"


def read_extensions(
    path: Path, roster: list[Student], explained: Mapping[str, str]
) -> tuple[dict[str, float], list[Student]]:
    """Returns the days by student's id, and the roster with the lateness of the column `late`."""
    sheet = read_sheet(path, EXTENSIONS, explained)
    sheet.require("student", EXTENSIONS)
    sheet.require("days", EXTENSIONS, optional=sheet.has(["late"]))
    sheet.report(EXTENSIONS)
    if not all(any(map(record.get, EXTENSIONS["student"])) for record in sheet.records()):
        raise UsageError(f"{path} has a row with no student. Fill in its column 'student'.")
    extensions, changed = dict[str, float](), dict[str, Student]()
    for named, record in students_in(sheet):
        if (student := on_roster(named, roster, path)).id in extensions:
            raise UsageError(f"{path} has {student} twice. Keep one row, with all the days.")
        texts = [record.get(heading) or "0" for heading in ("days", "late")]
        for text in texts:
            if not re.fullmatch(r"\d{1,4}([.,]\d+)?", text):
                raise UsageError(f"In {path}, {student} has '{text}' days. Write a number, like 2.")
        extensions[student.id], late = (float(text.replace(",", ".")) for text in texts)
        if record.get("late"):
            changed[student.id] = student._replace(late=_in_words(late), days_late=late)
    return extensions, [changed.get(student.id, student) for student in roster]
