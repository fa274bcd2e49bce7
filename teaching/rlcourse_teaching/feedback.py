"""Renders a student's feedback as a web page, a notebook or a zip, each with the same text."""

import re
from pathlib import PurePath

import jinja2
from nbformat import v4

from rlcourse_teaching import cells
from rlcourse_teaching.entries import Entry, format_mark
from rlcourse_teaching.marks_folder import MarksFolder
from rlcourse_teaching.zips import zip_bytes

PASTED = re.compile(r"!\[[^\]\n]*\]\(attachment:\w+\)")
# What students and markers wrote goes into <code> or <pre>, where Jupyter typesets no formulas.
BODY = jinja2.Template(
    """\
<div><h1>{{ folder.name }}: {{ entry.name }}</h1>
{% if result.problem %}
<p>Not graded: <code>{{ result.problem }}</code>. Please speak to your teacher.</p>
{% else %}
<p><b>{{ format_mark(entry.total) }} of {{ format_mark(folder.master.out_of) }}</b>
{{- "" if entry.is_final else ", with the written answer still to be marked" }}.
File: <code>{{ result.file }}</code></p>
{% if entry.holds %}
<p><b>This mark is not final:</b> your teacher has still to check it.</p>
{% endif %}
{% if entry.late %}
<p>Handed in {{ entry.late }}: {{
  format_mark(entry.penalty) ~ " of the marks" if entry.penalty else "nothing" }} taken off.</p>
{% endif %}
{% for note in result.troubles + result.notes %}
<p>Note: <code>{{ note }}</code>.</p>
{% endfor %}
<table><tr><th>Question<th>Marks<th>Result
{% for name, cell in folder.master.questions.items() %}
<tr><td>{{ name }}
<td>{{ format_mark(entry.marks[name]) }}&nbsp;/&nbsp;{{ format_mark(cells.points_of(cell)) }}
<td><code>{{ result.failures.get(name, "Passed." if cells.is_test(cell) else "") }}</code>
{% endfor %}
</table><h2>Your answers</h2>
{% for name, source in result.answers.items() %}
<h3>{{ name }}</h3><pre>{{ pasted.sub("[your picture]", source) }}</pre>
{% if folder.comment(result, name) %}
<p><b>Your marker says:</b> <code>{{ folder.comment(result, name) }}</code></p>
{% endif %}
{% endfor %}
{% endif %}
</div>""",
    autoescape=True,
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
)
HEAD = """\
<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Feedback</title>
<style>
body { font: 16px/1.5 sans-serif; max-width: 52em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse }
td, th { text-align: left; vertical-align: top; padding: .3em .6em; border-top: 1px solid #ccc }
pre { background: #f4f4f4; padding: .8em; white-space: pre-wrap }
code { font: inherit; white-space: pre-wrap }
</style>
"""


def _body(folder: MarksFolder, entry: Entry) -> str:
    helpers = {"cells": cells, "format_mark": format_mark, "pasted": PASTED}
    return BODY.render(folder=folder, entry=entry, result=entry.result, **helpers)


def page(folder: MarksFolder, entry: Entry) -> str:
    return f"{HEAD}{_body(folder, entry)}\n</html>\n"


def as_file(folder: MarksFolder, entry: Entry, name: str) -> bytes:
    """Render the feedback as the type of file that `name` has."""
    if (suffix := PurePath(name).suffix) == ".ipynb":
        # Markdown does not change HTML that is on one line. Jupyter would act on $ \ ` ~ and @.
        line = re.sub(r"[\n\r$\\`~@]", lambda sign: f"&#{ord(sign[0])};", _body(folder, entry))
        return v4.writes(cells.as_notebook([v4.new_markdown_cell(line)])).encode(errors="replace")
    html = page(folder, entry).encode(errors="replace")
    return zip_bytes({"feedback.html": html}) if suffix == ".zip" else html
