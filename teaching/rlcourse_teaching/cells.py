"""Reads notebooks, and the role that nbgrader's metadata gives each cell.

This module does not import nbgrader, because students run `rlcourse check` without it.
"""

import json
import re
from pathlib import Path

from nbformat import NotebookNode, from_dict, v4

from rlcourse.errors import UsageError

HIDDEN = re.compile(r"^[^\n]*BEGIN HIDDEN TESTS.*?END HIDDEN TESTS[^\n]*$", re.M | re.S)
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def parse(data: bytes) -> list[NotebookNode]:
    """Return the cells of a notebook file, tolerating small faults, or raise ValueError."""
    if not data.strip():
        raise ValueError("it is empty")
    try:
        stored = json.loads(data)  # which also takes a BOM
    except (ValueError, RecursionError):
        cut_off = data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
        raise ValueError(f"it is {'cut off or damaged' if cut_off else 'not a notebook'}") from None
    try:
        return [_cell(cell) for cell in stored["cells"]]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it is JSON, but not a notebook") from None


def _cell(stored: dict) -> NotebookNode:
    cell = (v4.new_code_cell if stored["cell_type"] == "code" else v4.new_markdown_cell)()
    source = "".join(stored.get("source", "")).replace("\r\n", "\n")
    cell.source = source.encode(errors="replace").decode()
    cell.id = str(stored.get("id", cell.id))
    cell.metadata = from_dict(dict(stored.get("metadata", {})))
    if not isinstance(cell.metadata.get("nbgrader", {}), dict):
        del cell.metadata["nbgrader"]
    if cell.cell_type == "code":
        cell.outputs = [from_dict(dict(output)) for output in stored.get("outputs", [])]
    elif "attachments" in stored:
        cell.attachments = from_dict(stored["attachments"])
    return cell


def read(path: Path) -> list[NotebookNode]:
    try:
        return parse(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Give a notebook's path.") from None
    except ValueError as error:
        raise UsageError(f"Cannot read {path}: {error}. Save it again from JupyterLab.") from None


def as_notebook(cells: list[NotebookNode]) -> NotebookNode:
    notebook = v4.new_notebook(metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}})
    notebook.cells = cells
    return notebook


def name_of(cell: NotebookNode) -> str:
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", ""))


def points_of(cell: NotebookNode) -> float:
    return float(cell.metadata.nbgrader.points)


def is_question(cell: NotebookNode) -> bool:
    """Tell whether the cell carries marks, as a test or a written answer does."""
    return bool(cell.metadata.get("nbgrader", {}).get("grade"))


def is_answer(cell: NotebookNode) -> bool:
    return bool(cell.metadata.get("nbgrader", {}).get("solution"))


def is_test(cell: NotebookNode) -> bool:
    return is_question(cell) and not is_answer(cell)


def is_experiment(cell: NotebookNode) -> bool:
    """Tell whether the cell is too slow to grade. The marker sees its saved outputs instead."""
    return "experiment" in cell.metadata.get("tags", [])


def forbidden_modules(notebook: list[NotebookNode]) -> list[str]:
    """List the modules that answers may not call, from tags such as `forbid:rlcourse.rules`."""
    tags = (str(tag) for cell in notebook for tag in cell.metadata.get("tags", []))
    return [tag.removeprefix("forbid:") for tag in tags if tag.startswith("forbid:")]


def split_test(source: str) -> tuple[str, str]:
    """Split a test into its visible code and its hidden code."""
    return HIDDEN.sub("", source).strip(), "\n".join(HIDDEN.findall(source))
