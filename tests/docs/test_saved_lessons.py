"""Lessons as they are committed: readable without a kernel. nbval runs them."""

import ast
import json
import re
import symtable

import pytest

from rlcourse.cli.lab import for_learners

LESSONS = for_learners()


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_saved_lesson_reads_without_a_kernel(path):
    text = path.read_text(encoding="utf-8")
    assert "vnd.jupyter.widget" not in text, "save it with tools/save_lessons.py"
    assert len(text) < 1_500_000
    assert not re.search(r"""[\s"'](/home|/root|/tmp|/Users|C:\\\\)""", text)
    for cell in json.loads(text)["cells"]:
        if cell["cell_type"] == "code":
            assert cell["execution_count"]
            assert len(cell["source"]) < 25
            assert not any("ename" in out or out.get("name") == "stderr" for out in cell["outputs"])
            for picture in (out for out in cell["outputs"] if "image/png" in out.get("data", {})):
                assert len(picture["metadata"]["image/png"]["alt"].split()) >= 10
            if cell["source"][-1].startswith("plots."):
                assert "image/png" in cell["outputs"][-1]["data"]


def code_cells(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return [ast.parse("".join(cell["source"])) for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_answers_can_use_numpy_and_torch_and_every_assertion_says_what_failed(path):
    cells = code_cells(path)
    assert {"import numpy as np", "import torch"} <= {*ast.unparse(cells[1]).splitlines()}
    assert all(
        node.msg for cell in cells for node in ast.walk(cell) if isinstance(node, ast.Assert)
    )


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_no_cell_overwrites_what_it_takes_from_an_earlier_one(path):
    """It would then fail, or mislead, when it is run a second time."""
    for cell in code_cells(path):
        read, written = set(), set()
        for statement in cell.body:
            table = symtable.symtable(ast.unparse(statement), "cell", "exec")
            stored = {s.get_name() for s in table.get_symbols() if s.is_assigned()}
            loaded = {s.get_name() for s in table.get_symbols() if s.is_referenced()}
            if isinstance(statement, ast.AugAssign):
                loaded |= stored
            elif not isinstance(statement, ast.Assign):  # a loop or a walrus reads what it sets
                loaded -= stored
            read |= loaded - written
            written |= stored
        assert not read & written


def test_no_caption_depends_on_the_colour_of_text():
    """A filled disc is black in the light theme and white in the dark one."""
    for path in LESSONS:
        for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
            assert not re.search("[●○□]", "".join(cell["source"])), path.name


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_links_lead_somewhere_and_each_lesson_has_its_aids(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    prose = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    links = re.findall(r"\]\((?!http)([^)#]+\.\w+)", prose)
    assert [link for link in links if not (path.parent / link).exists()] == []
    assert "<summary>Hint" in prose and not re.search("[─│]", prose)
    if path.parent.name != "workshops":
        assert "# Pseudocode" in prose and "# Recap" in prose and "(workshops/" in prose
