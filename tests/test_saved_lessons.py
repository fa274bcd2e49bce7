"""Lessons as they are committed: readable without a kernel. nbval runs them."""

import json
import re
import sys
from pathlib import Path

import pytest

LESSONS = sorted((Path(__file__).parents[1] / "notebooks").glob("[0-9][0-9]_*.ipynb"))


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
            if cell["source"][-1].startswith("plots."):
                assert "image/png" in cell["outputs"][-1]["data"]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_the_first_cell_tells_a_kernel_without_the_course_what_to_run(path, monkeypatch):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    first = next(cell for cell in cells if cell["cell_type"] == "code")
    monkeypatch.setitem(sys.modules, "rlcourse", None)
    with pytest.raises(SystemExit, match=r"python start\.py.*hosted.*%pip install"):
        exec("".join(first["source"]), {})
