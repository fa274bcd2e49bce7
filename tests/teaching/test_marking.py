"""What earns marks, and what the marker is told."""

import re
from pathlib import Path

import pytest
from classwork import MASTERS, as_bytes, edited, graded, named, solved, tiny_master
from nbformat.v4 import new_code_cell, new_markdown_cell

import rlcourse as rl
from rlcourse_teaching import cells
from rlcourse_teaching.release import Master, release

pytestmark = pytest.mark.usefixtures("without_kernels")
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="  # noqa: E501
CHAMELEON = """
class Anything({base}):
    __eq__ = __lt__ = __gt__ = lambda self, other: {when}
    __hash__ = None
    __getitem__ = __call__ = __sub__ = __abs__ = tolist = lambda self, *_: self
return Anything()"""
WILDCARDS = {
    "any": "from unittest.mock import ANY\nreturn ANY",
    "mock": "from unittest.mock import MagicMock\nreturn MagicMock()",
    "object": CHAMELEON.format(base="", when="True"),
    "number": CHAMELEON.format(base="int", when="isinstance(other, (int, float, list, tuple))"),
    "nested": "from unittest.mock import ANY\nreturn ANY, ANY",
}


def lost(master, row):
    return {name for name, cell in master.questions.items() if row[name] == "0"}


@pytest.mark.parametrize("name", ["a3_episodic", "a4_td3"])
def test_an_object_that_equals_everything_earns_nothing(name):
    master = Master(MASTERS / f"{name}.ipynb")
    functions = [c for c in master.cells if cells.is_answer(c) and c.source.startswith("def ")]
    notebooks = {
        kind: solved(master, **{cells.name_of(cell): [body] * 2 for cell in functions})
        for kind, body in (WILDCARDS | {"blank": "raise NotImplementedError"}).items()
    }
    rows = graded(master, **notebooks)
    assert len(unanswered := lost(master, rows.pop("blank"))) >= 5
    assert {kind: lost(master, row) for kind, row in rows.items()} == dict.fromkeys(
        rows, unanswered
    )
    assert any("passes any comparison" in row["status"] for row in rows.values())


def test_honest_objects_of_any_type_compare_as_usual(master):
    own = "class Twice:\n    __eq__ = lambda self, other: 2 * x == other\nreturn Twice()"
    bodies = own, "return __import__('fractions').Fraction(2 * x)", "return np.float32(2 * x)"
    notebooks = {
        f"s{n}": solved(master, double=f"import numpy as np\n{b}") for n, b in enumerate(bodies)
    }
    assert [row["q1"] for row in graded(master, **notebooks).values()] == ["2"] * 3


def test_a_forbidden_call_costs_the_tests_that_make_it_and_gets_a_note():
    master = Master(MASTERS / "a5_temporl_dqn.ipynb")
    values = "batch.reward, batch.terminated, batch.discount, next_q_target, next_q_online"
    ways = {
        "plain": f"return rl.rules.double_target({values})",
        "renamed": f"from rlcourse.rules.values import double_target as f\nreturn f({values})",
        "caught": f"try:\n    return rl.rules.double_target({values})\nexcept:\n    return 0",
    }
    notebooks = {way: solved(master, skip_target=body) for way, body in ways.items()}
    checks_itself = solved(master)
    named(checks_itself, "skip_target").source += "\nrl.rules.interquartile_mean(np.ones(4))"
    rows = graded(master, honest=checks_itself, **notebooks)
    assert not lost(master, rows.pop("honest"))
    for row in rows.values():
        assert lost(master, row) == {"q4a_target", "q4b_double"}
        assert re.search("double_target.*forbids", row["status"])


@pytest.mark.parametrize(
    ("name", "cell", "old", "news", "costs"),
    [
        (
            *("a3_episodic", "surprise", "    return int(tied["),
            [
                "    return int((tied[",
                "  return int(tied[",
                '    return "int(tied[',
                "    break  #",
            ],
            {"q3b_least_surprising"},
        ),
        (
            *("a3_episodic", "surprise", "\n\n\ndef least"),
            ["\nprint(undefined)\ndef least", "\n\nsurprises(1, 2\n\ndef least"],
            set(),
        ),
        ("a1_replay", "tree", "while node > 1:", ["while node > 1"], {"q1a_set"}),
    ],
)
def test_an_error_in_one_part_of_a_cell_costs_that_part_alone(name, cell, old, news, costs):
    master = Master(MASTERS / f"{name}.ipynb")
    notebooks = {f"s{n}": edited(solved(master), cell, old, new) for n, new in enumerate(news)}
    for row in graded(master, **notebooks).values():
        assert lost(master, row) == costs
        assert f"{cell} raised" in row["notes"]


def test_installing_is_skipped_however_it_is_written(master):
    commands = "%pip install --no-index \\\n    numpy", "!python -m pip install \\\n  a \\\n  b"
    commands += "!!pip install a", "%run -m pip install a"
    notebooks = {f"s{number}": solved(master) for number in range(len(commands) + 1)}
    for notebook, command in zip(
        notebooks.values(), [*commands, "if 1:\n    !uv add a"], strict=True
    ):
        named(
            notebook, "double"
        ).source = f"{command}\ndef double(x):\n    uv = 9\n    return (2 * x\n% uv**9)"
    for row in graded(master, **notebooks).values():
        assert (row["q1"], row["status"]) == ("2", "to mark")
        assert "raised" not in row["notes"]


def test_the_status_says_when_a_notebook_needs_a_file_beside_it(master):
    at_the_top = [
        new_code_cell("from my_helpers import twice"),
        *solved(master, double="return twice(x)"),
    ]
    inside = solved(master, double="import my_helpers\nreturn my_helpers.twice(x)")
    for row in graded(master, top=at_the_top, inside=inside).values():
        assert "my_helpers" in row["status"]


def test_pasted_pictures_reach_the_marker_and_others_are_reported(master):
    def pasted(data, kind="image/png"):
        text, attachments = "![a](attachment:my%20image.png)", {"my image.png": {kind: data}}
        return new_markdown_cell(text, attachments=attachments)

    blank = edited(solved(master), "q2", "The model answer.", "")
    rows = graded(
        master,
        two=[*blank, pasted(PNG), pasted(PNG[::-1])],
        linked=edited(solved(master), "q2", "The model answer.", "![plot](plot.png)"),
        script=[*blank, pasted("<svg onload='alert(1)'/>", "image/svg+xml")],
    )
    answer = named(cells.read(Path("out/autograded/two/tiny/tiny.ipynb")), "q2")
    shown = [answer.attachments[name] for name in re.findall(r"attachment:(\w+)", answer.source)]
    assert shown == [{"image/png": PNG}, {"image/png": PNG[::-1]}]
    assert {name for name, row in rows.items() if "picture" in row["status"]} == {
        "linked",
        "script",
    }
    assert "<pre>[your picture]" in Path("out/feedback/two.html").read_text()
    assert "alert" not in Path("out/autograded/script/tiny/tiny.ipynb").read_text()


def test_a_picture_in_a_mark_scheme_is_refused_with_the_cause(tmp_path):
    scheme = "=== BEGIN MARK SCHEME ===\n![key](attachment:key.png)\n=== END MARK SCHEME ==="
    cell = new_markdown_cell(scheme, attachments={"key.png": {"image/png": PNG}})
    (path := tiny_master(tmp_path)).write_bytes(as_bytes([cell, *cells.read(path)]))
    with pytest.raises(rl.UsageError, match="attachment"):
        release([path], tmp_path / "out")


def test_the_teacher_alone_is_told_of_a_published_solution_with_new_names():
    master = Master(MASTERS / "a1_replay.ipynb")
    renamed = solved(master)
    tree = named(renamed, "tree")
    tree.source = re.sub(r"\bnode\b", "i", tree.source).replace("point", "x")
    tree.source = "%pip install numpy\n" + tree.source.replace(
        "i = 1\n", '"""Mine."""\n        i = (1)  # root\n'
    )
    own = edited(solved(master), "tree", "node *= 2", "node = 2 * node")
    named(own, "q7_written").source = "The prioritised agent usually scores higher on all five."
    rows = graded(master, renamed=renamed, own=own, blank=master.released)
    assert re.search("published.*set, find, add.*published.*q7_written", rows["renamed"]["notes"])
    assert "published" not in Path("out/feedback/renamed.html").read_text()
    # Its other answers are the master's too, but are too short to write differently.
    assert "published" not in rows["own"]["notes"] + rows["blank"]["notes"]
