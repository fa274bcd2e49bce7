"""grades.csv for the teacher, and a page of feedback for each student."""

import csv
import io
import itertools
import shutil
from html import escape
from pathlib import Path

from rlcourse.files import write_text, writing
from rlcourse.grading import cells
from rlcourse.grading.book import GradingFolder, Result
from rlcourse.grading.roster import Student, find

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


def as_text(value: str) -> str:
    """A spreadsheet would run a value that starts like a formula."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def _number(mark: float | None) -> str:
    return "unmarked" if mark is None else f"{mark:g}"


def status(result: Result, marks: dict[str, float | None]) -> str:
    if result.problem:
        return result.problem
    stage = "to mark" if None in marks.values() else "complete"
    return "; ".join([stage, *result.troubles])


def write_reports(book: GradingFolder, roster: list[Student]) -> list[dict[str, str]]:
    """Returns the rows. A student with nothing to grade gets blanks, never zeros."""
    results = list(book.results().values())
    listed = {result.key: find(result.id, result.name, roster) for result in results}
    present = {student.id for student in listed.values() if student}
    absent = (student for student in roster if student.id not in present)
    results += [Result(id=each.id, name=each.name, problem="no submission") for each in absent]
    out_of = sum(map(cells.points_of, book.master.questions.values()))
    rows = []
    for result in results:
        student, notes = listed.get(result.key), list(result.notes)
        if roster and result.key in listed and not student:
            notes.append("matches no one student on the roster")
        if student and [*listed.values()].count(student) > 1:
            result.troubles.append(f"one of several submissions for this student ({result.id})")
        marks = {} if result.problem else book.marks(result)
        row = {"id": (student or result).id, "name": (student or result).name}
        row |= {name: _number(marks[name]) if marks else "" for name in book.master.questions}
        row["total"] = _number(sum(filter(None, marks.values()))) if marks else ""
        row |= {"out_of": _number(out_of), "status": status(result, marks)}
        row |= {"notes": "; ".join(notes), "file": result.file, "feedback": f"{result.key}.html"}
        page = _feedback(book, result, row, marks)
        write_text(book.folder / "feedback" / row["feedback"], page)
        rows.append(row)
    rows.sort(key=lambda row: (row["name"].casefold(), row["id"]))
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(
            row[name] if name in book.master.questions else as_text(row[name]) for name in row
        )
    _write_table(book.folder, table.getvalue())
    return rows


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


def _feedback(book: GradingFolder, result: Result, row: dict[str, str], marks: dict) -> str:
    title = escape(f"{book.name}: {row['name']}")
    if result.problem:
        body = f"<p>Not graded: {escape(result.problem)}. Please speak to your teacher.</p>"
        return PAGE.format(title=title, body=body)
    so_far = ", with the written answer still to be marked" if None in marks.values() else ""
    parts = [
        f"<p><b>{row['total']} of {row['out_of']}</b>{so_far}. File: {escape(result.file)}</p>"
    ]
    parts += [f"<p>Note: {escape(note)}.</p>" for note in result.troubles + result.notes]
    parts.append("<table><tr><th>Question<th>Marks<th>Result")
    for name, cell in book.master.questions.items():
        outcome = result.failures.get(name, "Passed." if cells.is_test(cell) else "")
        given = f"{row[name]}&nbsp;/&nbsp;{cells.points_of(cell):g}"
        parts.append(f"<tr><td>{escape(name)}<td>{given}<td>{escape(outcome)}")
    parts.append("</table><h2>Your answers</h2>")
    for name, source in result.answers.items():
        parts.append(f"<h3>{escape(name)}</h3><pre>{escape(source)}</pre>")
        if comment := book.comment(result, name):
            parts.append(f"<p><b>Your marker says:</b> {escape(comment)}</p>")
    return PAGE.format(title=title, body="\n".join(parts))
