"""Finds each student's files in a folder or zip. A zip is never unpacked onto the disk."""

import hashlib
import io
import lzma
import re
import time
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rlcourse.errors import UsageError
from rlcourse_teaching.sites import blackboard, canvas, moodle
from rlcourse_teaching.sites.common import Origin

LARGEST_FILE, LARGEST_ZIP, MOST_FILES = 20 * 10**6, 2 * 10**9, 20_000
LARGEST_SUBMISSION = 100 * 10**6  # of the notebooks in one student's zips
ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    UnicodeError,
)


class File(NamedTuple):
    parts: tuple[str, ...]
    size: int
    age: tuple[int, ...]  # the greater, the newer
    load: Callable[[], bytes]

    @property
    def name(self) -> str:
        return self.parts[-1]

    def read(self) -> bytes:
        """Return the file's bytes, or raise ValueError with the reason why it cannot be read."""
        if self.size > LARGEST_FILE:
            raise ValueError(f"it is larger than {LARGEST_FILE // 10**6} MB")
        try:
            return self.load()
        except ZIP_ERRORS:
            raise ValueError("it is damaged, locked or encrypted") from None


@dataclass
class Submission:
    id: str
    name: str
    origin: Origin
    files: list[File] = field(default_factory=list)
    problem: str = ""  # why none of it is read

    @property
    def age(self) -> int:
        return max((file.age[0] for file in self.files), default=0)

    @property
    def content(self) -> str:
        """Hash the files' contents."""
        digest = hashlib.sha256()
        for file in self.files:
            with suppress(ValueError):
                digest.update(file.read())
        return digest.hexdigest()


def _clean(path: str) -> tuple[str, ...]:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", path))
    return tuple(part.encode(errors="replace").decode() for part in parts if part.strip("."))


def _is_system_file(parts: tuple[str, ...]) -> bool:
    names = "__macosx", "thumbs.db", "desktop.ini"
    return not parts or any(part.startswith(".") or part.lower() in names for part in parts)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(LARGEST_FILE + 1)  # whatever size the zip claims


def _in_zip(archive: zipfile.ZipFile) -> Iterator[File]:
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & 0x800:  # macOS writes UTF-8 names without saying so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if not member.is_dir() and not _is_system_file(_clean(name)):
            load = partial(_read_member, archive, member)
            saved = int(time.mktime((*member.date_time, 0, 0, -1)))
            yield File(_clean(name), member.file_size, (saved,), load)


def _in_folder(folder: Path) -> Iterator[File]:
    for path in sorted(folder.rglob("*")):
        parts = _clean(path.relative_to(folder).as_posix())
        if path.is_file() and not path.is_symlink() and not _is_system_file(parts):
            yield File(parts, path.stat().st_size, (int(path.stat().st_mtime),), path.read_bytes)


def _to_read(sizes: Iterable[int]) -> int:
    """Add up the sizes, except of files that are too large and so will never be read."""
    return sum(size for size in sizes if size <= LARGEST_FILE)


def _open_export(path: Path, assignment: str) -> list[File]:
    """List the files in a zip of submissions, ignoring one folder around all of them."""
    try:
        archive = zipfile.ZipFile(path)
    except ZIP_ERRORS:
        raise UsageError(
            f"{path} is neither a folder nor a whole zip. Check the path, or download it again."
        ) from None
    members = archive.infolist()
    if _to_read(m.file_size for m in members) > LARGEST_ZIP or len(members) > MOST_FILES:
        raise UsageError(
            f"{path} unpacks to more than {LARGEST_ZIP // 10**9} GB or {MOST_FILES:,} files. "
            "Look into it, and grade a folder of the notebooks instead."
        )
    files = list(_in_zip(archive))
    tops = {file.parts[0] if file.parts[1:] else "" for file in files}
    own_work = all(len(file.parts) == 2 and file.name.startswith(assignment) for file in files)
    one_student = own_work and len({re.sub(r"\s*\(\d+\)", "", file.name) for file in files}) == 1
    if len(tops) == 1 and all(tops) and not (one_student or moodle.FOLDER.fullmatch(min(tops))):
        return [file._replace(parts=file.parts[1:]) for file in files]
    return files


def _unpacked(file: File) -> list[File]:
    """Return the notebooks in a zip that a student handed in, or else the file itself."""
    if file.name.lower().endswith(".zip"):
        with suppress(ValueError, *ZIP_ERRORS):
            inner = _in_zip(zipfile.ZipFile(io.BytesIO(file.read())))
            notebooks = [each for each in inner if each.name.lower().endswith(".ipynb")]
            return [each._replace(age=(*file.age, *each.age)) for each in notebooks[:20]] or [file]
    return [file]


def _origin(top: str, is_file: bool, receipts: dict[str, str]) -> Origin:
    """Read who handed something in from its name, at the top level of the export."""
    named = moodle.origin(top)
    if is_file:
        named = named or blackboard.origin(top, receipts) or canvas.origin(top)
    plain = re.sub(r"\s*\(\d+\)$", "", Path(top).stem) if is_file else top
    return named or Origin("", plain, plain)


def _receipts(files: list[File]) -> dict[str, str]:
    texts = {}
    for file in files:
        if blackboard.is_receipt(file.parts[0]):
            with suppress(ValueError):
                text = file.read()[:1_000].decode("utf-8-sig", errors="replace")
                texts[blackboard.title_and_user(file.name)] = text
    return texts


def _limit(submissions: list[Submission], outer: list[File]) -> None:
    """Drop the submissions whose own zips are largest, until the export is within its limits."""
    direct = {file.load for file in outer}

    def inner(submission: Submission) -> int:
        return _to_read(file.size for file in submission.files if file.load not in direct)

    total = 0
    for submission in sorted(submissions, key=inner):
        total += (size := inner(submission))
        if size > LARGEST_SUBMISSION or (size and total > LARGEST_ZIP):
            submission.problem = f"unreadable: its zips unpack to {size / 10**6:,.0f} MB, too much"
            submission.files = []


def collect(path: Path, assignment: str) -> list[Submission]:
    """Group the files of a folder or zip into submissions, by the names at its top level.

    Two submissions may have one id, such as a group's and a participant's.
    """
    files = list(_in_folder(path)) if path.is_dir() else _open_export(path, assignment)
    submissions, receipts = dict[tuple[str, str], Submission](), _receipts(files)

    def find_or_add(origin: Origin) -> Submission:
        key = origin.id if origin.site else origin.id.casefold(), origin.name.casefold()
        found = submissions.setdefault(key, Submission(origin.id, origin.name, origin))
        if (origin.upload, origin.late) > (found.origin.upload, found.origin.late):
            found.origin = origin
        return found

    for file in files:
        top, is_file = file.parts[0], len(file.parts) == 1
        origin = _origin(top, is_file, receipts)
        if is_file and not origin.site and top.lower().endswith((".csv", ".xlsx")):
            continue  # the roster, say
        submission = find_or_add(origin)
        if not (origin.problem or blackboard.is_receipt(top)):
            # A site's files are all dated by the export, but their names say which came last.
            submission.files += _unpacked(file._replace(age=(origin.upload or file.age[0],)))
    for folder in path.glob("[!._]*/") if path.is_dir() else ():
        if folder.is_dir():
            find_or_add(_origin(_clean(folder.name)[0], False, receipts))
    if not submissions:
        raise UsageError(f"There is no submission in {path}. Check the path.")
    for submission in submissions.values():
        submission.problem = "" if submission.files else submission.origin.problem
    _limit([*submissions.values()], files)
    return list(submissions.values())


def one_submission(folder: Path) -> Submission:
    """Treat everything in a folder as one student's submission."""
    files = list(_in_folder(folder))
    unpacked = [each for file in files for each in _unpacked(file)]
    submission = Submission("", "", Origin("", "", ""), unpacked)
    _limit([submission], files)
    return submission
