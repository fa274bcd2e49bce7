"""The commands `rlcourse source`, `class new`, `release`, `check` and `grade`.

Each command imports what it needs when it runs, so that the other commands start quickly.
"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rlcourse.errors import UsageError, require_extra

Seconds = Annotated[float, Option(min=0.1, help="The longest that one cell may run.")]
Memory = Annotated[float, Option(min=0.1, metavar="GB", help="The most that a notebook may use.")]


def add_teaching_commands(app: typer.Typer) -> None:
    """Register this module's commands with the `rlcourse` command."""
    for command in (source, release, check, grade):
        app.command()(command)
    classes = typer.Typer(help="Set up a class.", no_args_is_help=True, rich_markup_mode=None)
    classes.command("new")(new_class)
    app.add_typer(classes, name="class")


def source(
    address: Annotated[str, Argument(metavar="URL", help="Of your repository, or of a wheel.")],
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="In place of notebooks/ and teaching/.")
    ] = None,
) -> None:
    """Put the command that installs the course into the first cell of each notebook."""
    from rlcourse_teaching.first_cell import name_source

    folders = [folder.expanduser()] if folder else [Path("notebooks"), Path("teaching")]
    command, notebooks = name_source(address, *folders)
    print(f"The first cell of {len(notebooks)} notebooks now offers: {command}")


def new_class(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder, outside the clone.")],
    source: Annotated[
        str | None, Option(metavar="URL", help="Where you will publish the students' edition.")
    ] = None,
) -> None:
    """Make an edition of the course with no solutions, and a private folder with the masters."""
    from rlcourse_teaching import edition

    command = edition.new_class(folder := folder.expanduser(), source)
    print(f"Give students {folder / 'students.zip'}, or publish {folder / 'students'}.")
    print(f"They run `python start.py` in it. On a hosted notebook, they are offered: {command}")
    print(f"Keep {folder / 'teacher'} private. Grade with the masters in its folder assignments.")


def release(
    masters: Annotated[list[Path], Argument(metavar="MASTER...", help="Notebooks, or folders.")],
    out: Annotated[Path, Option(help="A folder, or a name that ends in .zip.")],
    gradescope: Annotated[
        bool, Option("--gradescope", help="Write an autograder for one master, not for students.")
    ] = False,
    seconds: Seconds = 30,
    memory: Memory = 2,
) -> None:
    """Write assignments for students, without solutions, hidden tests or outputs."""
    from rlcourse_teaching.release import release

    if not gradescope:
        print(f"Wrote {', '.join(release(masters, out))} to {out}")
        return
    from rlcourse_teaching.kernel import Limits
    from rlcourse_teaching.sites.gradescope import bundle

    if len(masters) > 1 or masters[0].is_dir():
        raise UsageError("An autograder is for one assignment. Give one master.")
    bundle(masters[0], out, Limits(seconds, memory))


def check(notebook: Path, seconds: Seconds = 30, memory: Memory = 2) -> None:
    """Run your saved assignment in a fresh kernel, as the grader will, but for hidden tests."""
    from rlcourse_teaching import kernel, marking

    if not marking.check(notebook, kernel.Limits(seconds, memory)):
        raise typer.Exit(1)


def grade(
    master: Path,
    submissions: Annotated[Path, Argument(help="A folder, or a site's zip.")],
    out: Annotated[Path, Option(help="The folder for this assignment's marks.")],
    roster: Annotated[
        Path | None, Option(help="A CSV file with ids and names, or Canvas's or Moodle's export.")
    ] = None,
    student: Annotated[
        list[str] | None, Option(metavar="ID", help="Grade only this one, again; repeatable.")
    ] = None,
    seconds: Annotated[
        float | None, Option(min=0.1, help="The longest that one cell may run; at first 30.")
    ] = None,
    memory: Annotated[
        float | None,
        Option(min=0.1, metavar="GB", help="The most that a notebook may use; at first 2."),
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="Notebooks to run at once.")] = None,
    groups: Annotated[
        Path | None, Option(help="A CSV file of students and groups, if the roster has no groups.")
    ] = None,
    column: Annotated[str | None, Option(help="The assignment's title in Canvas.")] = None,
    late_penalty: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Of the assignment's marks, for each day begun."),
    ] = None,
    extensions: Annotated[
        Path | None, Option(help="A CSV file with the columns student, and days or late.")
    ] = None,
    heading: Annotated[
        list[str] | None,
        Option(metavar="TITLE=MEANING", help="What a column holds, as in 'No.=id'; repeatable."),
    ] = None,
    forget: Annotated[
        list[str] | None,
        Option(metavar="OPTION", help="Drop a remembered option, such as groups; repeatable."),
    ] = None,
    disposable: Annotated[
        bool, Option("--disposable", help="This machine is thrown away, so it needs no sandbox.")
    ] = False,
) -> None:
    """Grade what is new or changed, each in a sandbox, and write grades.csv and feedback.

    The folder for the marks remembers the options about tables, lateness and limits.
    """
    require_extra("nbgrader", "classroom")
    from rlcourse.cli.options import resumable
    from rlcourse_teaching import batch, reports

    with resumable():
        rows = batch.grade(
            master,
            submissions,
            out,
            students=student or (),
            workers=workers,
            forget=forget or (),
            disposable=disposable,
            roster=roster,
            groups=groups,
            extensions=extensions,
            heading=heading or None,
            column=column,
            late_penalty=late_penalty,
            seconds=seconds,
            memory=memory,
        )
    reports.print_summary(rows, out)
