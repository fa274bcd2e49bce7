from itertools import combinations

import pytest
from matplotlib.patches import FancyBboxPatch
from readability import assert_described

import rlcourse as rl
from rlcourse import plots
from rlcourse.plots.diagrams import DIAGRAMS
from rlcourse.plots.output import to_png, touches_edge


@pytest.mark.parametrize("name", DIAGRAMS)
def test_a_diagrams_words_are_clear_of_each_other_and_of_frames_and_arrows(name):
    figure = plots.diagram(name).figure
    to_png(figure)
    (ax,) = figure.axes
    words = [(text.get_text(), text.get_window_extent()) for text in ax.texts if text.get_text()]
    outlines = [*ax.lines, *(patch for patch in ax.patches if isinstance(patch, FancyBboxPatch))]
    paths = [each.get_transform().transform_path(each.get_path()) for each in outlines]
    assert not touches_edge(figure)
    assert not [(a, b) for (a, one), (b, other) in combinations(words, 2) if one.overlaps(other)]
    assert not [
        word
        for word, extent in words
        for path in paths
        if len(path.vertices) > 1 and path.intersects_bbox(extent, filled=False)
    ]


@pytest.mark.parametrize("name", DIAGRAMS)
def test_a_diagram_has_alt_text(name):
    assert_described(plots.diagram(name))


@pytest.mark.parametrize("name", ["dueling-dqn", 3, ["dqn"]])
def test_an_unknown_diagram_is_answered_with_the_list(name):
    with pytest.raises(rl.UsageError, match="loop, dqn, dueling"):
        plots.diagram(name)
