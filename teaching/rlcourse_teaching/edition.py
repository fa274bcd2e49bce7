"""Makes a class's copy of the course: one folder for the students, and one for the teacher."""

import shutil
import tempfile
from pathlib import Path

import rlcourse
from rlcourse.cli.lab import for_learners
from rlcourse.errors import UsageError
from rlcourse.storage.files import writing
from rlcourse_teaching.first_cell import name_source
from rlcourse_teaching.release import release

COURSE = Path(rlcourse.__file__).parents[1]
# Only these files are published, so a teacher's own files in the clone stay private.
FOR_STUDENTS = (
    ".gitignore",
    "LICENSE",
    "constraints.txt",
    "environment.yml",
    "hosted.txt",
    "pyproject.toml",
    "start.py",
    "assets/**/*.*",
    "docs/*.md",
    "docs/*.png",
    "rlcourse/**/*.py",
    "rlcourse/**/*.toml",
    "rlcourse/**/*.txt",
    "rlcourse/py.typed",
    "teaching/rlcourse_teaching/**/*.py",  # students need the grader for `rlcourse check`
    "teaching/rlcourse_teaching/published.txt",
)
FOR_THE_TEACHER = "assignments/*.ipynb", "answers/*.py", "README.md"


def new_class(folder: Path, address: str | None = None) -> str:
    """Write students/, students.zip and teacher/, and return the command that installs them."""
    if not (COURSE / "teaching" / "assignments").is_dir():
        raise UsageError("This copy of the course has no masters. Run this from a clone's .venv.")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(f"{folder} is in use, and was not changed. Name a new or empty folder.")
    if folder.resolve().is_relative_to(COURSE.resolve()):
        raise UsageError(f"Your masters could get committed in {COURSE}. Name a folder outside it.")
    with writing(folder), tempfile.TemporaryDirectory() as name:
        students, teacher = Path(name, "students"), Path(name, "teacher")
        _copy(COURSE / "teaching", _matching(COURSE / "teaching", FOR_THE_TEACHER), teacher)
        _copy(COURSE, _matching(COURSE, FOR_STUDENTS) + for_learners(), students)
        command, _ = name_source(address, students / "notebooks", teacher)
        release([teacher / "assignments"], students / "notebooks" / "assignments")
        shutil.copyfile(COURSE / "teaching" / "for_students.md", students / "README.md")
        for page in ("teaching.md", "contributing.md"):
            (students / "docs" / page).unlink()
        shutil.make_archive(str(students), "zip", name, students.name)
        shutil.copytree(name, folder, dirs_exist_ok=True)
    return command


def _matching(root: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in root.glob(pattern) if path.is_file()]


def _copy(root: Path, files: list[Path], target: Path) -> None:
    for path in files:
        (copy := target / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
