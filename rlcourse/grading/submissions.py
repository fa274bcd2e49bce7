"""Who handed in what. Files are only read, and a zip is never unpacked onto the disk."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rlcourse.errors import UsageError

LARGEST_FILE, LARGEST_ZIP, MOST_FILES = 20 * 10**6, 2 * 10**9, 20_000
CANVAS = re.compile(r"(?P<name>[^_]+)_(?:late_)?(?P<id>\d+)_(?P<upload>\d+)_.+", re.I)
MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_.*", re.I)
ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError


class File(NamedTuple):
    parts: tuple[str, ...]
    size: int
    age: tuple  # the greater, the newer
    load: Callable[[], bytes]

    @property
    def name(self) -> str:
        return self.parts[-1]

    def read(self) -> bytes:
        """Raises ValueError with the cause."""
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
    files: list[File] = field(default_factory=list)


def _clean(path: str) -> tuple[str, ...]:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", path))
    return tuple(part.encode(errors="replace").decode() for part in parts if part.strip("."))


def _is_litter(parts: tuple[str, ...]) -> bool:
    litter = "__macosx", "thumbs.db", "desktop.ini"
    return not parts or any(part.startswith(".") or part.lower() in litter for part in parts)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(LARGEST_FILE + 1)  # whatever size the zip claims


def _in_zip(archive: zipfile.ZipFile) -> Iterator[File]:
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & 0x800:  # macOS writes UTF-8 names without saying so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if not member.is_dir() and not _is_litter(_clean(name)):
            load = partial(_read_member, archive, member)
            yield File(_clean(name), member.file_size, member.date_time, load)


def _in_folder(folder: Path) -> Iterator[File]:
    for path in sorted(folder.rglob("*")):
        parts = _clean(path.relative_to(folder).as_posix())
        if path.is_file() and not path.is_symlink() and not _is_litter(parts):
            yield File(parts, path.stat().st_size, (int(path.stat().st_mtime),), path.read_bytes)


def _open_export(path: Path, assignment: str) -> list[File]:
    try:
        archive = zipfile.ZipFile(path)
    except ZIP_ERRORS:
        raise UsageError(
            f"{path} is neither a folder nor a whole zip. Check the path, or download it again."
        ) from None
    members = archive.infolist()
    if sum(member.file_size for member in members) > LARGEST_ZIP or len(members) > MOST_FILES:
        raise UsageError(
            f"{path} unpacks to more than {LARGEST_ZIP // 10**9} GB or {MOST_FILES:,} files. "
            "Look into it, and grade a folder of the notebooks instead."
        )
    files = list(_in_zip(archive))
    tops = {file.parts[0] if file.parts[1:] else "" for file in files}
    own_work = all(len(file.parts) == 2 and file.name.startswith(assignment) for file in files)
    one_student = own_work and len({re.sub(r"\s*\(\d+\)", "", file.name) for file in files}) == 1
    if len(tops) == 1 and all(tops) and not (one_student or MOODLE.fullmatch(min(tops))):
        # A folder of submissions, zipped.
        return [file._replace(parts=file.parts[1:]) for file in files]
    return files


def _unpacked(file: File) -> list[File]:
    """The notebooks in a zip that a student handed in, or else the file itself."""
    if file.name.lower().endswith(".zip"):
        with suppress(ValueError, *ZIP_ERRORS):
            inner = _in_zip(zipfile.ZipFile(io.BytesIO(file.read())))
            notebooks = [each for each in inner if each.name.lower().endswith(".ipynb")]
            return [each._replace(age=(*file.age, *each.age)) for each in notebooks[:20]] or [file]
    return [file]


def collect(path: Path, assignment: str) -> list[Submission]:
    """A student is a folder or a file at the top, named plainly or as Canvas or Moodle does."""
    submissions: dict[str, Submission] = {}

    def student(top: str, is_file: bool) -> Submission:
        plain = re.sub(r"\s*\(\d+\)$", "", Path(top).stem) if is_file else top
        named = MOODLE.fullmatch(top) or (CANVAS.fullmatch(top) if is_file else None)
        id_, name = (named["id"], named["name"]) if named else (plain, plain)
        found = submissions.setdefault(id_.casefold(), Submission(id_, name))
        if found.name.casefold() != name.casefold():
            raise UsageError(
                f"'{top}' seems to have the id {id_}, which is also {found.name}'s. "
                "Put each student's files in a folder of their own."
            )
        return found

    for file in _in_folder(path) if path.is_dir() else _open_export(path, assignment):
        top, is_file = file.parts[0], len(file.parts) == 1
        if is_file and (canvas := CANVAS.fullmatch(top)):  # its files are dated by the export
            file = file._replace(age=(int(canvas["upload"]),))
        if not (is_file and top.lower().endswith((".csv", ".xlsx"))):  # the roster, say
            student(top, is_file).files += _unpacked(file)
    for folder in path.glob("[!._]*/") if path.is_dir() else ():
        if folder.is_dir():
            student(_clean(folder.name)[0], False)
    if not submissions:
        raise UsageError(f"There is no submission in {path}. Check the path.")
    return list(submissions.values())
