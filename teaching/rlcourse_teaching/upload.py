"""upload/: the finished marks and their feedback, in the form that the site imports."""

import csv
import re
import zipfile
from pathlib import Path
from types import ModuleType

from rlcourse.storage.files import replacing, write_text, writing
from rlcourse_teaching import feedback
from rlcourse_teaching.book import GradingFolder
from rlcourse_teaching.entries import Entry
from rlcourse_teaching.options import Options
from rlcourse_teaching.roster import ROSTER, site_of
from rlcourse_teaching.sheets import Sheet, as_csv, read_sheet
from rlcourse_teaching.sites import canvas, moodle
from rlcourse_teaching.sites.common import NoUpload, amount

TABLE, FEEDBACK = "marks.csv", "feedback.zip"


def _pairs(path: Path) -> dict[str, str]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {row[0]: row[-1] for row in csv.reader(lines) if row}


class Upload:
    """Only a site's own export has the ids and the column that its importer wants."""

    def __init__(self, options: Options, assignment: str) -> None:
        path, self.obstacle = options.roster, ""
        self.sheet = read_sheet(path, ROSTER, options.explained) if path else None
        self.site = site_of(self.sheet) if self.sheet else None
        try:
            if self.site:
                self.column = self.site.column(self.sheet, assignment, options.column)
            elif path or options.column:
                raise NoUpload(f"For that, --roster must be {canvas.EXPORT}; or {moodle.EXPORT}.")
        except NoUpload as error:
            self.obstacle = f"Nothing was written to upload/. {error}"

    def write(self, book: GradingFolder, entries: list[Entry]) -> None:
        """Writes only the finished marks, so that importing them can undo nothing else."""
        folder, out_of = book.folder / "upload", book.master.out_of
        for stale in (folder / TABLE, folder / FEEDBACK):
            with writing(stale):
                stale.unlink(missing_ok=True)
        if self.obstacle:
            print(self.obstacle)
        if self.obstacle or not (self.sheet and self.site):
            return
        marks, pages = self._finished(self.sheet, self.site, book, entries)
        write_text(folder / TABLE, as_csv(self.site.table(self.column, marks)))
        with replacing(folder / FEEDBACK) as path, zipfile.ZipFile(path, "w") as archive:
            for name, entry in pages.items():
                archive.writestr(name, feedback.as_file(book, entry, name), zipfile.ZIP_DEFLATED)
        scaled = f", scaled from {out_of:g} to {self.maximum:g}" * (self.maximum not in (0, out_of))
        print(
            f"For {self.site.NAME}, {folder} has the column '{self.column.title}'{scaled}. "
            f"Marks: {len(marks)}. Feedback files: {len(pages)}."
        )

    def _finished(
        self, sheet: Sheet, site: ModuleType, book: GradingFolder, entries: list[Entry]
    ) -> tuple[list[tuple[dict[str, str], str]], dict[str, Entry]]:
        """Returns each record with its new mark, and the entries by their feedback file's name."""
        records = {site.site_id(record): record for record in sheet.records()}
        log = book.folder / "results" / "offered.csv"  # each student's last mark in upload/
        marks, pages, filled, offered = [], {}, [], _pairs(log)
        owners = {student.site_id: (student, e) for e in entries for student in e.students}
        for site_id, record in records.items():
            if not site_id or site_id not in owners:
                continue
            (student, entry), old = owners[site_id], record[self.column.heading]
            if not entry.is_final or entry.holds:
                if site_id in offered and amount(old) == amount(offered[site_id]):
                    print(
                        f"{student} has {old} in {site.NAME} from an earlier upload, which no "
                        "longer stands. Correct it there."
                    )
                continue
            if site.is_locked(record, old):
                print(f"{student} is excused or locked in {site.NAME}, so that mark stays.")
                continue
            offered[site_id] = new = self._scaled(entry.total, book.master.out_of)
            marks.append((record, new))
            filled.append((student, entry))
            if old and amount(old) != amount(new):
                print(f"{student} has {old} in {site.NAME}. Importing makes that {new}.")
            if site is moodle and entry.total > book.master.out_of:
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
        """0 if the assignment has no points on the site."""
        return amount(self.column.maximum) or 0

    def _scaled(self, total: float, out_of: float) -> str:
        mark = total * self.maximum / out_of if self.maximum and out_of else total
        if self.site is moodle and self.maximum:  # which would skip a mark with extra credit
            mark = min(mark, self.maximum)
        has_comma = re.search(r",\d\d?$", self.column.maximum)
        return f"{round(mark, 2):g}".replace(".", "," if has_comma else ".")
