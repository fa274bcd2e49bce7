"""Writes grades.csv and the feedback pages, and tells the teacher what is left to do."""

import csv
import itertools
import shutil
from pathlib import Path

from rlcourse.storage.files import write_text, writing
from rlcourse_teaching import feedback
from rlcourse_teaching.entries import PUBLISHED, Entry, format_mark
from rlcourse_teaching.marks_folder import MarksFolder
from rlcourse_teaching.release import Master
from rlcourse_teaching.roster import Student
from rlcourse_teaching.sheets import as_csv, escape_formula


def write_reports(
    folder: MarksFolder, entries: list[Entry], roster: list[Student]
) -> list[dict[str, str]]:
    """Write grades.csv and the feedback pages, and return the table's rows."""
    rows, pages = [], folder.path / "feedback"
    for entry in entries:
        write_text(pages / entry.page, feedback.page(folder, entry))
        if not entry.students:
            rows.append(_row(folder.master, entry, None, roster))
        for student in entry.students:
            rows.append(_row(folder.master, entry, student, roster))
    # Remove our earlier pages, whose names may now be other students' ids, but no other files.
    stale = {row.get("feedback") for row in last_rows(folder.path)} - {e.page for e in entries}
    for page in [page for page in pages.iterdir() if page.name in stale]:
        with writing(page):
            page.unlink()
    rows.sort(key=lambda row: (row["name"].casefold(), row["id"]))
    numbers = folder.master.questions
    table = [
        [row[name] if name in numbers else escape_formula(row[name]) for name in row]
        for row in rows
    ]
    _write_table(folder.path, as_csv([rows[0], *table]))
    return rows


def print_summary(rows: list[dict[str, str]], out: Path) -> None:
    """Print the rows that need attention, and the teacher's next steps."""
    unmatched = [row for row in rows if "unmatched: " in row["status"]]
    for row in rows:
        if row["status"] not in ("complete", "to mark"):
            which = f" ('{row['submission']}')" if row in unmatched else ""
            print(f"{row['name']}{which}: {row['status']}")
    print(f"Wrote {len(rows)} rows to {out / 'grades.csv'}, and feedback to {out / 'feedback'}")
    if alike := sum(" is the same as " in row["notes"] for row in rows):
        print(f"Students who share an answer or seeds: {alike}. See the column 'notes'.")
    if copied := [row["name"] for row in rows if PUBLISHED in row["notes"]]:
        print(f"Students with work {PUBLISHED}: {'; '.join(copied)}. See the column 'notes'.")
    if unmatched and (out / "matches.csv").exists():
        print(
            f"Unmatched submissions: {len(unmatched)}. In {out / 'matches.csv'}, write each "
            "one's student, or nobody, and run this command again."
        )
    if waiting := len({row["feedback"] for row in rows if row["status"].startswith("to mark")}):
        print(
            f"Unmarked written answers: {waiting}. Run `jupyter lab` in {out}, mark them under "
            "Nbgrader > Formgrader > Manual Grading, and run this command again."
        )


def last_rows(folder: Path) -> list[dict[str, str]]:
    """Return the rows of grades.csv as the last run wrote them."""
    if not (table := folder / "results" / "grades.csv").exists():
        return []
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _row(
    master: Master, entry: Entry, student: Student | None, roster: list[Student]
) -> dict[str, str]:
    """Make a row of grades.csv. A student with nothing to grade gets blanks, and never zeros."""
    result, marks = entry.result, entry.marks
    status = [result.problem]
    if not result.problem:
        status = ["complete" if entry.is_final else "to mark", *result.troubles]
    status += [f"held back, as {why}" for why in entry.holds] + entry.remarks
    notes = result.notes + entry.private_notes
    row = {"id": (student or result).id, "name": (student or result).name}
    if entry.doubt:
        status.append(f"unmatched: {entry.doubt}")
    elif roster and not student:
        status.append("set aside in matches.csv")
    if roster and not student:
        notes.append("given to nobody on the roster")
        if any(result.id.casefold() == each.id.casefold() for each in roster):
            row["id"] = ""  # or a lookup by id would find this row
    if len(entry.students) > 1:
        notes.append(f"a group of {len(entry.students)}")
    row |= {name: format_mark(marks[name]) if marks else "" for name in master.questions}
    row |= {
        "total": format_mark(entry.total) if marks else "",
        "out_of": format_mark(master.out_of),
        "status": "; ".join(status),
        "notes": "; ".join(notes),
        "file": result.file,
        "feedback": entry.page,
    }
    # A question that is named like one of these columns keeps its mark.
    row.setdefault("late", entry.late)
    row.setdefault("penalty", format_mark(entry.penalty) if entry.penalty else "")
    row.setdefault("submission", "" if result.problem.startswith("no submission") else result.id)
    return row


def _write_table(folder: Path, text: str) -> None:
    """Write grades.csv, but first set the old one aside if the teacher has edited it."""
    path, ours = folder / "grades.csv", folder / "results" / "grades.csv"
    if path.exists() and not (ours.exists() and ours.read_bytes() == path.read_bytes()):
        names = (folder / f"grades-edited-{number}.csv" for number in itertools.count(1))
        kept = next(name for name in names if not name.exists())
        with writing(kept):
            shutil.copyfile(path, kept)
        print(f"Your edited table is kept as {kept.name}. Only marks from the formgrader count.")
    for target in (path, ours):
        write_text(target, text, "utf-8-sig")  # Excel needs the BOM
