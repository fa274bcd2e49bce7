"""Draws the README's pictures, docs/pong.png and docs/claims.png, from the shipped assets."""

import io
from pathlib import Path

from PIL import Image

import rlcourse as rl
from rlcourse import claims, plots
from rlcourse.plots.output import to_png

HEIGHT = 420
DOCS = Path(__file__).parents[1] / "docs"

if __name__ == "__main__":
    seeds = rl.reference("dqn-pong")
    curves = plots.curves(seeds, each_seed=True, window=16, mark_evaluation=True).figure
    assert curves
    curves.set_size_inches(5, HEIGHT / curves.dpi)
    explorer = plots.q_explorer(rl.pretrained("dqn-pong").play(steps=300)).figure
    explorer.set_size_inches(9, HEIGHT / explorer.dpi)
    explorer.set_layout_engine("constrained")
    left, right = (Image.open(io.BytesIO(to_png(figure))) for figure in (curves, explorer))
    picture = Image.new("RGB", (left.width + right.width, HEIGHT), "white")
    picture.paste(left, (0, 0))
    picture.paste(right, (left.width, 0))
    picture.save(DOCS / "pong.png", optimize=True)
    claims.overview().save(DOCS / "claims.png")
