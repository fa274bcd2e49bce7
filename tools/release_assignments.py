"""Rewrites notebooks/assignments from the masters, and the published solutions' fingerprints."""

import runpy
import textwrap
from pathlib import Path

from rlcourse_teaching.published import FINGERPRINTS, fingerprints
from rlcourse_teaching.release import Master

ROOT = Path(__file__).resolve().parents[1]
MASTERS = sorted(ROOT.glob("teaching/assignments/*.ipynb"))


def published_solutions() -> set[str]:
    """Fingerprint the solutions of the current and the earlier masters, and the further answers."""
    marks = set[str]()
    for master in map(Master, [*MASTERS, *ROOT.glob("tests/stored_marks/masters/*.ipynb")]):
        given = fingerprints(cell.source for cell in master.released)
        marks |= fingerprints(cell.source for cell in master.cells).keys() - given
    for path in ROOT.glob("teaching/answers/*.py"):
        for answer in runpy.run_path(str(path))["OTHER"].values():
            bodies = [answer] if isinstance(answer, str) else answer
            marks.update(fingerprints(f"def f():\n{textwrap.indent(each, ' ')}" for each in bodies))
    return marks


def generated() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    texts = {ROOT / "notebooks/assignments" / path.name: Master(path).handout for path in MASTERS}
    return texts | {FINGERPRINTS: "\n".join(sorted(published_solutions())) + "\n"}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8", newline="")
