"""Recognises the solutions that the course's public repository holds."""

import ast
import hashlib
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

FINGERPRINTS = Path(__file__).with_name("published.txt")
FEWEST_STATEMENTS = 6  # students who work alone often write a shorter function in the same way
FEWEST_WORDS = 15
MAGIC = re.compile(r"^([ \t]*)(%+|!)\w.*", re.M)
NOT_PYTHON = SyntaxError, ValueError, RecursionError, MemoryError


def fingerprints(cells: Iterable[str]) -> dict[str, ast.FunctionDef]:
    """Return each function in the cells, by a hash that ignores names, comments and layout."""
    nodes = list[ast.AST]()
    for cell in cells:
        with suppress(*NOT_PYTHON), warnings.catch_warnings(action="ignore"):
            nodes += ast.walk(ast.parse(MAGIC.sub(r"\1pass", cell)))
    return {_fingerprint(node): node for node in nodes if isinstance(node, ast.FunctionDef)}


def _body(function: ast.FunctionDef) -> Iterator[ast.AST]:
    statements = function.body[1:] if ast.get_docstring(function) else function.body
    return ast.walk(ast.Module(statements, []))


def _fingerprint(function: ast.FunctionDef) -> str:
    numbers, parts = dict[str, int](), list[object]()
    for node in _body(function):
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
    """Name the functions in the cells that are published solutions, unless all are short."""
    found = [function for mark, function in fingerprints(cells).items() if mark in _published()]
    lengths = (sum(isinstance(node, ast.stmt) for node in _body(each)) for each in found)
    return [each.name for each in found] if max(lengths, default=0) >= FEWEST_STATEMENTS else []


def words_of(text: str) -> list[str]:
    """Split a written answer into words, without case or punctuation, for comparing it."""
    return re.findall(r"\w+", text.casefold())


def copies_model_answer(answer: str, model: str) -> bool:
    """Tell whether a written answer holds a long sentence of the model answer, word for word."""
    words, sentences = " ".join(words_of(answer)), map(words_of, re.split(r"\.\W", model))
    return any(len(each) >= FEWEST_WORDS and " ".join(each) in words for each in sentences)
