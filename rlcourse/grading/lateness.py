"""How late a submission is, and what that costs after extensions."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from rlcourse.errors import UsageError
from rlcourse.grading.roster import HEADINGS, Student, chosen, student_in
from rlcourse.grading.sheets import read_sheet

SECONDS = {"year": 365 * 86_400, "day": 86_400, "hour": 3_600, "min": 60, "sec": 1}


class Lateness(NamedTuple):
    words: str = ""
    share: float = 0  # of the assignment's marks, which is taken off


class LatePolicy(NamedTuple):
    percent_a_day: float = 0
    extensions: Mapping[str, float] = {}  # days, by student's id

    def judge(self, marked_late: bool, students: list[Student]) -> Lateness:
        """A group has its members' longest extension. A bare LATE counts as one day."""
        words = max((student.late for student in students), key=_days, default="")
        if not (words or marked_late):
            return Lateness()
        granted = max((self.extensions.get(student.id, 0) for student in students), default=0)
        begun = max(0, math.ceil(_days(words) - granted)) if words else int(not granted)
        extension = f", with an extension of {granted:g} day{'s' * (granted != 1)}" * bool(granted)
        share = min(1, begun * self.percent_a_day / 100)
        return Lateness(f"{words} late{extension}".strip(), share)


def _days(words: str) -> float:
    parts = re.findall(r"(\d+) ([a-z]+?)s?\b", words)
    return sum(int(count) * SECONDS[unit] for count, unit in parts) / SECONDS["day"]


def read_extensions(path: Path, roster: list[Student]) -> tuple[dict[str, float], list[Student]]:
    """Days by student's id; and the roster, with the lateness that the column `late` gives."""
    sheet = read_sheet(path, {*HEADINGS, "days", "late"}, "'student' or 'days'")
    extensions, late = dict[str, float](), dict[str, str]()
    if not {"days", "late"} & {*sheet.headings}:
        raise UsageError(f"{path} has no column 'days'. Add one, beside the column 'student'.")
    for _, record in sheet.records():
        if not (named := student_in(record, path)):
            raise UsageError(f"{path} has a row with no student. Fill in its column 'student'.")
        if (student := chosen(named.id, roster, path)).id in extensions:
            raise UsageError(f"{path} has {student} twice. Keep one row, with all the days.")
        days, behind = (record.get(heading) or "0" for heading in ("days", "late"))
        for text in (days, behind):
            if not re.fullmatch(r"\d{1,4}([.,]\d+)?", text):
                raise UsageError(f"In {path}, {student} has '{text}' days. Write a number, like 2.")
        extensions[student.id] = float(days.replace(",", "."))
        if record.get("late"):
            begun = math.ceil(float(behind.replace(",", ".")))
            late[student.id] = f"{begun} day{'s' * (begun != 1)}"
    return extensions, [each._replace(late=late.get(each.id, each.late)) for each in roster]
