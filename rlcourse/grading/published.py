"""Recognises the solutions that the course's public repository holds."""

import ast
import hashlib
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

FINGERPRINTS = Path(__file__).with_name("published.txt")
FEWEST_STATEMENTS = 6  # students who work alone often write a shorter function in the same way
MAGIC = re.compile(r"^([ \t]*)(%+|!)\w.*", re.M)
NOT_PYTHON = SyntaxError, ValueError, RecursionError, MemoryError


def fingerprints(cells: Iterable[str]) -> dict[str, str]:
    """The name of each long function, by a hash that ignores names, comments and layout."""
    nodes = list[ast.AST]()
    for cell in cells:
        with suppress(*NOT_PYTHON), warnings.catch_warnings(action="ignore"):
            nodes += ast.walk(ast.parse(MAGIC.sub(r"\1pass", cell)))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    return {mark: function.name for function in functions if (mark := _fingerprint(function))}


def _fingerprint(function: ast.FunctionDef) -> str:
    body = function.body[1:] if ast.get_docstring(function) else function.body
    nodes = [*ast.walk(ast.Module(body, []))]
    if sum(isinstance(node, ast.stmt) for node in nodes) < FEWEST_STATEMENTS:
        return ""
    numbers, parts = dict[str, int](), list[object]()
    for node in nodes:
        parts.append(type(node).__name__)
        if isinstance(node, ast.Name):
            parts.append(numbers.setdefault(node.id, len(numbers)))
        elif isinstance(node, ast.Attribute):
            parts.append(node.attr)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@cache
def _published() -> set[str]:
    return set(FINGERPRINTS.read_text(encoding="utf-8").split())


def copied_functions(cells: Iterable[str]) -> list[str]:
    """The functions in these cells that are published solutions, whatever their names."""
    return [name for mark, name in fingerprints(cells).items() if mark in _published()]
