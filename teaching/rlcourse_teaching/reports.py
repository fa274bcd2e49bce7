"""grades.csv for the teacher, and a page of feedback for each student."""

import csv
import itertools
import shutil
from pathlib import Path

from rlcourse.storage.files import write_text, writing
from rlcourse_teaching import feedback
from rlcourse_teaching.book import GradingFolder, Result
from rlcourse_teaching.entries import Entry, as_mark
from rlcourse_teaching.roster import Student
from rlcourse_teaching.sheets import as_csv, as_text


def status(result: Result, marks: dict[str, float | None]) -> str:
    if result.problem:
        return result.problem
    stage = "to mark" if None in marks.values() else "complete"
    return "; ".join([stage, *result.troubles])


def write_reports(
    book: GradingFolder, entries: list[Entry], roster: list[Student]
) -> list[dict[str, str]]:
    """Returns the rows. A student with nothing to grade gets blanks, never zeros."""
    rows, pages = [], book.folder / "feedback"
    for entry in entries:
        write_text(pages / entry.page, feedback.page(book, entry))
        owned = [_row(book, entry, student, roster) for student in entry.students]
        rows += owned or [_row(book, entry, None, roster)]
    written = {row.get("feedback") for row in last_rows(book.folder)}  # the rest are the teacher's
    gone = written - {entry.page for entry in entries}
    for stale in [page for page in pages.iterdir() if page.name in gone]:
        with writing(stale):  # its name may now be another student's id
            stale.unlink()
    rows.sort(key=lambda row: (row["name"].casefold(), row["id"]))
    numbers = book.master.questions
    table = [[row[name] if name in numbers else as_text(row[name]) for name in row] for row in rows]
    _write_table(book.folder, as_csv([rows[0], *table]))
    return rows


def last_rows(folder: Path) -> list[dict[str, str]]:
    """Returns the rows of grades.csv as the last run wrote them."""
    if not (table := folder / "results" / "grades.csv").exists():
        return []
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _row(
    book: GradingFolder, entry: Entry, student: Student | None, roster: list[Student]
) -> dict[str, str]:
    result, marks = entry.result, entry.marks
    remarks = [f"held back, as {why}" for why in entry.holds] + entry.remarks
    notes = result.notes + entry.private_notes
    row = {"id": (student or result).id, "name": (student or result).name}
    if entry.doubt:
        remarks += [f"unmatched: {entry.doubt}"]
    if roster and not student:
        remarks += [] if entry.doubt else ["set aside in matches.csv"]
        notes += ["given to nobody on the roster"]
        if any(result.id.casefold() == each.id.casefold() for each in roster):
            row["id"] = ""  # or a lookup by id would find this row
    if entry.students[1:]:
        notes += [f"a group of {len(entry.students)}"]
    row |= {name: as_mark(marks[name]) if marks else "" for name in book.master.questions}
    row["total"] = as_mark(entry.total) if marks else ""
    row["out_of"] = as_mark(book.master.out_of)
    row["status"] = "; ".join([status(result, marks), *remarks])
    row |= {"notes": "; ".join(notes), "file": result.file, "feedback": entry.page}
    further = {"late": entry.late, "penalty": as_mark(entry.penalty) if entry.penalty else ""}
    further["submission"] = "" if result.problem.startswith("no submission") else result.id
    return row | {name: value for name, value in further.items() if name not in row}


def _write_table(folder: Path, text: str) -> None:
    path, ours = folder / "grades.csv", folder / "results" / "grades.csv"
    if path.exists() and not (ours.exists() and ours.read_bytes() == path.read_bytes()):
        names = (folder / f"grades-edited-{number}.csv" for number in itertools.count(1))
        kept = next(name for name in names if not name.exists())
        with writing(kept):
            shutil.copyfile(path, kept)
        print(f"Your edited table is kept as {kept.name}. Only marks from the formgrader count.")
    for target in (path, ours):
        write_text(target, text, "utf-8-sig")  # Excel needs the BOM
