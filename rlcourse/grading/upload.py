"""upload/: the site's own table with the marks filled in, and the feedback as the site names it."""

import copy
import csv
import re
import zipfile
from pathlib import Path
from types import ModuleType

from rlcourse.files import replacing, write_text, writing
from rlcourse.grading.entries import Entry
from rlcourse.grading.roster import read_table, site_of
from rlcourse.grading.sheets import Sheet, as_csv, tidy
from rlcourse.grading.sites import moodle
from rlcourse.grading.sites.common import NoUpload

TABLE, FEEDBACK = "marks.csv", "feedback.zip"


def _amount(cell: str) -> float | None:
    number = re.fullmatch(r"(\d[\d.,]*?)(?:[.,](\d\d?))?", tidy(cell))
    return float(f"{re.sub('[.,]', '', number[1])}.{number[2] or 0}") if number else None


def _pairs(path: Path) -> dict[str, str]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {row[0]: row[-1] for row in csv.reader(lines) if row}


class Upload:
    """Only a site's own export has the ids and the column that its importer wants."""

    def __init__(self, roster_path: Path | None, assignment: str, column: str | None) -> None:
        self.sheet: Sheet | None = read_table(roster_path) if roster_path else None
        self.site, self.obstacle = self.sheet and site_of(self.sheet), ""
        try:
            if self.site:
                self.column = self.site.column(self.sheet, assignment, column)
            elif column:
                raise NoUpload("--column needs the gradebook that Canvas exports, as --roster.")
        except NoUpload as error:
            self.obstacle = str(error)

    def write(self, folder: Path, entries: list[Entry], out_of: float) -> None:
        """Marks that are not final stay out. An earlier upload never outlives its marks."""
        for stale in (folder / "upload" / TABLE, folder / "upload" / FEEDBACK):
            with writing(stale):
                stale.unlink(missing_ok=True)
        if self.obstacle:
            print(f"Nothing was written to upload/. {self.obstacle}")
        if self.obstacle or not (self.sheet and self.site):
            return
        rows, pages, filled = self._filled_in(self.sheet, self.site, folder, entries, out_of)
        delimiter = "," if self.site is moodle else self.sheet.delimiter  # Canvas finds its own
        write_text(folder / "upload" / TABLE, as_csv(filter(any, rows), delimiter))
        with replacing(folder / "upload" / FEEDBACK) as path, zipfile.ZipFile(path, "w") as archive:
            for name, page in pages.items():
                archive.write(page, name, zipfile.ZIP_DEFLATED)
        scaled = f", scaled from {out_of:g} to {self.maximum:g}" * (self.maximum not in (0, out_of))
        print(
            f"For {self.site.NAME}, {folder / 'upload'} has the column "
            f"'{rows[0][self.column.place]}'{scaled}. Marks: {filled}. Pages: {len(pages)}."
        )

    def _filled_in(
        self, sheet: Sheet, site: ModuleType, folder: Path, entries: list[Entry], out_of: float
    ) -> tuple[list[list[str]], dict[str, Path], int]:
        """The table's rows, the pages by their names in the zip, and how many marks went in."""
        ready = (entry for entry in entries if entry.is_final and not entry.holds)
        final = {student.site_id: (student, entry) for entry in ready for student in entry.students}
        rows, pages, filled = copy.deepcopy(sheet.rows), {}, []
        log = folder / "results" / "offered.csv"  # the last mark that upload/ had for each student
        offered = _pairs(log)
        students = {student.site_id: student for entry in entries for student in entry.students}
        for place, record in sheet.records():
            row, site_id = rows[place], site.site_id(record)
            if site is not moodle:  # a spreadsheet may have made 1815.0 of it
                row[sheet.headings.index("id")] = site_id
            old = row[self.column.place].strip()
            if not site_id or site_id not in final:
                if old and site_id in offered and _amount(old) == _amount(offered[site_id]):
                    print(
                        f"{students[site_id]} has {old} in {site.NAME} from an earlier "
                        "upload, which no longer stands. Correct it there."
                    )
                continue
            student, entry = final[site_id]
            if site.is_locked(record, old):
                print(f"{student} is excused or locked in {site.NAME}, so that mark stays.")
                continue
            row[self.column.place] = offered[site_id] = new = self._scaled(entry.total, out_of)
            filled.append((student, entry))
            if old and _amount(old) != _amount(new):
                print(f"{student} has {old} in {site.NAME}. Importing makes that {new}.")
            if site is moodle and entry.total > out_of:
                print(f"{student} has extra credit, which is cut to Moodle's maximum.")
            if name := site.feedback_name(entry.result.source, record):
                pages[name] = folder / "feedback" / entry.page
        uploaded = {*pages.values()}
        for student, entry in filled:
            if folder / "feedback" / entry.page not in uploaded:
                print(f"The zip has no page for {student}. Send feedback/{entry.page} yourself.")
        write_text(log, as_csv(offered.items()))
        return rows, pages, len(filled)

    @property
    def maximum(self) -> float:
        """0 if the site gives none."""
        return _amount(self.column.maximum) or 0

    def _scaled(self, total: float, out_of: float) -> str:
        mark = total * self.maximum / out_of if self.maximum and out_of else total
        if self.site is moodle and self.maximum:  # which would skip a mark with extra credit
            mark = min(mark, self.maximum)
        has_comma = re.search(r",\d\d?$", self.column.maximum)
        return f"{round(mark, 2):g}".replace(".", "," if has_comma else ".")
