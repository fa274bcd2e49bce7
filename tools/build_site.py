"""Builds the manual and the saved lessons into a static site. Runs no lesson, and needs no network.

python tools/build_site.py [FOLDER]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from rlcourse.cli.lab import for_learners

ROOT = Path(__file__).resolve().parents[1]
PAGES = "installing", "using", "projects", "reference", "run-folder", "teaching", "results"
MORE_PAGES = "performance", "glossary", "troubleshooting", "architecture", "contributing"
EXTENSIONS = ROOT / "tools" / "site"
CONF = f"""
import sys

sys.path.insert(0, {str(EXTENSIONS)!r})
project, html_title, html_theme = "rlcourse", "rlcourse", "furo"
html_show_copyright = False
extensions = ["myst_nb", "equations", "figure_links", "saved_outputs"]
html_math_renderer = "svg"
html_static_path, html_css_files = [{str(EXTENSIONS / "static")!r}], ["site.css"]
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # the default has no tables
"""


def contents(caption: str, pages: list[str]) -> str:
    return f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n" + "\n".join(pages) + "\n```\n"


def build(out: Path) -> int:
    notebooks = [path.relative_to(ROOT) for path in for_learners(ROOT / "notebooks")]
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        shutil.copytree(ROOT / "docs", source / "docs")
        for name in ("LICENSE", "CHANGELOG.md"):
            shutil.copy(ROOT / name, source)
        (source / "notebooks" / "workshops").mkdir(parents=True)
        for notebook in notebooks:
            shutil.copy(ROOT / notebook, source / notebook)
        index = (ROOT / "README.md").read_text(encoding="utf-8")
        for caption, folder in ("Lessons", "notebooks"), ("Workshops", "workshops"):
            pages = [path.with_suffix("") for path in notebooks if path.parent.name == folder]
            index += contents(caption, [page.as_posix() for page in pages])
        manual = [f"docs/{page}" for page in (*PAGES, *MORE_PAGES)]
        index += contents("Manual", [*manual, "CHANGELOG"])
        (source / "index.md").write_text(index, encoding="utf-8")
        (source / "conf.py").write_text(CONF, encoding="utf-8")
        html = Path(scratch, "html")
        status = build_main(["-qW", "-d", f"{scratch}/doctrees", str(source), str(html)])
        shutil.copytree(html, out, dirs_exist_ok=True)
    return status


if __name__ == "__main__":
    site = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "site"
    if failed := build(site):
        sys.exit(failed)
    print(f"Open {site / 'index.html'}")
