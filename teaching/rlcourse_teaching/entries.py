"""Combines each result with its students, its marks, its lateness and any signs of copying."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from rlcourse_teaching import cells
from rlcourse_teaching.lateness import LatePolicy
from rlcourse_teaching.marks_folder import OUTDATED, MarksFolder, Result, key_of
from rlcourse_teaching.matching import Match
from rlcourse_teaching.published import copied_functions, copies_model_answer, words_of
from rlcourse_teaching.release import Master
from rlcourse_teaching.roster import Student

FEWEST_WORDS = 5  # shorter answers, such as "I don't know", can be the same by chance
PUBLISHED = "like the published solution"


def format_mark(mark: float | None) -> str:
    return "unmarked" if mark is None else f"{mark:g}"


@dataclass
class Entry:
    """A submission as the reports show it. A student who handed in nothing also gets one."""

    result: Result
    students: list[Student]
    page: str  # the name of its feedback file
    marks: dict[str, float | None] = field(default_factory=dict)
    doubt: str = ""  # why it has no students
    late: str = ""
    penalty: float = 0
    private_notes: list[str] = field(default_factory=list)  # the student does not see these
    remarks: list[str] = field(default_factory=list)  # for the teacher to look into
    holds: list[str] = field(default_factory=list)  # reasons to keep the mark out of upload/

    @property
    def total(self) -> float:
        return sum(filter(None, self.marks.values())) - self.penalty

    @property
    def is_final(self) -> bool:
        return bool(self.marks) and None not in self.marks.values()

    @property
    def name(self) -> str:
        return " and ".join(student.name for student in self.students) or self.result.name


def make_entries(
    folder: MarksFolder,
    matches: Mapping[str, Match],
    roster: list[Student],
    policy: LatePolicy,
) -> list[Entry]:
    """Make an entry for each stored result, and one for each student who has no submission."""
    entries, rosters_keys = [], {key_of(student.id) for student in roster}
    for result in folder.results().values():
        students, doubt = matches[result.id]
        # A page must not be called 17.html if 17 is, on the roster, somebody else.
        misleads = result.key in rosters_keys - {key_of(student.id) for student in students}
        page = key_of(f"{result.name} {result.id}") if misleads else result.key
        marks = {} if result.problem else folder.marks(result)
        entry = Entry(result, students, f"{page}.html", marks, doubt)
        entry.late, share = policy.judge(result.source.late, students)
        entry.penalty = max(0, min(entry.total, round(share * folder.master.out_of, 2)))
        if marks:
            for name in folder.to_mark_again(result):
                entry.holds.append(f"'{name}' {OUTDATED}: mark it again")
            entry.holds += folder.invalid_marks(result)
            _compare_with_solutions(folder.master, entry)
            _compare_with_site(folder, entry)
        entries.append(entry)
    _note_copies(
        entries, [n for n, cell in folder.master.questions.items() if cells.is_answer(cell)]
    )
    present = {student.id for entry in entries for student in entry.students}
    doubts = " ".join(entry.doubt for entry in entries)
    for student in roster:
        if student.id not in present:
            absence = Result(id=student.id, name=student.name, problem="no submission")
            if str(student) in doubts:
                absence.problem += " matched yet: see matches.csv"
            entries.append(Entry(absence, [student], f"{absence.key}.html"))
    return entries


def _compare_with_solutions(master: Master, entry: Entry) -> None:
    """Note the functions and written answers that look copied from the published solutions."""
    answers = entry.result.answers
    if copied := copied_functions(answers.values()):
        chance = " (one function can be so by chance)" if len(copied) == 1 else ""
        entry.private_notes.append(f"{PUBLISHED} but for names: {', '.join(copied)}{chance}")
    for name, cell in master.questions.items():
        if cell.cell_type == "markdown" and copies_model_answer(answers.get(name, ""), cell.source):
            entry.private_notes.append(f"{PUBLISHED} for a whole sentence: {name}")


def _compare_with_site(folder: MarksFolder, entry: Entry) -> None:
    """Hold the mark back if the site's table shows a later upload than the one that was graded."""
    if not entry.students:
        return
    result, student = entry.result, entry.students[0]
    if student.unsent:
        entry.remarks.append(f"{student.site} says '{student.unsent}'")
    if not (student.modified and result.source.site == student.site):
        return
    if not result.modified:
        result.modified = student.modified
        folder.save_result(result)
    elif result.modified != student.modified:
        entry.holds.append(
            f"it has changed in {student.site} since these files were graded: download the "
            "submissions again, or keep these with --student"
        )


def _note_copies(entries: list[Entry], written: list[str]) -> None:
    """Note the students who have the same written answer, or the same seeds."""
    sharing = defaultdict[tuple[str, str], list[Entry]](list)
    for entry in entries:
        for name in written:
            words = words_of(entry.result.answers.get(name, ""))
            if len(words) >= FEWEST_WORDS or len("".join(words)) >= 10 * FEWEST_WORDS:
                sharing[name, " ".join(words)].append(entry)
        if entry.result.seed:
            sharing["the experiment's first seed", entry.result.seed].append(entry)
    for (what, _), same in sharing.items():
        for entry in same:
            if others := [other.name for other in same if other is not entry]:
                listed = ", ".join(others[:3])
                more = f" and {len(others) - 3} more" if len(others) > 3 else ""
                entry.private_notes.append(f"{what} is the same as that of {listed}{more}")
