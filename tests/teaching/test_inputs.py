"""Exports and masters as teachers have them."""

import unicodedata
import zipfile

import pytest
from classwork import MASTERS, as_bytes, edited, tiny_master, zipped

import rlcourse as rl
from rlcourse_teaching import cells, submissions
from rlcourse_teaching.marks_folder import key_of
from rlcourse_teaching.release import Master, release


def collected(folder, files):
    (folder / "export.zip").write_bytes(zipped(files))
    found = submissions.collect(folder / "export.zip", "a1")
    return {(each.id, each.name): [file.read() for file in each.files] for each in found}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"roeada_17_901_a1.ipynb": "a", "roeada_LATE_17_902_a1-1.ipynb": "b"},
            {("17", "roeada"): [b"a", b"b"]},
        ),
        ({"Zoë Roe_5_assignsubmission_file_/a1.ipynb": "a"}, {("5", "Zoë Roe"): [b"a"]}),
        ({"Zoë Roe_5_assignsubmission_file_a1.ipynb": "a"}, {("5", "Zoë Roe"): [b"a"]}),
        (
            {"all/ada.ipynb": "a", "all/Ada (1).ipynb": "b", "__MACOSX/all/._ada.ipynb": ""},
            {("ada", "ada"): [b"a", b"b"]},
        ),
        (
            {"ada/a1.ipynb": "a", "ada/.ipynb_checkpoints/a1.ipynb": "", "bo\\a1.ipynb": "b"},
            {("ada", "ada"): [b"a"], ("bo", "bo"): [b"b"]},
        ),
        (
            {"mon_1_1815_2901_a1.ipynb": "a", "tue_1_LATE_1817_2905_1_a1.ipynb": "b"},
            {("1815", "mon_1"): [b"a"], ("1817", "tue_1"): [b"b"]},
        ),
        ({"libo_815_2901_20260130_a1.ipynb": "a"}, {("815", "libo"): [b"a"]}),
        ({"ada/a1.ipynb": "a"}, {("ada", "ada"): [b"a"]}),
        ({"ada.zip": zipped({"work/a1.ipynb": "a", "x.png": ""})}, {("ada", "ada"): [b"a"]}),
        ({unicodedata.normalize("NFD", "é.ipynb"): "a"}, {("é", "é"): [b"a"]}),
    ],
)
def test_exports_are_sorted_by_student(files, expected, tmp_path):
    assert collected(tmp_path, files) == expected


def test_reading_a_zip_writes_nothing_whatever_its_paths(tmp_path):
    found = collected(tmp_path, {"../../out.ipynb": "a", "/top/a1.ipynb": "b"})
    assert [id_ for id_, _ in found] == ["out", "top"]
    assert [path.name for path in tmp_path.iterdir()] == ["export.zip"]


def test_each_id_gets_a_safe_file_name_of_its_own():
    keys = [key_of(id_) for id_ in ("..", "a/b", "a b", "a_b", "C:", "*")]
    assert len(set(keys)) == 6
    assert not any(set(key) & set("./\\:* ") for key in keys)


def test_a_file_that_is_too_large_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "LARGEST_FILE", 10**6)
    with pytest.raises(ValueError, match="1 MB"):
        collected(tmp_path, {"ada.ipynb": " " * (10**6 + 1)})


def test_an_export_that_is_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "LARGEST_ZIP", 10**6)
    with pytest.raises(rl.UsageError, match="unpacks"):
        collected(tmp_path, dict.fromkeys(["ada.ipynb", "bo.ipynb"], " " * 10**6))


def test_a_release_holds_no_solution_hidden_test_or_output(tmp_path):
    names = release([MASTERS], tmp_path / "all.zip")
    assert len(names) == 5
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        for name in names:
            copies = cells.parse(archive.read(name))
            for master, copy in zip(cells.read(MASTERS / name), copies, strict=True):
                assert not copy.get("outputs")
                if cells.is_test(master):
                    assert copy.source.strip() == cells.split_test(master.source)[0]
                elif cells.is_question(master):
                    assert (copy.source, len(master.source) > 300) == ("YOUR ANSWER HERE", True)
                elif cells.is_answer(master):
                    assert "raise NotImplementedError" in copy.source
            assert not any(word in archive.read(name) for word in (b"SOLUTION", b"HIDDEN"))


@pytest.mark.parametrize(
    ("cell", "old", "new", "message"),
    [
        ("q1", "HIDDEN TESTS", "Hidden tests", "answer away"),
        ("q1", "### BEGIN HIDDEN TESTS", "", "valid master|answer away"),
        ("double", "### END SOLUTION", "", "no end solution"),
    ],
)
def test_a_wrong_marker_in_a_master_is_refused(cell, old, new, message, tmp_path):
    path = tiny_master(tmp_path)
    path.write_bytes(as_bytes(edited(cells.read(path), cell, old, new)))
    with pytest.raises(rl.UsageError, match=message):
        release([path], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_release_overwrites_nothing(tmp_path):
    path = tiny_master(tmp_path)
    with pytest.raises(rl.UsageError, match="not overwritten"):
        release([path], tmp_path)


def test_a_students_copy_is_refused_as_a_master(tmp_path):
    release([tiny_master(tmp_path)], tmp_path / "out")
    with pytest.raises(rl.UsageError, match="student's copy"):
        Master(tmp_path / "out/tiny.ipynb")
