"""`save` writes the format that its suffix names, or refuses."""

import pytest
from helpers import quick
from PIL import Image, ImageSequence

import rlcourse as rl
from rlcourse import plots


@pytest.fixture(scope="module")
def still():
    return plots.lines({"a": {0: 1, 1: 2}}, "x", "y")


@pytest.fixture(scope="module")
def movie():
    return plots.movie(quick(steps=1).play(steps=9), height=60)


@pytest.mark.parametrize(
    ("name", "signature"),
    [
        ("a.png", b"\x89PNG"),
        ("a.PDF", b"%PDF"),
        ("new/a.svg", b"<?xml"),
        ("a.jpg", b"\xff\xd8"),
        ("a.jpeg", b"\xff\xd8"),
        ("a.webp", b"RIFF"),
    ],
)
def test_a_figure_is_saved_in_the_format_of_its_suffix(still, tmp_path, name, signature):
    still.save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(signature)


def test_a_widget_is_saved_as_its_controls_have_it(tmp_path):
    widget = plots.resampled_seeds({"a": [1, 5, 2], "b": [4, 3, 8]})
    widget.controls["study"].value = 7
    widget.save(tmp_path / "a.svg")
    assert "Study 7" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_movie_keeps_its_frames_and_its_speed_in_each_format(movie, tmp_path):
    found = {}
    for suffix, kind in {"png": "PNG", "apng": "PNG", "gif": "GIF"}.items():
        movie.save(tmp_path / f"m.{suffix}")
        with Image.open(tmp_path / f"m.{suffix}") as film:
            assert (film.format, film.info["loop"]) == (kind, 0)
            found[suffix] = [frame.info["duration"] for frame in ImageSequence.Iterator(film)]
    assert len(found["png"]) > 2
    assert found["gif"] == pytest.approx(found["png"], abs=10)  # a GIF counts in hundredths


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [
        ("still", "a", ".png"),
        ("still", "a.gif", ".pdf"),
        ("movie", "m.mp4", "video="),
        ("movie", "m.pdf", ".gif"),
    ],
)
def test_another_suffix_is_refused_and_an_older_file_is_kept(request, tmp_path, kind, name, advice):
    (tmp_path / name).write_bytes(b"older")
    with pytest.raises(rl.UsageError, match=advice):
        request.getfixturevalue(kind).save(tmp_path / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"older"]
