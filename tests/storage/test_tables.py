import numpy as np
import pandas as pd
import pytest
from helpers import quick, same

import rlcourse as rl
from rlcourse.storage.table import Table

LINES = ["step,episode,seconds,return", "0,0,0.1,9.5", "20,1,0.2,", "100,4,0.3,125"]
CLEAN = "\n".join(LINES) + "\n"


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Table(tmp_path / "t.csv", ["return"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.rstrip(),
        CLEAN + "120,5,0.",
        CLEAN + ",,,\n\n",
        ",,,\n" + CLEAN,
        "\n".join([LINES[0], *reversed(LINES[1:])]),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("100", "1E+02"),
        "\n".join('"' + line.replace(",", '","') + '"' for line in LINES),
        "\n".join(f"{index or ''},{line}" for index, line in enumerate(LINES)),
    ],
)
def test_a_table_as_a_spreadsheet_saves_it_reads_the_same(tmp_path, text):
    np.testing.assert_equal(read(tmp_path, text).columns, read(tmp_path, CLEAN).columns)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "heading 'step'.*comma-separated"),
        (CLEAN.replace(",", "\t"), "heading 'step'.*comma-separated"),
        (CLEAN.encode("utf-16"), "decode.*UTF-8"),
        ("My results\n" + CLEAN, "first row.*'step'"),
        (CLEAN + ",,,67.25\n", "float: ''"),
        (CLEAN + "Mean,,,67.25\n", "'Mean'"),
        (CLEAN.replace("125", '"1,250"'), "'1,250'"),
        (CLEAN.replace("0.2,", "0.2"), "'0.2'.*4 values"),
        (CLEAN + LINES[2] + "\n", "step of its own"),
        (CLEAN.replace("return", "return,return"), "'return' once"),
        ("", "heading"),
    ],
)
def test_any_other_table_gets_the_true_cause(tmp_path, text, cause):
    with pytest.raises(rl.UsageError, match=cause):
        read(tmp_path, text)


def test_resuming_after_a_spreadsheet_loses_no_row():
    config = {"eval_every": 20, "eval_episodes": 1}
    path = quick(config=config, out="run").folder / "evaluations.csv"
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *reversed(rows)]))
    rl.load("run", device="cpu").resume(80, progress=False)
    assert same(
        rl.load("run").evaluations.columns, quick(steps=80, config=config).evaluations.columns
    )


def test_a_table_goes_into_a_dictionary_and_into_pandas():
    run = quick(steps=99)
    stored = pd.read_csv(run.folder / "episodes.csv")
    for frame in (pd.DataFrame(run.episodes), pd.DataFrame(dict(run.episodes))):
        pd.testing.assert_frame_equal(frame, stored, check_dtype=False)
    assert ("return" in run.episodes, "loss" in run.episodes) == (True, False)
    assert pd.DataFrame(run.evaluations).empty
