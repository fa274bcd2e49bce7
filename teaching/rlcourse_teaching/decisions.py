"""matches.csv, in which the teacher says whose a doubtful submission is."""

from collections.abc import Collection, Mapping
from pathlib import Path

from rlcourse.errors import UsageError, nearest
from rlcourse.storage.files import write_text
from rlcourse_teaching.matching import match
from rlcourse_teaching.roster import Student, chosen, meant_by
from rlcourse_teaching.sheets import Sheet, as_csv, as_text, read_sheet, tidy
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


def _meant(text: str, roster: list[Student], path: Path) -> list[Student]:
    members = [each for each in roster if each.group.casefold() == text.casefold()]
    return members if members and not meant_by(text, roster) else [chosen(text, roster, path)]


def settled_ids(folder: Path) -> set[str]:
    """With their case folded."""
    records = _sheet(folder).records()
    return {record["submission"].casefold() for record in records if record["student"]}


def read_decisions(
    folder: Path, submissions: Collection[str], roster: list[Student]
) -> dict[str, list[Student]]:
    """The students of each submission that the teacher has settled. They may be none."""
    sheet, settled, owned = _sheet(folder), dict[str, list[Student]](), dict[str, str]()
    by_folded = {id_.casefold(): id_ for id_ in submissions}
    for record in sheet.records() if roster else ():
        if not record["student"]:
            continue
        if not (id_ := by_folded.get(record["submission"].casefold())):
            hint = nearest(record["submission"], submissions)
            raise UsageError(f"In {sheet.path}, '{record['submission']}' is no submission. {hint}")
        if id_ in settled:
            raise UsageError(
                f"{sheet.path} settles {id_} twice. Keep one row, with ; between a group's members."
            )
        students = settled[id_] = []
        for text in filter(None, map(str.strip, record["student"].split(";"))):
            if text.casefold() == NOBODY:
                continue
            for student in _meant(text, roster, sheet.path):
                if owned.setdefault(student.id, id_) != id_:
                    raise UsageError(
                        f"In {sheet.path}, {student} has both {owned[student.id]} and {id_}. "
                        f"Write {NOBODY} beside one."
                    )
                students += [student] * (student not in students)
    return settled


def read_back(
    settled: Mapping[str, list[Student]], origins: Mapping[str, Origin], roster: list[Student]
) -> None:
    """A mistyped id is another student's, so say each decision by name."""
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
    """Adds a row for each new doubt, given as its name and reason, and spells out each decision.

    On another roster, a bare id could be somebody else's; with its name, it is an error there.
    """
    sheet = _sheet(folder)
    rows, place = [[*row] for row in sheet.rows], sheet.headings.index
    owners = {id_.casefold(): students for id_, students in settled.items()}
    listed = [tidy(row[place("submission")]).casefold() for row in rows]
    for id_, row in zip(listed[1:], rows[1:], strict=True):
        if owners.get(id_) and tidy(row[place("student")]):
            row[place("student")] = as_text("; ".join(map(str, owners[id_])))
    for id_, doubt in doubts.items():
        if id_.casefold() not in listed[1:]:
            new = dict(zip(HEADINGS, (id_, "", *doubt), strict=True))
            rows.append([as_text(new.get(heading, "")) for heading in sheet.headings])
    if rows != sheet.rows:
        write_text(sheet.path, as_csv(rows, sheet.delimiter), "utf-8-sig")
