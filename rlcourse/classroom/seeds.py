"""Seeds for an assignment's experiment, so that no two students have the same results."""

import hashlib

from rlcourse.errors import UsageError, whole_number


def own_seeds(student: str | int, count: int) -> range:
    """Derive `count` seeds from your student id or email address. They never change."""
    whole_number("count", count, 1)
    if not isinstance(student, str | int) or not (text := " ".join(str(student).split())):
        raise UsageError(f"Give your student id or email address as text, and not {student!r}.")
    digest = hashlib.sha256(text.casefold().encode()).digest()
    first = 1000 + 100 * (int.from_bytes(digest, "big") % 10**7)  # above the course's own seeds
    print(f"The seeds of {text} start at {first}.")  # the grader looks for this line
    return range(first, first + count)
