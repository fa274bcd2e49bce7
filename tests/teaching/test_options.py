"""A marks folder remembers its options."""

from pathlib import Path

import pytest
from classwork import canvas_export, grade_export, moodle_export, totals
from typer.testing import CliRunner

import rlcourse as rl
from rlcourse.cli import app
from rlcourse_teaching import attempt

pytestmark = pytest.mark.usefixtures("without_kernels")


@pytest.fixture
def late_class(work):
    """Grade two late students. Ada has 10 marks less a penalty of 3, and Bo has an extension."""
    Path("days.csv").write_text("student,days\nBo,3")
    students = [(name, id_, "", "1 day 5 hours late") for name, id_ in (("Ada", 1), ("Bo", 2))]
    files = {f"{name}_{id_}_assignsubmission_file/a.ipynb": work(10) for name, id_, *_ in students}
    grade_export(files, moodle_export(*students), late_penalty=10, extensions=Path("days.csv"))
    return files


def test_the_command_needs_no_option_twice_even_after_a_move(work, monkeypatch):
    def upload(*arguments):
        done = CliRunner().invoke(app, ["grade", *arguments], catch_exceptions=False)
        return Path(arguments[3], "upload/marks.csv").read_text().splitlines()[2:], done.output

    Path("term/in").mkdir(parents=True)
    Path("term/in/mon_LATE_1815_1_a.ipynb").write_bytes(work(15))
    Path("term/class.csv").write_text(canvas_export(("Roe, Ada", 1815), ("Li, Bo", 1816)))
    Path("term/teams.csv").write_text("Who,Crew\nAda Roe,Mon\nBo Li,Mon")
    Path("term/days.csv").write_text("student,late\n1815,2")
    options = "--roster term/class.csv --groups term/teams.csv --extensions term/days.csv"
    options += " --column Quiz --late-penalty 10 --seconds 9 --memory 3 --workers 1 --student mon"
    options += " --heading Who=name --heading Crew=group"
    first, _ = upload("a1_count.ipynb", "term/in", "--out", "term/a1", *options.split())
    assert first == ['"Roe, Ada",1815,RL,4', '"Li, Bo",1816,RL,4']

    monkeypatch.chdir(Path("term").rename("last term"))
    monkeypatch.setattr(attempt, "mark", None)  # under the same limits, nothing runs again
    second, said = upload("../a1_count.ipynb", "in", "--out", "a1", "--heading", "Notes=ignore")
    assert second == first
    assert all(part in said for part in ("Crew=group", "--column Quiz", "--late-penalty 10"))
    third, _ = upload("../a1_count.ipynb", "in", "--out", "a1", "--forget", "extensions")
    assert third == ['"Roe, Ada",1815,RL,4.5', '"Li, Bo",1816,RL,4.5']


def test_an_option_stays_until_it_is_changed_or_forgotten(late_class):
    for options, expected in [
        ({}, ["7", "10"]),
        ({"late_penalty": 20}, ["4", "10"]),
        ({"forget": ["extensions"]}, ["4", "4"]),
        ({"forget": ["late-penalty"]}, ["10", "10"]),
    ]:
        for given in (options, {}):
            assert [*totals(grade_export(late_class, **given)).values()] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forget": ["penalty"]}, "late-penalty"),
        ({"forget": ["roster"]}, "--roster"),
        ({"late_penalty": 110}, "0 to 100"),
        ({"heading": ["id=Student No."]}, "meanings"),
        ({"extensions": Path("dayz.csv")}, "dayz.csv"),
    ],
)
def test_a_wrong_option_changes_nothing(options, message, late_class):
    before = Path("out/options.json").read_text(), Path("out/grades.csv").read_text()
    with pytest.raises(rl.UsageError, match=message):
        grade_export(late_class, **options)
    assert (Path("out/options.json").read_text(), Path("out/grades.csv").read_text()) == before


def test_a_remembered_table_that_is_gone_is_asked_for(late_class):
    Path("days.csv").unlink()
    with pytest.raises(rl.UsageError, match=r"days\.csv.*--forget extensions"):
        grade_export(late_class)


def test_damaged_options_are_refused(late_class):
    Path("out/options.json").write_text("{")
    with pytest.raises(rl.UsageError, match=r"options\.json"):
        grade_export(late_class)


def test_a_folder_that_records_no_options_keeps_its_penalties(late_class):
    Path("out/options.json").unlink()
    given = {}
    for lacking, option in [
        ("--late-penalty and --roster and --extensions", {"late_penalty": 10}),
        ("with --roster and --extensions", {"roster": Path("roster.csv")}),
        ("with --extensions", {"extensions": Path("days.csv")}),
    ]:
        with pytest.raises(rl.UsageError, match=lacking):
            grade_export(late_class, **given)
        given |= option
    for options in (given, {}):
        assert totals(grade_export(late_class, **options)) == {"Ada": "7", "Bo": "10"}
