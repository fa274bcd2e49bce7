"""Writes the first cell of each notebook, which tells students how to install the course."""

import json
import re
from pathlib import Path
from urllib.parse import quote, urlsplit

from rlcourse.errors import UsageError
from rlcourse.storage.files import write_text

OPENING = "try:\n    import rlcourse as rl\nexcept ModuleNotFoundError:\n"
BLOCK = re.compile(re.escape(OPENING) + r"    raise SystemExit\(\n(?: {8}.*\n)*    \) from None")
ARCHIVES = ".whl", ".tar.gz", ".zip"
UPLOADED = "students.zip"  # students install this file unless the teacher gives an address


def first_cell(source: str | None) -> str:
    """Return the code that imports the course, or else explains how to install it from `source`."""
    lines = [
        "This kernel does not have the course. On your own machine, run `python start.py` in the ",
        "course folder, and use the JupyterLab that it opens. On a hosted notebook, ",
    ]
    if source == UPLOADED:
        lines.append(f"upload your class's {source} beside it, ")
    if source:
        lines += ["run this in a new cell, and then run this cell again:\n%pip install ", source]
    else:
        lines += ["use your teacher's copy: `rlcourse source` puts a %pip install command in it."]
    text = "".join(f"        {json.dumps(line)}\n" for line in lines)
    return f"{OPENING}    raise SystemExit(\n{text}    ) from None"


def as_requirement(given: str) -> str:
    """Convert a repository's address, or a wheel's address or path, into an argument for pip."""
    text = given.strip()
    if ssh := re.fullmatch(r"git@([\w.-]+):(.+)", text):  # students lack the teacher's SSH key
        text = f"https://{ssh[1]}/{ssh[2]}"
    if text and "://" not in text and (local := Path(text).expanduser()).exists():
        if not (local.name.endswith(ARCHIVES) or (local / "pyproject.toml").exists()):
            raise UsageError(f"{local} is neither a wheel nor the course's folder. Name one.")
        return local.resolve().as_uri()
    try:
        url = urlsplit(text)
    except ValueError:
        url = urlsplit("")
    if url.scheme.removeprefix("git+") not in ("https", "http", "file") or not url.path.strip("/"):
        raise UsageError(
            f"'{given}' is not an address or an existing file. Give the https address of your "
            "copy of the repository or of a wheel, or the path of a wheel that students can read."
        )
    if "@" in url.netloc or url.query:
        raise UsageError(
            "Every student will see this address, and a user name or a part from '?' on can hold "
            "a secret. Remove it, and make sure that they can read the course without it."
        )
    scheme, path = url.scheme, url.path.rstrip("/")
    # People paste the web page of a file, a branch or a release, which pip cannot install.
    if path.endswith(ARCHIVES):
        path = path.replace("/blob/", "/raw/", 1)
    elif "/blob/" in path:
        raise UsageError(f"'{given}' is the page of one file. Remove the part from /blob/ on.")
    else:
        scheme = f"git+{scheme.removeprefix('git+')}"
        path = re.sub(r"(/-)?/(tree|commit|releases/tag)/", "@", path, count=1)
    # Escape all other characters, so that a shell needs no quotes and finds no command in it.
    return f"{scheme}://{quote(url.netloc, safe=':')}{quote(path, safe='/@:+%')}"


def name_source(given: str | None, *folders: Path) -> tuple[str, list[Path]]:
    """Put the install command into each notebook under `folders`. Return it and the notebooks."""
    source = UPLOADED if given is None else as_requirement(given)
    paths, notebooks = [], {}
    for folder in folders:
        paths += [folder] if folder.is_file() else sorted(folder.rglob("*.ipynb"))
    for path in paths:
        if ".ipynb_checkpoints" in path.parts or path.name.startswith("."):
            continue
        try:
            notebook = json.loads(path.read_bytes())
            for cell in notebook["cells"]:
                text, found = BLOCK.subn(lambda _: first_cell(source), "".join(cell["source"]))
                if found and cell["cell_type"] == "code":
                    cell["source"], notebooks[path] = text.splitlines(keepends=True), notebook
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(
                f"{path} is not a notebook ({error}), so nothing was changed. Move it away."
            ) from None
    if not notebooks:
        raise UsageError(
            f"{folders[0]} has no lesson or assignment with the course's first cell. Run this in "
            "the course folder, or name the folder of the notebooks."
        )
    for path, notebook in notebooks.items():
        write_text(path, json.dumps(notebook, indent=1, ensure_ascii=False) + "\n")
    return f"%pip install {source}", list(notebooks)
