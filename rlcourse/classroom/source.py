"""The package's live source, shown in a lesson."""

import inspect
import textwrap
from typing import Any


class Listing:
    """Code that a notebook shows highlighted, and folded if `fold_under` gives a heading."""

    def __init__(self, code: str, fold_under: str | None) -> None:
        self.code, self.fold_under = code, fold_under

    def __repr__(self) -> str:
        return self.code

    def _repr_markdown_(self) -> str:
        block = f"```python\n{self.code}```"
        if self.fold_under is None:
            return block
        return f"<details><summary>{self.fold_under}</summary>\n\n{block}\n\n</details>"


def show_source(*things: Any, folded: bool = False) -> Listing:
    """Show the code of functions or classes. `folded` hides it until it is clicked."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(thing)) for thing in things)
    names = ", ".join(f"<code>{thing.__name__}</code>" for thing in things)
    return Listing(code, f"Show the package's {names}" if folded else None)
