"""Reads the class list, as a spreadsheet, Canvas or Moodle saves it, and finds students on it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from rlcourse.errors import UsageError, nearest
from rlcourse_teaching.sheets import Meanings, Sheet, read_sheet, simplify
from rlcourse_teaching.sites import canvas, moodle

# These headings are simplified. The first ID with a value is the student's id; any can name a file.
ID = (
    *("id", "studentid", "studentnumber", "idnumber", "identifier", "username", "login"),
    *("sisuserid", "sisloginid", "email", "emailaddress", "canvasuserid", "userid", "loginid"),
)
FULL_NAME = "name", "fullname", "student", "studentname"
FIRST_NAME, LAST_NAME = ("firstname", "givenname"), ("lastname", "surname", "familyname")
ROSTER: Meanings = {
    "id": ID,
    "name": FULL_NAME,
    "first name": FIRST_NAME,
    "last name": LAST_NAME,
    "group": ("group", "groupname", "team"),
}
TOTAL = re.compile(r"(grand|sub)?totals?\d*(students)?\d*")


class Student(NamedTuple):
    id: str
    name: str
    ids: set[str]  # simplified, like the names
    names: set[str]
    logins: frozenset[str] = frozenset()  # the same ids, with only their case folded
    group: str = ""
    site: str = ""  # whose export the roster is
    site_id: str = ""
    late: str = ""  # how late, in words
    days_late: float = 0
    unsent: str = ""  # the site's word for work that it does not count as handed in
    modified: str = ""  # when the site last got a file

    def __str__(self) -> str:
        return self.id if self.id == self.name else f"{self.name} ({self.id})"


def site_of(sheet: Sheet) -> ModuleType | None:
    return next((site for site in (canvas, moodle) if site.is_export(sheet)), None)


def _student_in(record: dict[str, str], path: Path) -> Student | None:
    """Read the student in a row, or return None if the row names nobody."""

    def values(headings: Sequence[str]) -> list[str]:
        return [record[heading] for heading in headings if record.get(heading)]

    ids = [moodle.PARTICIPANT.sub("", id_) for id_ in values(ID)]
    if ids and re.fullmatch(r"\d[.,]\d+E\+\d+", ids[0]):
        raise UsageError(
            f"In {path}, a spreadsheet has rounded an id to {ids[0]}. Use the original file, or "
            "format that column as text."
        )
    last = values(LAST_NAME)[:1]
    name = next(iter(values(FULL_NAME)), " ".join(values(FIRST_NAME)[:1] + last))
    if last and values(FULL_NAME) and not values(FIRST_NAME):  # Name, Surname
        is_full = name != last[0] and f" {last[0]} " in f" {name.replace(',', ' ')} "
        name = name if is_full else f"{name} {last[0]}"
    if simplify(name + "".join(ids)) in ("", canvas.POINTS):
        return None
    words = name.replace(",", " ").split()
    # A site may put the surname first, so every rotation of the name's words counts.
    rotations = {simplify("".join(words[i:] + words[:i])) for i in range(len(words))} - {""}
    logins = frozenset(key.casefold() for id_ in ids for key in (id_, id_.split("@")[0]))
    id_, group = ids[0] if ids else name, next(iter(values(ROSTER["group"])), "")
    return Student(id_, name or id_, {*map(simplify, logins)} - {""}, rotations, logins, group)


def students_in(sheet: Sheet) -> Iterator[tuple[Student, dict[str, str]]]:
    """Yield the student and the record of each row that names one, and report the other rows."""
    for record in sheet.records():
        cells = [*filter(None, record.values())]
        student = _student_in(record, sheet.path)
        if student and not any(
            TOTAL.fullmatch(simplify(each)) for each in (*cells[:1], *student[:2])
        ):
            yield student, record
        elif not any(canvas.NO_STUDENT.match(simplify(cell)) for cell in cells):
            print(f"  skipped a row that names no student: {', '.join(cells)}")


def read_roster(path: Path, custom_headings: Mapping[str, str] = {}) -> list[Student]:
    sheet, students = read_sheet(path, ROSTER, custom_headings), dict[str, Student]()
    if not (site := site_of(sheet)):
        _require_names(sheet)
    sheet.report({**ROSTER, **(site.meanings(sheet) if site else {})})
    has_both = sheet.has(ID) and sheet.has(FULL_NAME + FIRST_NAME + LAST_NAME)
    for student, record in students_in(sheet):
        if has_both and not (student.logins and any(map(str.isalpha, "".join(student.names)))):
            print(f"  taken for a student, but without an id or a name: {student}")
        if site:
            facts = site.submission_details(record)
            student = student._replace(site=site.NAME, site_id=site.site_id(record), **facts)
        first = students.setdefault(student.id.casefold(), student)
        if first is not student and not student.logins:
            raise UsageError(f"{path} has {student.name} twice, with no id. Add a column 'id'.")
        if first[:5] != student[:5]:
            raise UsageError(f"{path} has two students with the id '{student.id}'. Change one.")
    if not students:
        raise UsageError(f"{path} lists no student. Put a row for each under its headings.")
    return list(students.values())


def _require_names(sheet: Sheet) -> None:
    """Ask about a missing id or name column, if a column with an unknown heading could be it."""
    sheet.require("id", ROSTER, optional=True)
    if not sheet.has(FULL_NAME):
        for part in ("first name", "last name") if sheet.has(FIRST_NAME + LAST_NAME) else ("name",):
            sheet.require(part, ROSTER, optional=True)


def _letters(name: str) -> list[str]:
    """Sort a name's letters, with their accents, because a site may put the surname first."""
    composed = unicodedata.normalize("NFC", name.casefold())
    return sorted(each for each in composed if unicodedata.category(each)[0] in "LMN")


def _has_accents(name: str) -> bool:
    return _letters(name) != _letters(simplify(name))


def find_by_name(name: str, roster: list[Student]) -> list[Student]:
    """Find the students with this name. Accents may be missing, but Hùng does not match Hưng."""
    simplified = simplify(name)
    alike = [student for student in roster if simplified in student.names]
    if not _has_accents(name):
        return alike
    same = [student for student in alike if _letters(student.name) == _letters(name)]
    return same or [student for student in alike if not _has_accents(student.name)]


def find_by_id_or_name(text: str, roster: list[Student]) -> list[Student]:
    """Find everyone who has `text` as one of their ids, or else as their name."""
    exact = [student for student in roster if text.casefold() in student.logins]
    named, simplified = find_by_name(text, roster), simplify(text)
    return exact or [each for each in roster if each in named or simplified in each.ids]


def find_one(text: str, roster: list[Student], where: object) -> Student:
    """Find the student whom the teacher names in the file `where`, or raise with a suggestion."""
    found = [
        each for each in roster if text.casefold() in (each.id.casefold(), str(each).casefold())
    ]
    if len(found := found or find_by_id_or_name(text, roster)) == 1:
        return found[0]
    offers = {key: str(each) for each in roster for key in (each.id, each.name)}
    hint = f"Write {' or '.join(map(str, found))}." if found else nearest(text, offers, offers)
    raise UsageError(f"In {where}, '{text}' names {len(found)} students of the roster. {hint}")


def find_row_on_roster(row: Student, roster: list[Student], path: Path) -> Student:
    """Find the student of another table's row, by name first, since its ids may be different."""
    named = find_by_name(row.name, roster)
    same = [student for student in named if student.logins & row.logins] or named
    return same[0] if len(same) == 1 else find_one(row.name, roster, path)


def with_groups(
    roster: list[Student], path: Path, custom_headings: Mapping[str, str]
) -> list[Student]:
    """Give each student their group from another table, such as Canvas's export of a group set."""
    sheet, groups = read_sheet(path, ROSTER, custom_headings), dict[str, str]()
    sheet.require("group", ROSTER)
    if not sheet.has(FULL_NAME + LAST_NAME):
        sheet.require("id", ROSTER)
    sheet.report(ROSTER)
    for member in (member for member, _ in students_in(sheet) if member.group):
        student = find_row_on_roster(member, roster, path)
        if groups.setdefault(student.id, member.group) != member.group:
            raise UsageError(f"In {path}, {student} is in two groups. Remove one of those rows.")
    return [student._replace(group=groups.get(student.id, "")) for student in roster]
