"""What is known of each submission once the class is seen whole: whose it is, and its total."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from rlcourse_teaching import cells
from rlcourse_teaching.book import GradingFolder, Result, key_of
from rlcourse_teaching.lateness import LatePolicy
from rlcourse_teaching.matching import Match
from rlcourse_teaching.published import copied_functions, copies_model_answer, words_of
from rlcourse_teaching.roster import Student

FEWEST_WORDS = 5  # shorter answers, such as "I don't know", can be the same by chance
PUBLISHED = "like the published solution"
OUTDATED = "was marked by hand before the answers changed"


def as_mark(mark: float | None) -> str:
    return "unmarked" if mark is None else f"{mark:g}"


@dataclass
class Entry:
    """A submission, or a student's lack of one."""

    result: Result
    students: list[Student]
    page: str  # of feedback
    marks: dict[str, float | None] = field(default_factory=dict)
    doubt: str = ""
    late: str = ""
    penalty: float = 0
    private_notes: list[str] = field(default_factory=list)  # which the student does not see
    remarks: list[str] = field(default_factory=list)  # for the teacher to look into
    holds: list[str] = field(default_factory=list)  # remarks that keep the mark from the site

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
    book: GradingFolder,
    results: list[Result],
    matches: Mapping[str, Match],
    roster: list[Student],
    policy: LatePolicy,
) -> list[Entry]:
    """Each student of the roster is in exactly one."""
    entries, rosters_keys = [], {key_of(student.id) for student in roster}
    for result in results:
        students, doubt = matches[result.id]
        # A page must not be called 17.html if 17 is, on the roster, somebody else.
        misleads = result.key in rosters_keys - {key_of(student.id) for student in students}
        page = key_of(f"{result.name} {result.id}") if misleads else result.key
        marks = {} if result.problem else book.marks(result)
        entry = Entry(result, students, f"{page}.html", marks, doubt)
        entry.late, share = policy.judge(result.source.late, students)
        entry.penalty = max(0, min(entry.total, round(share * book.master.out_of, 2)))
        if marks:
            entry.holds += [
                f"'{name}' {OUTDATED}: mark it again" for name in book.to_mark_again(result)
            ]
            entry.holds += book.slips(result)
            _compare_with_solutions(book, entry)
            _compare_with_site(book, entry)
        entries.append(entry)
    _note_copies(entries, [n for n, cell in book.master.questions.items() if cells.is_answer(cell)])
    present = {student.id for entry in entries for student in entry.students}
    doubts = " ".join(entry.doubt for entry in entries)
    for student in roster:
        if student.id not in present:
            problem = "no submission" + " matched yet: see matches.csv" * (str(student) in doubts)
            absence = Result(id=student.id, name=student.name, problem=problem)
            entries.append(Entry(absence, [student], f"{absence.key}.html"))
    return entries


def _compare_with_solutions(book: GradingFolder, entry: Entry) -> None:
    answers = entry.result.answers
    if copied := copied_functions(answers.values()):
        chance = " (one function can be so by chance)" * (len(copied) == 1)
        entry.private_notes.append(f"{PUBLISHED} but for names: {', '.join(copied)}{chance}")
    for name, cell in book.master.questions.items():
        if cell.cell_type == "markdown" and copies_model_answer(answers.get(name, ""), cell.source):
            entry.private_notes.append(f"{PUBLISHED} for a whole sentence: {name}")


def _compare_with_site(book: GradingFolder, entry: Entry) -> None:
    """A fresh table can describe a later upload than the files at hand."""
    if not entry.students:
        return
    result, student = entry.result, entry.students[0]
    if student.unsent:
        entry.remarks.append(f"{student.site} says '{student.unsent}'")
    if not (student.modified and result.source.site == student.site):
        return
    if not result.modified:
        result.modified = student.modified
        book.note(result)
    elif result.modified != student.modified:
        entry.holds.append(
            f"it has changed in {student.site} since these files were graded: download the "
            "submissions again, or keep these with --student"
        )


def _note_copies(entries: list[Entry], written: list[str]) -> None:
    sharing = defaultdict[tuple[str, str], list[Entry]](list)
    for entry in entries:
        for name in written:
            words = words_of(entry.result.answers.get(name, ""))
            if len(words) >= FEWEST_WORDS or len("".join(words)) >= 10 * FEWEST_WORDS:
                sharing[name, " ".join(words)].append(entry)
        if entry.result.seed:
            sharing["the experiment's first seed", entry.result.seed].append(entry)
    for (what, _), same in sharing.items():
        for entry in same if same[1:] else ():
            others = [other.name for other in same if other is not entry]
            listed = ", ".join(others[:3]) + f" and {len(others) - 3} more" * (len(others) > 3)
            entry.private_notes.append(f"{what} is the same as that of {listed}")
