import runpy
from pathlib import Path

import rlcourse as rl
from rlcourse.api import ASSETS

ROOT = Path(__file__).parents[2]


def test_the_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "reference.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "run tools/reference.py"


def test_the_tables_of_results_are_current():
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    for table in runpy.run_path(str(ROOT / "tools" / "results.py"))["tables"]():
        assert table in page, "paste the output of tools/results.py"


def test_every_logged_column_is_explained():
    page = (ROOT / "docs" / "run-folder.md").read_text(encoding="utf-8")
    runs = [*ROOT.glob("tests/stored_runs/*"), *ASSETS.glob("agents/*")]
    tables = [t for run in map(rl.load, runs) for t in (run.episodes, run.evaluations, run.metrics)]
    assert not {column for table in tables for column in table.columns if f"`{column}`" not in page}
