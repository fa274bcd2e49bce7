"""Reads Blackboard's download of submissions, in which each attempt has a receipt."""

import re
from collections.abc import Mapping

from rlcourse_teaching.sites.common import Origin

NAME = "Blackboard"
FILE = re.compile(r"(?P<who>.+?_.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?P<rest>_.+|\.txt)")
STUDENT = re.compile(r"^Name:\s*(.*?)\s*\(([^()]+)\)\s*$", re.M)


def is_receipt(top: str) -> bool:
    return bool((found := FILE.fullmatch(top)) and found["rest"] == ".txt")


def title_and_user(top: str) -> str:
    found = FILE.fullmatch(top)
    return found["who"] if found else ""


def origin(top: str, receipts: Mapping[str, str]) -> Origin | None:
    """Read the student from a file's name, or from its text in `receipts` if there is one.

    The receipt is more reliable, because both the title and the username may hold an underscore.
    """
    if not (found := FILE.fullmatch(top)):
        return None
    user = name = found["who"].partition("_")[2]
    if named := STUDENT.search(receipts.get(found["who"], "")):
        name, user = named[1] or named[2], named[2]
    return Origin(NAME, user, name, upload=int(found["time"].replace("-", "")), top=top)
