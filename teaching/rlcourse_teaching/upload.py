"""Writes upload/, which holds the finished marks and feedback in the form that the site imports."""

import csv
import re
from pathlib import Path
from types import ModuleType

from rlcourse.storage.files import write_text, writing
from rlcourse_teaching import feedback
from rlcourse_teaching.entries import Entry
from rlcourse_teaching.marks_folder import MarksFolder
from rlcourse_teaching.options import Options
from rlcourse_teaching.roster import ROSTER, site_of
from rlcourse_teaching.sheets import Sheet, as_csv, read_sheet
from rlcourse_teaching.sites import canvas, moodle
from rlcourse_teaching.sites.common import NoUpload, parse_mark
from rlcourse_teaching.zips import write_zip

TABLE, FEEDBACK = "marks.csv", "feedback.zip"


def _read_offered(path: Path) -> dict[str, str]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {row[0]: row[-1] for row in csv.reader(lines) if row}


class Upload:
    """The files for a site's importer. If they cannot be made, `problem` says why.

    The roster must be the site's own export, because the importer needs its ids and its column.
    """

    def __init__(self, options: Options, assignment: str) -> None:
        path, self.problem = options.roster, ""
        self.sheet = read_sheet(path, ROSTER, options.custom_headings) if path else None
        self.site = site_of(self.sheet) if self.sheet else None
        try:
            if self.site:
                self.column = self.site.column(self.sheet, assignment, options.column)
            elif path or options.column:
                raise NoUpload(f"For that, --roster must be {canvas.EXPORT}; or {moodle.EXPORT}.")
        except NoUpload as error:
            self.problem = f"Nothing was written to upload/. {error}"

    def write(self, folder: MarksFolder, entries: list[Entry]) -> None:
        """Write only the finished marks, so that importing them leaves all others as they are."""
        target, out_of = folder.path / "upload", folder.master.out_of
        for stale in (target / TABLE, target / FEEDBACK):
            with writing(stale):
                stale.unlink(missing_ok=True)
        if self.problem:
            print(self.problem)
        if self.problem or not (self.sheet and self.site):
            return
        marks, pages = self._finished(self.sheet, self.site, folder, entries)
        write_text(target / TABLE, as_csv(self.site.table(self.column, marks)))
        files = {name: feedback.as_file(folder, entry, name) for name, entry in pages.items()}
        write_zip(target / FEEDBACK, files)
        is_scaled = self.maximum not in (0, out_of)
        scaled = f", scaled from {out_of:g} to {self.maximum:g}" if is_scaled else ""
        print(
            f"For {self.site.NAME}, {target} has the column '{self.column.title}'{scaled}. "
            f"Marks: {len(marks)}. Feedback files: {len(pages)}."
        )

    def _finished(
        self, sheet: Sheet, site: ModuleType, folder: MarksFolder, entries: list[Entry]
    ) -> tuple[list[tuple[dict[str, str], str]], dict[str, Entry]]:
        """Return each record with its new mark, and the entries by their feedback file's name."""
        records = {site.site_id(record): record for record in sheet.records()}
        log = folder.path / "results" / "offered.csv"  # each student's last mark in upload/
        marks, pages, filled, offered = [], {}, [], _read_offered(log)
        owners = {student.site_id: (student, e) for e in entries for student in e.students}
        for site_id, record in records.items():
            if not site_id or site_id not in owners:
                continue
            (student, entry), old = owners[site_id], record[self.column.heading]
            if not entry.is_final or entry.holds:
                if site_id in offered and parse_mark(old) == parse_mark(offered[site_id]):
                    print(
                        f"{student} has {old} in {site.NAME} from an earlier upload, which no "
                        "longer stands. Correct it there."
                    )
                continue
            if site.is_locked(record, old):
                print(f"{student} is excused or locked in {site.NAME}, so that mark stays.")
                continue
            offered[site_id] = new = self._scaled(entry.total, folder.master.out_of)
            marks.append((record, new))
            filled.append((student, entry))
            if old and parse_mark(old) != parse_mark(new):
                print(f"{student} has {old} in {site.NAME}. Importing makes that {new}.")
            if site is moodle and entry.total > folder.master.out_of:
                print(f"{student} has extra credit, which is cut to Moodle's maximum.")
            if name := site.feedback_name(entry.result.source, entry.result.file, record):
                pages[name] = entry
        uploaded = {entry.page for entry in pages.values()}
        for student, entry in filled:
            if entry.page not in uploaded:
                print(f"The zip has no page for {student}. Send feedback/{entry.page} yourself.")
        write_text(log, as_csv(offered.items()))
        return marks, pages

    @property
    def maximum(self) -> float:
        """Return the assignment's points on the site, which may be 0."""
        return parse_mark(self.column.maximum) or 0

    def _scaled(self, total: float, out_of: float) -> str:
        mark = total * self.maximum / out_of if self.maximum and out_of else total
        if self.site is moodle and self.maximum:  # Moodle skips a mark above its maximum
            mark = min(mark, self.maximum)
        has_comma = re.search(r",\d\d?$", self.column.maximum)
        return f"{round(mark, 2):g}".replace(".", "," if has_comma else ".")
