"""What every figure shares: colours, size, and how it reaches a notebook."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#777777"


def new_figure(
    width: float, height: float, layout: Any = "a", **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes by letter. It is outside pyplot, so nothing is shown twice or leaks."""
    figure = Figure((width, height), dpi=90, layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplot_mosaic(layout, **options)
    for ax in axes.values():
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def to_png(figure: Figure, quickly: bool = False) -> bytes:
    canvas: Any = figure.canvas
    canvas.draw()
    file = io.BytesIO()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(file, "png", compress_level=1 if quickly else 6)
    return file.getvalue()


class Picture:
    """A still or moving PNG. `figure` is the matplotlib figure behind a still one."""

    def __init__(self, source: Figure | bytes, description: str) -> None:
        self.figure = source if isinstance(source, Figure) else None
        self._source, self.description = source, description

    def _repr_png_(self) -> bytes:
        return to_png(self._source) if isinstance(self._source, Figure) else self._source

    def __repr__(self) -> str:
        return f"<{self.description}>"

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self._repr_png_())


def slider(label: str, value: float, low: float, high: float, step: float = 1) -> Any:
    kind = ipywidgets.IntSlider if isinstance(step, int) else ipywidgets.FloatSlider
    return kind(value=value, min=low, max=high, step=step, description=label)


class Explorer(ipywidgets.VBox):
    """A figure under controls. `update` gets each control's value by name, and edits the figure."""

    def __init__(
        self, figure: Figure, update: Callable[..., None], description: str, **controls: Any
    ) -> None:
        self.figure, self.controls = figure, controls
        self._update, self._description = update, description
        self.image = ipywidgets.Image(format="png", layout={"max_width": "100%"})
        self._redraw()
        figure.set_layout_engine("none")  # laying out again would double the time of each move
        for control in controls.values():
            control.style.description_width = "170px"
            control.layout.width = "min(95%, 640px)"
            control.observe(self._redraw, "value")
        super().__init__([*controls.values(), self.image], layout={"align_items": "flex-start"})

    def _redraw(self, change: object = None) -> None:
        self._update(**{name: control.value for name, control in self.controls.items()})
        self.image.value = to_png(self.figure, quickly=change is not None)

    def __repr__(self) -> str:
        return f"<{self._description}; run the cell to get its controls>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        # The picture is for readers without a kernel.
        picture = base64.b64encode(self.image.value).decode()
        return {**super()._repr_mimebundle_(**options), "image/png": picture}
