"""How a figure reaches a notebook or a file, with its alt text: as a picture, or as a widget."""

import base64
import html
import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import ipywidgets
import numpy as np
from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

from rlcourse.errors import UsageError
from rlcourse.plots.canvas import as_text
from rlcourse.storage.files import replacing

STILL_FORMATS = "png", "pdf", "svg", "jpg", "jpeg", "webp"
MOVIE_FORMATS = "gif", "png", "apng"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw=="
# ipywidgets' Image has no alt text, so this script copies it from the transparent pixel.
COPY_ALT_TEXT = (
    " onload=\"const image = this.closest('.widget-vbox')?.querySelector('.widget-image');"
    ' if (image) { image.alt = this.alt; this.remove() }"'
)
# A widget needs its kernel, so a still copy follows it, which the live widget hides. Where
# JupyterLab trusts a reopened notebook, this style puts the hint in place of the widget's error.
STILL = """<div class="{name}"><style>
.{name} p {{ display: block !important; font-style: italic }}
.jp-OutputArea-child:has(+ * .{name}):not(:has(.widget-image)) {{ display: none }}
</style><p style="display: none">Run the cell to get this figure's controls.</p>
{image}</div>"""
HIDE_STILL = "<style>.{name}, .jp-OutputArea-child:has(.{name}) {{ display: none }}</style>"


def to_png(figure: Any, quickly: bool = False) -> bytes:
    figure.canvas.draw()
    file = io.BytesIO()
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    image.save(file, "png", compress_level=1 if quickly else 6)
    return file.getvalue()


def touches_edge(figure: Any) -> bool:
    """Return whether the last drawing reaches the figure's edge, as a label that is cut does."""
    pixels = np.asarray(figure.canvas.buffer_rgba())
    return any(rim.min() < 200 for rim in (pixels[:2], pixels[-2:], pixels[:, :2], pixels[:, -2:]))


def stand_in(description: str, script: str = "") -> str:
    """Return a transparent pixel, which carries the alt text of an image that cannot have any."""
    return f'<img class="rlcourse-alt" src="{PIXEL}" alt="{html.escape(description)}"{script}>'


class Picture:
    """A still or moving PNG. `description` is its alt text, and a still one has a `figure`.

    Each distinct sentence of `notes` is written under the figure, and added to the alt text.
    """

    def __init__(self, source: Figure | bytes, description: str, notes: Iterable[str] = ()) -> None:
        self.figure = source if isinstance(source, Figure) else None
        self._source, self.description = source, description
        if self.figure and (caption := " ".join(dict.fromkeys(filter(None, notes)))):
            self.figure.supxlabel(as_text(caption), fontsize=9, color="#444444", wrap=True)
            self.description += f" {caption}"

    def _repr_png_(self) -> bytes:
        return to_png(self._source) if isinstance(self._source, Figure) else self._source

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        """Return the picture also as HTML, which is where JupyterLab reads alt text."""
        png, alt = base64.b64encode(self._repr_png_()).decode(), html.escape(self.description)
        image = f'<img src="data:image/png;base64,{png}" alt="{alt}" style="max-width: 100%">'
        data = {"text/plain": repr(self), "text/html": image, "image/png": png}
        return data, {"image/png": {"alt": self.description}}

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


def selector(label: str, values: Iterable[int], start: int = -1) -> Any:
    """Return a slider over `values`, which begins at the one with the index `start`."""
    options = list(values)
    return ipywidgets.SelectionSlider(options=options, value=options[start], description=label)


class Explorer(ipywidgets.VBox):
    """A figure under controls. `description` is its alt text, whose first sentence names it.

    `draw` gets each control's value by name. Whatever it adds to the axes is removed before its
    next call, so it can plot as if for the first time.
    """

    def __init__(
        self, figure: Figure, draw: Callable[..., None], description: str, **controls: Any
    ) -> None:
        self.figure, self.controls = figure, controls
        self._draw, self.description = draw, description
        self.image = ipywidgets.Image(format="png", layout={"max_width": "100%"})
        self._values: dict[str, Any] | None = None
        self._added: set[Any] = set()
        self._redraw()
        for control in controls.values():
            control.style.description_width = "170px"
            control.layout.width = "min(95%, 640px)" if len(controls) == 1 else "400px"
            control.observe(self._redraw, "value")
        self._still_name = f"rlcourse-still-{self.image.model_id}"
        unseen = HIDE_STILL.format(name=self._still_name) + stand_in(description, COPY_ALT_TEXT)
        row_break = ipywidgets.HTML(unseen, layout={"width": "100%", "height": "0", "margin": "0"})
        layout = {"flex_flow": "row wrap", "align_items": "flex-start"}
        super().__init__([*controls.values(), row_break, self.image], layout=layout)

    def _artists(self) -> set[Any]:
        panels = [ax for ax in self.figure.axes if ax.get_label() != "<colorbar>"]
        return {artist for ax in panels for artist in ax.get_children()}

    def _redraw(self, change: object = None) -> None:
        values = {name: control.value for name, control in self.controls.items()}
        if values == self._values:  # one control has moved another, which drew for both
            return
        self._values = values
        for artist in self._added:
            artist.remove()
        for ax in self.figure.axes:
            ax.containers.clear()  # these would keep the removed bars in memory
        lasting = self._artists()
        try:
            self._draw(**values)
        finally:
            self._added = self._artists() - lasting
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

    def _ipython_display_(self, **_: Any) -> None:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        display({"text/plain": repr(self), WIDGET_VIEW: view}, raw=True)
        still, metadata = Picture(bytes(self.image.value), self.description)._repr_mimebundle_()
        still["text/html"] = STILL.format(name=self._still_name, image=still["text/html"])
        display(still, metadata=metadata, raw=True)
