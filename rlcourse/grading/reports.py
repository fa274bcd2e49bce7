"""grades.csv for the teacher, and a page of feedback for each student."""

import csv
import itertools
import shutil
from html import escape
from pathlib import Path

from rlcourse.files import write_text, writing
from rlcourse.grading import cells
from rlcourse.grading.book import GradingFolder, Result
from rlcourse.grading.entries import Entry
from rlcourse.grading.roster import Student
from rlcourse.grading.sheets import as_csv, as_text

PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 sans-serif; max-width: 52em; margin: 2em auto; padding: 0 1em }}
table {{ border-collapse: collapse }}
td, th {{ text-align: left; vertical-align: top; padding: .3em .6em; border-top: 1px solid #ccc }}
pre {{ background: #f4f4f4; padding: .8em; white-space: pre-wrap }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def _number(mark: float | None) -> str:
    return "unmarked" if mark is None else f"{mark:g}"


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
        write_text(pages / entry.page, _feedback(book, entry))
        owned = [_row(book, entry, student, roster) for student in entry.students]
        rows += owned or [_row(book, entry, None, roster)]
    for stale in _pages_written(book.folder) - {pages / entry.page for entry in entries}:
        with writing(stale):  # its name may now be another student's id
            stale.unlink()
    rows.sort(key=lambda row: (row["name"].casefold(), row["id"]))
    numbers = book.master.questions
    table = [[row[name] if name in numbers else as_text(row[name]) for name in row] for row in rows]
    _write_table(book.folder, as_csv([rows[0], *table]))
    return rows


def _pages_written(folder: Path) -> set[Path]:
    """By the last run. Any other file is the teacher's."""
    if not (table := folder / "results" / "grades.csv").exists():
        return set()
    with table.open(encoding="utf-8-sig", newline="") as file:
        names = {row.get("feedback") for row in csv.DictReader(file)}
    return {page for page in (folder / "feedback").iterdir() if page.name in names}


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
    row |= {name: _number(marks[name]) if marks else "" for name in book.master.questions}
    row["total"] = _number(entry.total) if marks else ""
    row["out_of"] = _number(book.master.out_of)
    row["status"] = "; ".join([status(result, marks), *remarks])
    row |= {"notes": "; ".join(notes), "file": result.file, "feedback": entry.page}
    further = {"late": entry.late, "penalty": _number(entry.penalty) if entry.penalty else ""}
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


def _feedback(book: GradingFolder, entry: Entry) -> str:
    result, title = entry.result, escape(f"{book.name}: {entry.name}")
    if result.problem:
        body = f"<p>Not graded: {escape(result.problem)}. Please speak to your teacher.</p>"
        return PAGE.format(title=title, body=body)
    so_far = "" if entry.is_final else ", with the written answer still to be marked"
    total = f"{_number(entry.total)} of {_number(book.master.out_of)}"
    parts = [f"<p><b>{total}</b>{so_far}. File: {escape(result.file)}</p>"]
    if entry.late:
        cost = f"{_number(entry.penalty)} of the marks" if entry.penalty else "nothing"
        parts.append(f"<p>Handed in {escape(entry.late)}: {cost} taken off.</p>")
    parts += [f"<p>Note: {escape(note)}.</p>" for note in result.troubles + result.notes]
    parts.append("<table><tr><th>Question<th>Marks<th>Result")
    for name, cell in book.master.questions.items():
        outcome = result.failures.get(name, "Passed." if cells.is_test(cell) else "")
        given = f"{_number(entry.marks[name])}&nbsp;/&nbsp;{cells.points_of(cell):g}"
        parts.append(f"<tr><td>{escape(name)}<td>{given}<td>{escape(outcome)}")
    parts.append("</table><h2>Your answers</h2>")
    for name, source in result.answers.items():
        parts.append(f"<h3>{escape(name)}</h3><pre>{escape(source)}</pre>")
        if comment := book.comment(result, name):
            parts.append(f"<p><b>Your marker says:</b> {escape(comment)}</p>")
    return PAGE.format(title=title, body="\n".join(parts))
