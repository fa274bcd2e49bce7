"""The notebook that is graded: the master's tests around the student's own cells."""

import copy
import re
from collections import defaultdict
from typing import NamedTuple

from nbformat import NotebookNode, v4

from rlcourse.grading import cells
from rlcourse.grading.release import Master

LONGEST_OUTPUT = 10_000  # characters of saved text that the marker is shown


class Merged(NamedTuple):
    cells: list[NotebookNode]
    notes: list[str]
    answered: bool


def _places(master: Master, theirs: list[NotebookNode]) -> list[int | None]:
    """For each of the student's cells, which released cell it is. Editors lose ids or metadata."""
    released = list(enumerate(master.released))
    by_name = {cells.name_of(cell): place for place, cell in released if cells.name_of(cell)}
    by_id = {cell.id: place for place, cell in released}
    by_source = {cell.source.strip(): place for place, cell in released}
    return [
        by_name.get(cells.name_of(cell), by_id.get(cell.id, by_source.get(cell.source.strip())))
        for cell in theirs
    ]


def _shown(output: NotebookNode) -> NotebookNode:
    """Saved output as text or a PNG, since HTML would run in the marker's browser."""
    data = output["data"] if isinstance(output.get("data"), dict) else {}
    picture = "".join(map(str, data.get("image/png", "")))
    if re.fullmatch(r"[\w+/=\s]+", picture):
        return v4.new_output("display_data", {"image/png": picture})
    text = "".join(
        map(str, output.get("text") or data.get("text/plain") or output.get("ename", ""))
    )
    return v4.new_output("stream", text=text[:LONGEST_OUTPUT].encode(errors="replace").decode())


def _own(cell: NotebookNode, like: NotebookNode | None = None) -> NotebookNode:
    """A student's cell with none of its metadata, in the role of the master's cell `like`."""
    if (like or cell).cell_type == "code":
        own = v4.new_code_cell(cell.source, outputs=[*map(_shown, cell.get("outputs", [])[:50])])
    else:
        own = v4.new_markdown_cell(re.sub(r"<(?=[a-zA-Z/!?])", "< ", cell.source))
    own.metadata = copy.deepcopy(like.metadata) if like else {}
    return own


def merge(master: Master, theirs: list[NotebookNode]) -> Merged:
    """Raises ValueError if `theirs` is not this assignment."""
    places = _places(master, theirs)
    if len(set(places) - {None}) < len(master.cells) / 4:
        raise ValueError(f"it is not the assignment {master.name}")
    copies: dict[int, list[NotebookNode]] = defaultdict(list)
    added, last = defaultdict(list), -1
    for cell, place in zip(theirs, places, strict=True):
        pasted_later = place is not None and place < last and bool(copies[place])
        if pasted_later and cell.cell_type == "code":  # it runs where it stands, if at all
            original, released = master.cells[place or 0], master.released[place or 0]
            if not cells.is_test(original) and cell.source.strip() != released.source.strip():
                added[last].append(_own(cell))
        elif place is not None:
            copies[last := place].append(cell)
        elif cell.source.strip():
            added[last].append(_own(cell))

    merged, notes, answered = added[-1], [], any(added.values())
    for place, (original, released) in enumerate(zip(master.cells, master.released, strict=True)):
        name, found = cells.name_of(original), copies[place]
        changed = [cell for cell in found if cell.source.strip() != released.source.strip()]
        if cells.is_answer(original):
            answered |= bool(changed)
            answer = copy.deepcopy((changed or found or [v4.new_code_cell()])[-1])
            if original.cell_type == "markdown":
                answer.source = "\n\n".join(cell.source for cell in changed) or answer.source
            else:  # all copies run, as they did for the student
                merged += map(_own, changed[:-1])
            merged.append(_own(answer, released))
            notes += [f"{name} is there {len(found)} times"] if found[1:] else []
        elif cells.is_experiment(original):
            merged += [
                _own(cell, v4.new_code_cell(metadata={"tags": ["experiment"]})) for cell in found
            ]
        else:
            if changed and original.cell_type == "code" and not cells.is_test(original):
                merged += map(_own, changed)  # such as an import that their answers need
                notes.append(f"{name or 'a given cell'} was edited, and the original ran after it")
            merged.append(copy.deepcopy(original if cells.is_test(original) else released))
            if cells.is_test(original) and (changed or not found):
                notes.append(
                    f"the test {name} was {'edited' if found else 'deleted'}, and restored"
                )
        merged += added[place]
    return Merged(merged, notes, answered)
