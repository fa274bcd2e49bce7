"""Builds the notebook that is graded, by putting the master's tests around the student's cells."""

import copy
import hashlib
import re
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import quote

from nbformat import NotebookNode, v4

from rlcourse_teaching import cells
from rlcourse_teaching.release import Master

LONGEST_OUTPUT = 10_000  # characters of saved text that the marker is shown
PICTURE = re.compile(r"!\[[^\]\n]*\]\((?!data:)([^)\n]*)\)")
BASE64 = re.compile(r"[\w+/=\s]+")
ByPlace = dict[int, list[NotebookNode]]  # the student's cells, by the index of a master's cell


class Merged(NamedTuple):
    cells: list[NotebookNode]
    notes: list[str]
    answered: bool
    troubles: list[str]


def _places(master: Master, theirs: list[NotebookNode]) -> list[int | None]:
    """Find the index in the master of each of the student's cells, or None for a new cell.

    Some editors lose ids or metadata, so this tries the cell's name, its id and then its text.
    """
    released = list(enumerate(master.released))
    by_name = {cells.name_of(cell): place for place, cell in released if cells.name_of(cell)}
    by_id = {cell.id: place for place, cell in released}
    by_source = {cell.source.strip(): place for place, cell in released}
    return [
        by_name.get(cells.name_of(cell), by_id.get(cell.id, by_source.get(cell.source.strip())))
        for cell in theirs
    ]


def _safe_output(output: NotebookNode) -> NotebookNode:
    """Reduce a saved output to text or a PNG, since HTML would run in the marker's browser."""
    data = output["data"] if isinstance(output.get("data"), dict) else {}
    picture = "".join(map(str, data.get("image/png", "")))
    if BASE64.fullmatch(picture):
        return v4.new_output("display_data", {"image/png": picture})
    text = "".join(
        map(str, output.get("text") or data.get("text/plain") or output.get("ename", ""))
    )
    return v4.new_output("stream", text=text[:LONGEST_OUTPUT].encode(errors="replace").decode())


def _pictures(cell: NotebookNode) -> dict[str, dict[str, str]]:
    """Return the pictures that were pasted into a cell, except SVG, which can hold a script."""
    attachments = cell.get("attachments")
    return {
        name: {kind: data}
        for name, bundle in (attachments.items() if isinstance(attachments, dict) else ())
        for kind in ("image/png", "image/jpeg", "image/gif", "image/webp")
        if isinstance(bundle, dict)
        and BASE64.fullmatch(data := "".join(map(str, bundle.get(kind, ""))))
    }


def _joined(parts: list[NotebookNode]) -> NotebookNode:
    """Join text cells into one, and rename their pictures, since each may be called image.png."""
    texts, pictures = [], {}
    for part in parts:
        texts.append(part.source)
        for name, picture in _pictures(part).items():
            pictures[new := hashlib.sha256(repr(picture).encode()).hexdigest()[:16]] = picture
            for spelling in (name, quote(name)):
                texts[-1] = texts[-1].replace(f"(attachment:{spelling}", f"(attachment:{new}")
    text = re.sub(r"<(?=[a-zA-Z/!?])", "< ", "\n\n".join(texts))
    return v4.new_markdown_cell(text, **({"attachments": pictures} if pictures else {}))


def _lacks_a_picture(cell: NotebookNode) -> bool:
    kept = tuple(f"attachment:{name}" for name in cell.get("attachments", ()))
    links = PICTURE.findall(cell.source)
    return "< img" in cell.source or not all(link.startswith(kept) for link in links)


def _clean_copy(cell: NotebookNode, like: NotebookNode | None = None) -> NotebookNode:
    """Copy a student's cell without its metadata, and give it the role of the cell `like`."""
    if (like or cell).cell_type == "code":
        outputs = [_safe_output(output) for output in cell.get("outputs", [])[:50]]
        own = v4.new_code_cell(cell.source, outputs=outputs)
    else:
        own = _joined([cell])
    own.metadata = copy.deepcopy(like.metadata) if like else {}
    return own


def _other_version(master: Master, theirs: list[NotebookNode]) -> list[str]:
    known = {*map(cells.name_of, master.cells), ""}
    unknown = sorted({cells.name_of(cell) for cell in filter(cells.is_question, theirs)} - known)
    return [f"from another version of the master, with {each[:40]}" for each in unknown[:1]]


def _find_written_answers(master: Master, copies: ByPlace, added: ByPlace) -> list[str]:
    """Fill each blank written answer with any new text beside it, and return remarks on that."""

    def changed(place: int) -> list[NotebookNode]:
        released = master.released[place].source.strip()
        return [cell for cell in copies[place] if cell.source.strip() not in ("", released)]

    troubles = []
    prose = [place for place, cell in enumerate(master.cells) if cell.cell_type == "markdown"]
    written = [place for place in prose if cells.is_question(master.cells[place])]
    for place in (each for each in written if not changed(each)):
        name, before = cells.name_of(master.cells[place]), place - 1
        # After another written answer, new text could be the rest of that one.
        sides = [place] if before in written else [before, place]
        beside = [each for side in sides for each in added[side] if each.cell_type == "markdown"]
        if beside:
            copies[place] = beside
            for side in sides:
                added[side] = [each for each in added[side] if each.cell_type != "markdown"]
            troubles.append(f"{name} was blank, so the new text beside it was taken")
            continue
        if before in prose and before not in written:
            added[before] += map(_clean_copy, changed(before))  # typed into the question
        elsewhere = any(each.cell_type == "markdown" for new in added.values() for each in new)
        if elsewhere or added[place]:
            troubles.append(f"{name} is blank, but the answer may be in another cell")
    return troubles


def _sort_cells(master: Master, theirs: list[NotebookNode]) -> tuple[ByPlace, ByPlace]:
    """Return the student's copies of each of the master's cells, and the cells added after each."""
    places = _places(master, theirs)
    if len(set(places) - {None}) < len(master.cells) / 4:
        raise ValueError(f"it is not the assignment {master.name}")
    copies: ByPlace = defaultdict(list)
    added: ByPlace = defaultdict(list)
    last = -1
    for cell, place in zip(theirs, places, strict=True):
        pasted_later = place is not None and place < last and bool(copies[place])
        if pasted_later and cell.cell_type == "code":  # it runs where it stands, if at all
            original, released = master.cells[place or 0], master.released[place or 0]
            if not cells.is_test(original) and cell.source.strip() != released.source.strip():
                added[last].append(_clean_copy(cell))
        elif place is not None:
            copies[last := place].append(cell)
        elif cell.source.strip():
            added[last].append(_clean_copy(cell))
    return copies, added


def merge(master: Master, theirs: list[NotebookNode]) -> Merged:
    """Combine the student's cells with the master's, or raise ValueError for another assignment."""
    copies, added = _sort_cells(master, theirs)
    answered, troubles = any(added.values()), _other_version(master, theirs)
    troubles += _find_written_answers(master, copies, added)
    merged, notes = added[-1], []
    for place, (original, released) in enumerate(zip(master.cells, master.released, strict=True)):
        name, found = cells.name_of(original), copies[place]
        changed = [cell for cell in found if cell.source.strip() != released.source.strip()]
        if cells.is_answer(original):
            answered |= bool(changed)
            answer = copy.deepcopy((changed or found or [v4.new_code_cell()])[-1])
            if original.cell_type == "markdown":
                answer = _joined(changed or [answer])
                if _lacks_a_picture(answer):
                    troubles.append(f"{name} shows a picture that was not pasted in, so is missing")
            else:  # all copies run, as they did for the student
                merged += map(_clean_copy, changed[:-1])
            merged.append(_clean_copy(answer, released))
            if cells.is_question(original) and not (changed and answer.source.strip()):
                notes.append(f"{name} is blank")
            if len(found) > 1:
                notes.append(f"{name} is there {len(found)} times")
        elif cells.is_experiment(original):
            merged += [
                _clean_copy(cell, v4.new_code_cell(metadata={"tags": ["experiment"]}))
                for cell in found
            ]
        else:
            if changed and original.cell_type == "code" and not cells.is_test(original):
                merged += map(_clean_copy, changed)  # such as an import that their answers need
                notes.append(f"{name or 'a given cell'} was edited, and the original ran after it")
            merged.append(copy.deepcopy(original if cells.is_test(original) else released))
            if cells.is_test(original) and (changed or not found):
                notes.append(
                    f"the test {name} was {'edited' if found else 'deleted'}, and restored"
                )
        merged += added[place]
    has_output = any(cell.get("outputs") for cell in merged if cells.is_experiment(cell))
    if any(map(cells.is_experiment, master.cells)) and not has_output:
        notes.append("the experiment was never run, or its output was not saved")
    return Merged(merged, notes, answered, troubles)
