"""Runs a notebook's cells inside its grading kernel.

The grader sends this file's text to the kernel. It must not import rlcourse, which would make an
assignment that needs no torch wait for it.
"""

import ast
import math
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.inputtransformer2 import TransformerManager

INSTALLING = re.compile(
    r"^([ \t]*)get_ipython\(\)\.(?!run_cell_magic).*\b(pip3?|conda|mamba|uv|apt|apt-get)\b.*", re.M
)
# A function or a statement, found by its indentation because the cell cannot be parsed.
FUNCTION = re.compile(r"^( *)def (\w+).*\n(?:(?:\1[ \t].*|\s*[#)].*|\s*?)\n)*", re.M)
STATEMENT = re.compile(r"(?:@.*\n)*.*\n(?:(?:[ \t#)\]}].*|(?:else|elif|except|finally)\b.*|)\n)*")
COMPARING = re.compile(r"allclose|isclose|(array_)?equal|assert_\w*(close|equal)")
COMPILER = CachingCompiler()  # as in Jupyter, it keeps source for `inspect`, and future imports
DECOYS = object(), 7919.125, 104_729, "\0", [object()], (object(),), {object()}, {0: object()}


class NotPlain(Exception):
    """A test was given something that would pass any comparison."""


class Forbidden(Exception):
    """The notebook called a function that the assignment forbids."""


def _as_python(cell: str) -> str:
    """Convert the cell's magics and shell commands to Python, and drop those that install."""
    return INSTALLING.sub(r"\1pass", TransformerManager().transform_cell(cell))


def run_cell(cell: str, names: dict[str, Any]) -> None:
    """Run all of a cell that can be run, so that one part's error costs no other part's marks.

    The first error is raised at the end.
    """
    errors: list[Exception] = []

    def stub_if_broken(function: re.Match[str]) -> str:
        indent, name = function.groups()
        try:
            compile(_as_python(function[0]), name, "exec")
        except SyntaxError as error:
            message = f"{error.msg}, in {name}, at `{(error.text or '').strip()}`"
            errors.append(SyntaxError(message))
            return f"{indent}def {name}(*_, **__): raise SyntaxError({message!r})\n"
        return function[0]

    try:
        compile(source := _as_python(cell), "the cell", "exec")
        statements = [ast.unparse(statement) for statement in ast.parse(source).body]
    except SyntaxError:
        statements = STATEMENT.findall(FUNCTION.sub(stub_if_broken, f"{cell}\n"))
    for statement in statements:
        try:
            exec(COMPILER(source := _as_python(statement), COMPILER.cache(source), "exec"), names)
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def plain(value: Any) -> Any:
    """Return the value, or raise NotPlain if it or anything in it would pass any comparison."""
    kind = type(value)
    if kind.__module__.partition(".")[0] not in ("builtins", "numpy", "torch"):
        hooks = "__array_function__", "__torch_function__", "an_attribute_that_nothing_has"
        is_own = kind.__module__ in ("__main__", "unittest.mock")
        if (is_own and any(hasattr(value, hook) for hook in hooks)) or _matches_a_decoy(value):
            raise NotPlain(kind.__name__)
    if isinstance(value, Mapping):
        plain([*value.items()])
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            plain(item)
    elif kind.__name__ == "ndarray" and value.dtype == object:
        plain(value.tolist())
    return value


def _matches_a_decoy(value: Any) -> bool:
    impossible = [(value.__eq__, decoy) for decoy in DECOYS]
    impossible += [(value.__lt__, -math.inf), (value.__gt__, math.inf)]
    for compare, other in impossible:
        with suppress(Exception):
            if (result := compare(other)) is not NotImplemented and result:
                return True
    return False


class _PlainValues(ast.NodeTransformer):
    """Rewrites a test so that each value that it asserts or compares goes through `plain`."""

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.test = self._checked(node.test)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if not isinstance(node.ops[0], ast.Is | ast.IsNot):
            node.left, *node.comparators = map(self._checked, [node.left, *node.comparators])
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not COMPARING.fullmatch(ast.unparse(node.func).rpartition(".")[2]):
            return self.generic_visit(node)
        node.args = [ast.Starred(self._checked(ast.List(node.args, ast.Load())), ast.Load())]
        return node

    def _checked(self, node: ast.expr) -> ast.expr:
        function = ast.parse(f"__import__({__name__!r}).plain", mode="eval").body
        return ast.Call(function, [self.visit(node)], [])


@contextmanager
def _forbidding(forbidden: list[str]) -> Iterator[None]:
    """Raise Forbidden at the end if anything but the package called into these modules."""
    prefixes, calls, tracer = tuple(f"{name}." for name in forbidden), [], sys.gettrace()

    def module_of(frame: FrameType) -> str:
        return f"{frame.f_globals.get('__name__')}."

    def note_call(frame: FrameType, *_: object) -> None:
        if module_of(frame).startswith(prefixes):
            caller = frame.f_back
            while caller and module_of(caller).startswith("torch."):  # as in a decorator
                caller = caller.f_back
            if caller and not module_of(caller).startswith(("rlcourse.", "importlib.")):
                calls.append(module_of(frame) + frame.f_code.co_qualname)

    sys.settrace(note_call if forbidden else tracer)
    try:
        yield
    finally:
        sys.settrace(tracer)
        if calls:
            raise Forbidden(calls[0])


def run_test(cell: str, names: dict[str, Any], forbidden: list[str]) -> None:
    """Run a test, in which only plain values count and no `forbidden` module may be called."""
    tree = ast.fix_missing_locations(_PlainValues().visit(ast.parse(_as_python(cell))))
    with _forbidding(forbidden):
        exec(compile(tree, "the test", "exec"), names)
