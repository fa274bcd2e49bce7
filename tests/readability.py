"""Checks that a figure can be read: its alt text, and a widget at the ends of its controls."""

from itertools import pairwise, product

import numpy as np
from matplotlib.patches import StepPatch

ROOM = 585  # pixels under JupyterLab's menus, in a window of 1280 × 720
ROW = 32  # of controls
LONGEST_LABEL = 26  # characters that fit beside a control


def ends(explorer):
    """Move the controls to each combination of their ends."""
    controls = explorer.controls.values()
    extremes = [
        [("index", 0), ("index", len(c.options) - 1)]
        if hasattr(c, "options")
        else [("value", c.min), ("value", c.max)]
        for c in controls
    ]
    for corner in product(*extremes):
        for control, setting in zip(controls, corner, strict=True):
            setattr(control, *setting)
        yield {name: control.value for name, control in explorer.controls.items()}


def _shown_labels(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    labels = [tick.label1 for tick in ticks[: len(axis.get_majorticklocs())]]
    return [label for label in labels if label.get_visible() and label.get_text()]


def faults(explorer):
    figure = explorer.figure
    inked, page = figure.get_tightbbox(), figure.bbox_inches
    if (inked.min < page.min - 0.01).any() or (inked.max > page.max + 0.01).any():
        yield "a label is cut off"
    shown_height = figure.bbox.height * min(1, 870 / figure.bbox.width)
    if shown_height + ROW * -(-len(explorer.controls) // 2) > ROOM:
        yield "it is too tall to see with its controls"
    if any(len(control.description) > LONGEST_LABEL for control in explorer.controls.values()):
        yield "a control's label is cut off"
    for ax in figure.axes:
        if not ax.axison:
            continue
        label = ax.yaxis.label.get_window_extent()
        panels = [other for other in figure.axes if other is not ax and other.axison]
        if ax.get_ylabel() and any(label.overlaps(panel.bbox) for panel in panels):
            yield f"the label '{ax.get_ylabel()}' lies over another panel"
        for axis, gap in ((ax.xaxis, 2), (ax.yaxis, -1)):
            boxes = [label.get_window_extent().padded(gap) for label in _shown_labels(axis)]
            if any(a.overlaps(b) for a, b in pairwise(boxes)):
                yield f"the ticks of '{axis.get_label_text()}' run together"
        for line in ax.lines:
            x = np.asarray(line.get_xdata())
            if line.get_transform() is ax.get_xaxis_transform() and len(x) == 2 and x[0] == x[1]:
                at = ax.transData.transform((x[0], 0))[0]
                if not ax.bbox.x0 + 1.5 < at < ax.bbox.x1 - 1.5 and line.get_linewidth() >= 1:
                    yield f"a cursor hides behind the frame of '{ax.get_xlabel()}'"
            elif len(x) == 1 and line.get_clip_on() and line.get_markersize() >= 8:
                (point,) = line.get_transform().transform(line.get_xydata())
                if not ax.bbox.padded(-2).contains(*point):
                    yield f"a dot hides behind the frame of '{ax.get_xlabel()}'"
        for patch in ax.patches:
            if isinstance(patch, StepPatch):
                heights, edges, _ = patch.get_data()
                low, high = ax.get_xlim()
                if heights[(edges[:-1] < low) | (edges[1:] > high)].any():
                    yield f"the histogram of '{ax.get_xlabel()}' is cut"


def assert_described(figure, *labels):
    """Check that the alt text is more than a title, and names the figure's series."""
    text = figure.description
    assert len(text.split()) >= 12 and text.endswith(".") and "{" not in text, text
    assert all(label in text for label in labels), text
