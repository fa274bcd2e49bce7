"""Runs lessons and saves them with their outputs, in the form that is committed.

python tools/save_lessons.py [NOTEBOOK ...]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from rlcourse.cli.lab import for_learners
from rlcourse.plots.output import stand_in

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def committed(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """A cell's outputs with no widget, and each picture only once, as a PNG."""
    kept = []
    for output in outputs:
        data = output.get("data", {})
        # A widget is of no use without its kernel. Its hint and its still picture stay.
        data.pop("application/vnd.jupyter.widget-view+json", None)
        if "image/png" in data:
            data.pop("text/html", None)  # a second copy of the picture
            # JupyterLab gives a PNG no alt text, so an output of its own carries that.
            if alt := output.metadata.get("image/png", {}).get("alt"):
                kept.append(nbformat.v4.new_output("display_data", {"text/html": stand_in(alt)}))
        kept.append(output)
    return kept


def save(path: Path) -> None:
    notebook, started = nbformat.read(path, as_version=4), time.perf_counter()
    with TemporaryDirectory() as folder:  # so that its runs are numbered as a new learner's are
        NotebookClient(
            notebook,
            kernel_name="python3",
            record_timing=False,
            coalesce_streams=True,
            resources={"metadata": {"path": folder}},
        ).execute()
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = committed(cell.outputs)
    nbformat.write(notebook, path)
    print(f"{path.name}: {time.perf_counter() - started:.0f} s, {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    for lesson in map(Path, sys.argv[1:]) if sys.argv[1:] else for_learners(NOTEBOOKS):
        save(lesson)
