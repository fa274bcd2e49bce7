"""The class list, as a spreadsheet, Canvas or Moodle saves it, and who on it a name can mean."""

import re
import unicodedata
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from rlcourse.errors import UsageError, nearest
from rlcourse.grading.sheets import Sheet, read_sheet, squash
from rlcourse.grading.sites import canvas, moodle

# Headings, squashed. The first of ID with a value is the student's id, and any can match a file.
ID = (
    *("id", "studentid", "studentnumber", "idnumber", "identifier", "username", "login"),
    *("sisuserid", "sisloginid", "email", "emailaddress", "canvasuserid", "userid", "loginid"),
)
FULL_NAME = "name", "fullname", "student", "studentname"
FIRST_NAME, LAST_NAME = ("firstname", "givenname"), ("lastname", "surname", "familyname")
GROUP = "group", "groupname", "team"
HEADINGS = {*ID, *FULL_NAME, *FIRST_NAME, *LAST_NAME}


class Student(NamedTuple):
    id: str
    name: str
    ids: set[str]  # squashed, like the names
    names: set[str]
    logins: frozenset[str] = frozenset()  # the same ids, with only their case folded
    group: str = ""
    site: str = ""  # whose export the roster is
    site_id: str = ""
    late: str = ""
    unsent: str = ""  # the site's word for work that it does not count as handed in
    modified: str = ""  # when the site last got a file

    def __str__(self) -> str:
        return self.id if self.id == self.name else f"{self.name} ({self.id})"


def read_table(path: Path) -> Sheet:
    return read_sheet(path, HEADINGS, "'id' or 'name'")


def site_of(sheet: Sheet) -> ModuleType | None:
    return next((site for site in (canvas, moodle) if site.is_export(sheet)), None)


def student_in(record: dict[str, str], path: Path) -> Student | None:
    def values(headings: tuple[str, ...]) -> list[str]:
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
    if squash(name + "".join(ids)) in ("", "pointspossible"):  # Canvas adds the latter
        return None
    words = name.replace(",", " ").split()
    turns = {squash("".join(words[i:] + words[:i])) for i in range(len(words))} - {""}
    logins = frozenset(key.casefold() for id_ in ids for key in (id_, id_.split("@")[0]))
    id_, group = ids[0] if ids else name, next(iter(values(GROUP)), "")
    return Student(id_, name or id_, {*map(squash, logins)} - {""}, turns, logins, group)


def read_roster(path: Path) -> list[Student]:
    sheet, students = read_table(path), dict[str, Student]()
    site = site_of(sheet)
    for _, record in sheet.records():
        if not (student := student_in(record, path)):
            continue
        if site:
            facts = site.handing_in(record)
            student = student._replace(site=site.NAME, site_id=site.site_id(record), **facts)
        first = students.setdefault(student.id.casefold(), student)
        if first is not student and not student.logins:
            raise UsageError(f"{path} has {student.name} twice, with no id. Add a column 'id'.")
        if first[:5] != student[:5]:
            raise UsageError(f"{path} has two students with the id '{student.id}'. Change one.")
    if not students:
        raise UsageError(f"{path} lists no student. Put a row for each under its headings.")
    return list(students.values())


def _letters(name: str) -> list[str]:
    """With their accents, but in any order, as a site may put the surname first."""
    composed = unicodedata.normalize("NFC", name.casefold())
    return sorted(each for each in composed if unicodedata.category(each)[0] in "LMN")


def _has_accents(name: str) -> bool:
    return _letters(name) != _letters(squash(name))


def called(name: str, roster: list[Student]) -> list[Student]:
    """A site or a roster may drop accents, but none changes them: Hùng is not Hưng."""
    squashed = squash(name)
    alike = [student for student in roster if squashed in student.names]
    if not _has_accents(name):
        return alike
    same = [student for student in alike if _letters(student.name) == _letters(name)]
    return same or [student for student in alike if not _has_accents(student.name)]


def meant_by(text: str, roster: list[Student]) -> list[Student]:
    """Everyone who has `text` as one of their ids, or else as their name."""
    exact = [student for student in roster if text.casefold() in student.logins]
    named, squashed = called(text, roster), squash(text)
    return exact or [each for each in roster if each in named or squashed in each.ids]


def chosen(text: str, roster: list[Student], where: object) -> Student:
    """The student whom a teacher names, in the file or option `where`."""
    found = [
        each for each in roster if text.casefold() in (each.id.casefold(), str(each).casefold())
    ]
    if len(found := found or meant_by(text, roster)) == 1:
        return found[0]
    offers = {key: str(each) for each in roster for key in (each.id, each.name)}
    hint = f"Write {' or '.join(map(str, found))}." if found else nearest(text, offers, offers)
    raise UsageError(f"In {where}, '{text}' names {len(found)} students of the roster. {hint}")


def with_groups(roster: list[Student], path: Path) -> list[Student]:
    """Takes each student's group from another table, such as Canvas's export of a group set."""
    sheet, groups = read_table(path), dict[str, str]()
    if not {*GROUP} & {*sheet.headings}:
        raise UsageError(f"{path} has no column 'group'. Add one, beside the students' ids.")
    for _, record in sheet.records():
        if not ((member := student_in(record, path)) and member.group):
            continue
        named = called(member.name, roster)  # this table's ids need not be the roster's either
        same = [student for student in named if student.logins & member.logins] or named
        student = chosen(same[0].id if len(same) == 1 else member.name, roster, path)
        if groups.setdefault(student.id, member.group) != member.group:
            raise UsageError(f"In {path}, {student} is in two groups. Remove one of those rows.")
    return [student._replace(group=groups.get(student.id, "")) for student in roster]


def find(id_: str, name: str, roster: list[Student]) -> Student | None:
    """The one student whom a name means; or an id, if there is no name beside it."""
    found = called(name, roster) if squash(name) and name != id_ else meant_by(id_, roster)
    return found[0] if len(found) == 1 else None
