"""The `rlcourse` command."""

import io
import sys

import typer

from rlcourse.cli import course, runs
from rlcourse.errors import UsageError

app = typer.Typer(
    help="Open the lessons, train and evaluate agents, and set and grade assignments.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(course.lab)
app.command("doctor")(course.run_doctor)
app.command("presets")(runs.show_presets)
for command in (runs.train, runs.resume, runs.evaluate, runs.sweep):
    app.command()(command)
for classroom_command in (course.source, course.release, course.check, course.grade):
    app.command()(classroom_command)
classes = typer.Typer(help="Set up a class.", no_args_is_help=True, rich_markup_mode=None)
classes.command("new")(course.new_class)
app.add_typer(classes, name="class")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")  # redirected output on Windows cannot hold ε
    try:
        app(prog_name="rlcourse")
    except UsageError as error:
        print(f"rlcourse: {error}", file=sys.stderr)
        sys.exit(2)
