"""Tells whether a learner's code has changed, in any kernel, without storing the code.

A fingerprint covers what a function or class does, and the learner's other functions, classes and
data that it names. Comments and the code of installed libraries do not count.
"""

import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache, cached_property, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlcourse.errors import warn

PACKAGE = Path(__file__).parents[1]
LIBRARIES = (
    str(PACKAGE),
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
)
PLAIN = type(None), bool, int, float, complex, str, bytes, range, np.generic, PurePath
_first_seen: dict[str, tuple[Any, bytes]] = {}  # by module: its spec, and what its file held


def fingerprint(thing: Any) -> str:
    outline = _outline(thing, seen := dict[int, Any]())
    code = (each for each in seen.values() if isinstance(each, FunctionType | type))
    edits = [*filter(None, map(_edit_since_import, sorted({str(c.__module__) for c in code})))]
    return hashlib.sha256(repr([outline, edits] if edits else outline).encode()).hexdigest()[:16]


def _edit_since_import(module_name: str) -> bytes:
    """Return a file's text if it changed since its import, as workers will import it anew."""
    spec = getattr(sys.modules.get(module_name), "__spec__", None)
    if not (spec and _is_learners(module_name) and (file := Path(spec.origin or "")).is_file()):
        return b""
    if _first_seen.get(module_name, [None])[0] is not spec:  # a reload makes a new one
        _first_seen[module_name] = spec, file.read_bytes()
    if (now := file.read_bytes()) == _first_seen[module_name][1]:
        return b""
    warn(f"{file} has changed since it was imported. Restart the kernel, so that all runs use it.")
    return now


@cache
def package_fingerprint() -> str:
    """Fingerprint the package's files that decide what a run learns."""
    folders = "agents", "envs", "memory", "networks", "rules"
    files = sorted(path for folder in folders for path in (PACKAGE / folder).rglob("*.py"))
    return fingerprint([path.read_text(encoding="utf-8") for path in files])


def _is_learners(module_name: str | None) -> bool:
    if module_name not in sys.modules or module_name == "__main__":
        return True
    file = getattr(sys.modules[module_name], "__file__", None)
    return bool(file) and not any(Path(str(file)).is_relative_to(each) for each in LIBRARIES)


def _codes(code: CodeType) -> list[CodeType]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [code, *(deeper for each in inner for deeper in _codes(each))]


def _outline(thing: Any, seen: dict[int, Any]) -> Any:
    """Turn `thing` into nested lists of plain values. `seen` has what is done or under way."""
    if isinstance(thing, PLAIN):
        return thing
    if isinstance(thing, set | frozenset):
        return sorted(repr(_outline(each, dict(seen))) for each in thing)
    if isinstance(thing, torch.Tensor):
        thing = thing.detach().cpu().double().numpy()
    if isinstance(thing, np.ndarray) and thing.dtype != object:
        return thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
    if not isinstance(thing, tuple):  # equal tuples may or may not be one object
        if id(thing) in seen:
            return "..."
        seen[id(thing)] = thing  # held, so that its id is not used again
    return [_outline(each, seen) for each in _contents(thing)]


def _contents(thing: Any) -> Iterable[Any]:
    if isinstance(thing, list | tuple | np.ndarray):
        return thing
    if isinstance(thing, Mapping):
        return thing.items()
    if isinstance(thing, FunctionType) and _is_learners(thing.__module__):
        return _of_function(thing)
    if isinstance(thing, type) and _is_learners(thing.__module__):
        members = {name: each for name, each in vars(thing).items() if _matters(name, each)}
        return thing.__bases__, sorted(members.items())
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    if isinstance(thing, property | cached_property):
        return [thing.fget if isinstance(thing, property) else thing.func]
    if isinstance(thing, torch.nn.Module):  # whose starting weights are random in each kernel
        return repr(thing), [type(each) for each in thing.modules()]
    if isinstance(thing, gym.Space):
        return [repr(thing)]
    if inspect.isroutine(thing) or isinstance(thing, type | ModuleType):
        return [getattr(thing, "__name__", ""), getattr(thing, "__wrapped__", None)]
    if isinstance(thing, SimpleNamespace | Enum) or _is_learners(type(thing).__module__):
        return type(thing), getattr(thing, "__dict__", None)
    return [type(thing)]


def _matters(name: str, member: Any) -> bool:
    """Leave out what Python and pydantic keep in a class. A run records its settings anyway."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc_", "model_"))


def _of_function(function: FunctionType) -> Iterator[Any]:
    steps = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
    for step in steps:
        yield step.opname, step.argval
    yield function.__defaults__, function.__kwdefaults__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    attributes = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    for name in sorted({s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")}):
        yield (named := function.__globals__.get(name))
        if isinstance(named, ModuleType) and _is_learners(named.__name__):
            yield [vars(named)[each] for each in attributes if each in vars(named)]
