"""Reads and writes matches.csv, in which the teacher gives unmatched submissions to students."""

from collections.abc import Collection, Mapping
from pathlib import Path

from rlcourse.errors import UsageError, nearest
from rlcourse.storage.files import write_text
from rlcourse_teaching.matching import match
from rlcourse_teaching.roster import Student, find_by_id_or_name, find_one
from rlcourse_teaching.sheets import Sheet, as_csv, clean_cell, escape_formula, read_sheet
from rlcourse_teaching.sites.common import Origin

FILE, NOBODY = "matches.csv", "nobody"
HEADINGS = "submission", "student", "named", "doubt"


def _sheet(folder: Path) -> Sheet:
    if not (path := folder / FILE).exists():
        return Sheet(path, [[*HEADINGS]], ",")
    sheet = read_sheet(path, {heading: [heading] for heading in HEADINGS})
    if missing := {*HEADINGS[:2]} - {*sheet.headings}:
        raise UsageError(f"{path} has no column '{min(missing)}'. Add that heading.")
    return sheet


def _student_or_group(text: str, roster: list[Student], path: Path) -> list[Student]:
    members = [each for each in roster if each.group.casefold() == text.casefold()]
    if members and not find_by_id_or_name(text, roster):
        return members
    return [find_one(text, roster, path)]


def settled_ids(folder: Path) -> set[str]:
    """Return the ids, in lower case, of the submissions that the teacher has decided about."""
    records = _sheet(folder).records()
    return {record["submission"].casefold() for record in records if record["student"]}


def read_decisions(
    folder: Path, submissions: Collection[str], roster: list[Student]
) -> dict[str, list[Student]]:
    """Return the students that the teacher gave each submission to. `nobody` is an empty list."""
    sheet, settled, owned = _sheet(folder), dict[str, list[Student]](), dict[str, str]()
    by_folded = {id_.casefold(): id_ for id_ in submissions}
    for record in sheet.records() if roster else ():
        if not record["student"]:
            continue
        if not (id_ := by_folded.get(record["submission"].casefold())):
            hint = nearest(record["submission"], submissions)
            raise UsageError(
                f"In {sheet.path}, '{record['submission']}' is not a submission. {hint}"
            )
        if id_ in settled:
            raise UsageError(
                f"{sheet.path} settles {id_} twice. Keep one row, with ; between a group's members."
            )
        students = settled[id_] = []
        for text in filter(None, map(str.strip, record["student"].split(";"))):
            if text.casefold() == NOBODY:
                continue
            for student in _student_or_group(text, roster, sheet.path):
                if owned.setdefault(student.id, id_) != id_:
                    raise UsageError(
                        f"In {sheet.path}, {student} has both {owned[student.id]} and {id_}. "
                        f"Write {NOBODY} beside one."
                    )
                if student not in students:
                    students.append(student)
    return settled


def print_decisions(
    settled: Mapping[str, list[Student]], origins: Mapping[str, Origin], roster: list[Student]
) -> None:
    """Print each decision with the student's name, because a mistyped id is another student's."""
    for id_, students in settled.items():
        named = match(origins[id_], roster).students
        overruled = students and named and not any(each in named for each in students)
        warning = f" Check that, as its name says {_all(named)}." if overruled else ""
        print(f"{FILE} gives '{id_}' to {_all(students) or NOBODY}.{warning}")


def _all(students: list[Student]) -> str:
    return " and ".join(map(str, students))


def write_matches(
    folder: Path, settled: Mapping[str, list[Student]], doubts: Mapping[str, tuple[str, str]]
) -> None:
    """Add a row for each new doubt, which is a name and a reason, and add names to the decisions.

    If the roster changes, a bare id could silently mean someone else. With a name, it is an error.
    """
    sheet = _sheet(folder)
    rows, place = [[*row] for row in sheet.rows], sheet.headings.index
    owners = {id_.casefold(): students for id_, students in settled.items()}
    listed = [clean_cell(row[place("submission")]).casefold() for row in rows]
    for id_, row in zip(listed[1:], rows[1:], strict=True):
        if owners.get(id_) and clean_cell(row[place("student")]):
            row[place("student")] = escape_formula("; ".join(map(str, owners[id_])))
    for id_, doubt in doubts.items():
        if id_.casefold() not in listed[1:]:
            new = dict(zip(HEADINGS, (id_, "", *doubt), strict=True))
            rows.append([escape_formula(new.get(heading, "")) for heading in sheet.headings])
    if rows != sheet.rows:
        write_text(sheet.path, as_csv(rows, sheet.delimiter), "utf-8-sig")
