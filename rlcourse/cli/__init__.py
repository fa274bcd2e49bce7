"""The `rlcourse` command."""

import io
import sys

import typer

from rlcourse import doctor
from rlcourse.cli import lab, runs
from rlcourse.errors import UsageError
from rlcourse_teaching.commands import add_teaching_commands


def run_doctor() -> None:
    """Check that this machine can run the course."""
    if not doctor.doctor():
        raise typer.Exit(1)


app = typer.Typer(
    help="Open the lessons, train and evaluate agents, and set and grade assignments.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lab.lab)
app.command("doctor")(run_doctor)
app.command("presets")(runs.show_presets)
for command in (runs.train, runs.resume, runs.evaluate, runs.sweep):
    app.command()(command)
add_teaching_commands(app)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")  # redirected output on Windows cannot hold ε
    try:
        app(prog_name="rlcourse")
    except UsageError as error:
        print(f"rlcourse: {error}", file=sys.stderr)
        sys.exit(2)
