"""Matches submissions to students. Any match that is not certain is left to the teacher."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from rlcourse_teaching.roster import Student, find_by_id_or_name, find_by_name
from rlcourse_teaching.sites import blackboard, canvas, moodle
from rlcourse_teaching.sites.common import Origin

SOME_SITE = "the site"  # stands for the site of an early result, which does not record it


class Match(NamedTuple):
    students: list[Student]
    doubt: str = ""  # why there are none


def match(origin: Origin, roster: list[Student]) -> Match:
    """Find the student or group that a submission's name points to, ignoring other submissions."""
    if not roster:
        return Match([], "it is anonymous" if origin.anonymous else "")
    alone, members = _individual(origin, roster), _group(origin, roster)
    if not members:
        return alone
    if alone.students and alone.students != members:
        return Match([], f"it may be the group's, or {alone.students[0]}'s own")
    has_members_id = origin.site == roster[0].site == canvas.NAME
    if has_members_id and origin.id not in {member.site_id for member in members}:
        return Match([], f"nobody in {members[0].group} has the id {origin.id} in Canvas")
    return Match(members)


def _group(origin: Origin, roster: list[Student]) -> list[Student]:
    alike = {each.group for each in roster if moodle.is_group(origin.name, each.group)}
    groups = alike & {origin.name} or alike
    return [each for each in roster if each.group in groups] if len(groups) == 1 else []


def _individual(origin: Origin, roster: list[Student]) -> Match:
    if not origin.site:
        return _only(find_by_id_or_name(origin.id, roster))
    named = find_by_name(origin.name, roster)
    if origin.site == moodle.NAME and not named:  # before 4.1, each member has GROUP-NAME
        unprefixed = ((origin.name.removeprefix(f"{each.group}-"), each) for each in roster)
        named = [each for name, each in unprefixed if each.group and find_by_name(name, [each])]
    if roster[0].site and origin.site in (roster[0].site, SOME_SITE):
        return _by_sites_id(origin, named, roster)
    if origin.anonymous:
        return Match([], "it is anonymous, and the roster does not have its number")
    if origin.site == blackboard.NAME:
        users = [student for student in roster if origin.id.casefold() in student.logins]
        is_username = not origin.id.isdecimal()  # a number could be anyone's on this roster
        agreeing = [user for user in users if user in named or origin.name == origin.id]
        if is_username and agreeing:
            return _only(agreeing)
    return _only(named)


def _by_sites_id(origin: Origin, named: list[Student], roster: list[Student]) -> Match:
    """Match by the site's id, if the name agrees too.

    The id alone could be a group's, or come from the worksheet of another assignment.
    """
    owner = next((student for student in roster if student.site_id == origin.id), None)
    if owner is None:
        hint = f"; is it {_either(named)}?" if named else ""
        anonymous = "it is anonymous, and " if origin.anonymous else ""
        return Match([], f"{anonymous}the roster has no {roster[0].site} id {origin.id}{hint}")
    if owner in named or (origin.anonymous and origin.site == moodle.NAME):
        return Match([owner])
    return Match([], f"its number is that of {owner}, but its name is not; is it a group's?")


def _only(students: list[Student]) -> Match:
    if len(students) == 1:
        return Match(students)
    return Match([], f"it may be {_either(students)}" if students else "nobody has that name")


def _either(students: list[Student]) -> str:
    return " or ".join(map(str, students))


def match_all(
    origins: Mapping[str, Origin], roster: list[Student], settled: Mapping[str, list[Student]]
) -> dict[str, Match]:
    """Match every submission, and leave those unmatched that would give a student two marks.

    That includes the matches that the teacher `settled`, since one may be mistyped.
    """
    matches = {
        id_: Match(settled[id_]) if id_ in settled else match(origin, roster)
        for id_, origin in origins.items()
    }
    claims = defaultdict[str, list[str]](list)
    for id_, found in matches.items():
        for student in found.students:
            claims[student.id].append(id_)
    for id_, found in matches.items():
        contested = [student for student in found.students if len(claims[student.id]) > 1]
        if contested:
            others = " and ".join(each for each in claims[contested[0].id] if each != id_)
            doubt = f"it is one of several submissions for {contested[0]}, beside {others}"
            if rest := [str(each) for each in found.students if each != contested[0]]:
                doubt += f", and is also for {' and '.join(rest)}"
            matches[id_] = Match([], f"{doubt}; say whose each is, or nobody's")
    return matches
