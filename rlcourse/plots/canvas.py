"""What every figure shares: colours, size, and how it reaches a notebook."""

import base64
import html
import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import ipywidgets
import numpy as np
from IPython.display import display
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from rlcourse.errors import UsageError
from rlcourse.storage.files import replacing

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
STILL_FORMATS = "png", "pdf", "svg", "jpg", "jpeg", "webp"
MOVIE_FORMATS = "gif", "png", "apng"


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


def as_text(label: object) -> str:
    """A user's label. matplotlib would read $…$ as a formula, and leave _… out of a legend."""
    text = str(label).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def listed(labels: Iterable[object]) -> str:
    """Labels as part of a sentence: "a, b and c"."""
    *others, last = [*map(str, labels)] or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last


def add_notes(figure: Figure, notes: Iterable[str]) -> str:
    """Write each distinct sentence of `notes` under the figure, and return them for alt text."""
    text = " ".join(dict.fromkeys(filter(None, notes)))
    if text:
        figure.supxlabel(as_text(text), fontsize=9, color="#444444", wrap=True)
    return f" {text}".rstrip()


def axes_in_words(ax: Any) -> str:
    return f"{ax.get_ylabel()} (vertical axis) against {ax.get_xlabel()} (horizontal axis)"


IMAGE = '<img src="data:image/png;base64,{picture}" alt="{alt}" style="max-width: 100%">'
# A transparent pixel, which carries the alt text beside an image that cannot have any.
STAND_IN = '<img class="rlcourse-alt" src="data:image/gif;base64,{pixel}" alt="{alt}"{script}>'
PIXEL = "R0lGODlhAQABAIAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw=="
# ipywidgets' Image has no alt, so the stand-in hands its own over, where scripts may run.
HAND_OVER = (
    " onload=\"const image = this.closest('.widget-vbox')?.querySelector('.widget-image');"
    ' if (image) { image.alt = this.alt; this.remove() }"'
)


def stand_in(description: str, script: str = "") -> str:
    return STAND_IN.format(pixel=PIXEL, alt=html.escape(description), script=script)


def image_output(png: bytes, description: str) -> tuple[dict[str, str], dict[str, Any]]:
    """An output's data and metadata. JupyterLab reads alt text from HTML, and not from metadata."""
    picture = base64.b64encode(png).decode()
    image = IMAGE.format(picture=picture, alt=html.escape(description))
    data = {"text/plain": f"<{description}>", "text/html": image, "image/png": picture}
    return data, {"image/png": {"alt": description}}


class Picture:
    """A still or moving PNG, with `description` as its alt text.

    `figure` is the matplotlib figure behind a still one.
    """

    def __init__(self, source: Figure | bytes, description: str) -> None:
        self.figure = source if isinstance(source, Figure) else None
        self._source, self.description = source, description

    def _repr_png_(self) -> bytes:
        return to_png(self._source) if isinstance(self._source, Figure) else self._source

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        return image_output(self._repr_png_(), self.description)

    def __repr__(self) -> str:
        return f"<{self.description}>"

    def save(self, path: str | Path) -> None:
        """Write the picture in the format that the suffix of `path` names."""
        path = Path(path).expanduser()
        kind = path.suffix[1:].lower()
        formats = STILL_FORMATS if self.figure else MOVIE_FORMATS
        if kind not in formats:
            video = "" if self.figure else ' For a video, use run.evaluate(1, video="game.mp4").'
            raise UsageError(
                f"This {'figure' if self.figure else 'movie'} cannot be saved as '{path.name}'. "
                f"End the name with one of: .{', .'.join(formats)}.{video}"
            )
        with replacing(path) as partial:
            if self.figure:
                self.figure.savefig(partial, format=kind)
            elif kind == "gif":
                Image.open(io.BytesIO(self._repr_png_())).save(partial, kind, save_all=True)
            else:
                partial.write_bytes(self._repr_png_())


def slider(label: str, value: float, low: float, high: float, step: float = 1) -> Any:
    kind = ipywidgets.IntSlider if isinstance(step, int) else ipywidgets.FloatSlider
    return kind(value=value, min=low, max=high, step=step, description=label)


WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
# A widget needs its kernel, so a still copy follows it, which the live widget hides. Where
# JupyterLab trusts a reopened notebook, this style puts the hint in place of the widget's error.
STILL = """<div class="{name}"><style>
.{name} p {{ display: block !important; font-style: italic }}
.jp-OutputArea-child:has(+ * .{name}):not(:has(.widget-image)) {{ display: none }}
</style><p style="display: none">Run the cell to get this figure's controls.</p>
{image}</div>"""
HIDE_STILL = "<style>.{name}, .jp-OutputArea-child:has(.{name}) {{ display: none }}</style>"


def touches_edge(figure: Figure) -> bool:
    """Whether the last drawing has ink at its rim, as it does when a label is cut off."""
    canvas: Any = figure.canvas
    pixels = np.asarray(canvas.buffer_rgba())
    return any(rim.min() < 200 for rim in (pixels[:2], pixels[-2:], pixels[:, :2], pixels[:, -2:]))


class Explorer(ipywidgets.VBox):
    """A figure under controls. `update` gets each control's value by name, and edits the figure.

    `description` is the alt text, and its first sentence is the figure's name.
    """

    def __init__(
        self, figure: Figure, update: Callable[..., None], description: str, **controls: Any
    ) -> None:
        self.figure, self.controls = figure, controls
        self._update, self.description = update, description
        self.image = ipywidgets.Image(format="png", layout={"max_width": "100%"})
        self._drawn: dict[str, Any] | None = None
        self._redraw()
        width = "min(95%, 640px)" if len(controls) == 1 else "400px"  # two to a row
        for control in controls.values():
            control.style.description_width = "170px"
            control.layout.width = width
            control.observe(self._redraw, "value")
        self._still_name = f"rlcourse-still-{self.image.model_id}"
        unseen = HIDE_STILL.format(name=self._still_name) + stand_in(description, HAND_OVER)
        row_break = ipywidgets.HTML(unseen, layout={"width": "100%", "height": "0", "margin": "0"})
        layout = {"flex_flow": "row wrap", "align_items": "flex-start"}
        super().__init__([*controls.values(), row_break, self.image], layout=layout)

    def _redraw(self, change: object = None) -> None:
        values = {name: control.value for name, control in self.controls.items()}
        if values == self._drawn:  # one control has moved another, which drew for both
            return
        self._update(**values)
        self._drawn = values
        picture = to_png(self.figure, quickly=change is not None)
        if change is not None and touches_edge(self.figure):
            self.figure.set_layout_engine("constrained")
            picture = to_png(self.figure, quickly=True)
        self.figure.set_layout_engine("none")  # a layout at every move would double its time
        self.image.value = picture

    def save(self, path: str | Path) -> None:
        """Write the figure as the controls have it, in the format that the suffix names."""
        Picture(self.figure, self.description).save(path)

    def __repr__(self) -> str:
        return f"<{self.description.partition('. ')[0]}; run the cell to get its controls>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        picture = base64.b64encode(self.image.value).decode()
        return {"text/plain": repr(self), WIDGET_VIEW: view, "image/png": picture}

    def _ipython_display_(self, **_: Any) -> None:
        bundle = self._repr_mimebundle_()
        del bundle["image/png"]
        display(bundle, raw=True)
        still, metadata = image_output(bytes(self.image.value), self.description)
        still["text/html"] = STILL.format(name=self._still_name, image=still["text/html"])
        display(still, metadata=metadata, raw=True)
