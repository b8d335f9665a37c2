"""A plain Python function from photo and prompt to text, as a model."""

import asyncio
import functools
import hashlib
import inspect
import re
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from dialmark.backend import Backend, InputError, Model, Reply, Request, RequestFailed
from dialmark.models.deployment import Deployment

ReadingFunction = Callable[[bytes, str], Any]
LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
DATA_LIBRARIES = (
    "argparse",
    "builtins",
    "collections",
    "datetime",
    "decimal",
    "fractions",
    "types",
    "pandas",
    "sklearn",
)

# What a function changes while it runs, such as a counter or a cache, makes no new revision.
_REVISION_BY_STATE: dict[str, str] = {}


class FunctionBackend(Backend):
    local = False  # a notebook's function can't move to another process

    def revision(self) -> str:
        """A hash of its code, and of the user's own functions and the values that it refers to."""
        state = self._state()
        return _REVISION_BY_STATE.get(state, state)

    async def open(self) -> None:
        self._revision = self.revision()

    async def close(self) -> None:
        _REVISION_BY_STATE[self._state()] = self._revision

    def _state(self) -> str:
        found = hashlib.sha256()
        for part in _parts(self.model.row["function"], {}):
            found.update(part + b"\0")
        return found.hexdigest()[:16]

    async def ask(self, request: Request) -> Reply:
        function = self.model.row["function"]
        text = await asyncio.to_thread(function, request.photo, request.prompt)
        if inspect.isawaitable(text):
            text = await text
        if isinstance(text, Reply):
            return text
        if not isinstance(text, str | int | float | None):
            raise RequestFailed(f"the function returned a {type(text).__name__}; return text")
        return Reply("" if text is None else str(text))


def function_deployment(function: ReadingFunction) -> Deployment:
    inner = function.func if isinstance(function, functools.partial) else function
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    try:
        inspect.signature(function).bind(b"", "")
    except TypeError:
        raise InputError(f"{name} must take two arguments: def {name}(photo, prompt).") from None
    return Deployment("function", FunctionBackend, Model(name, name, {"function": function}))


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[bytes]:
    if value is None or isinstance(value, str | int | float | complex | Path):
        yield ascii(value).encode()
    elif isinstance(value, bytes):
        yield value
    elif isinstance(value, set | frozenset):
        yield from sorted(b"\0".join(_parts(item, dict(seen))) for item in value)
    elif id(value) not in seen:
        seen[id(value)] = value  # holding it keeps its id from being used again
        yield type(value).__qualname__.encode()
        for part in _contents(value):
            yield from _parts(part, seen)


def _contents(value: Any) -> list[Any]:
    """What a value's behaviour depends on. A library's code counts by its name only."""
    match value:
        case list() | tuple():
            return list(value)
        case dict():
            return [part for item in value.items() for part in item]
        case CodeType():
            return [value.co_code, *value.co_consts, *value.co_names]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case re.Pattern():
            return [value.pattern, value.flags]
        case ModuleType():
            file = getattr(value, "__file__", None)
            return [Path(file).read_bytes() if file and _is_users_code(value) else value.__name__]
        case FunctionType() if not value.__code__.co_filename.startswith(LIBRARIES):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            named = [value.__globals__.get(name) for name in _names(value.__code__)]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *named]
        case type() if _is_users_code(inspect.getmodule(value)):
            members = (m for name, m in vars(value).items() if callable(m) or name[:2] != "__")
            return [*value.__bases__, *members]
        case _ if inspect.getattr_static(value, "__wrapped__", None):
            return [value.__wrapped__]
        case type() | FunctionType():
            return [value.__module__, value.__qualname__]
        case _ if hasattr(value, "state_dict"):  # a network
            return [type(value), value.state_dict()]
        case _ if hasattr(value, "detach") and hasattr(value, "cpu"):  # a tensor
            return [value.detach().cpu().float().numpy()]
        case _ if str(getattr(value, "dtype", "")) == "object":  # its bytes would be addresses
            return [value.tolist()]
        case _ if hasattr(value, "tobytes"):  # an array or an image
            return [hashlib.sha256(value.tobytes()).digest()]
        case _ if _holds_data(value):
            with suppress(TypeError):  # it can't be pickled
                _, *state = value.__reduce_ex__(4)
                return [type(value), *(list(s) if isinstance(s, Iterator) else s for s in state)]
    return []


def _holds_data(value: Any) -> bool:
    """Unlike a client, a lock or a logger, which would differ in every process."""
    library = type(value).__module__.partition(".")[0]
    return library in DATA_LIBRARIES or _is_users_code(inspect.getmodule(type(value)))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_users_code(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    if file is None:
        return getattr(module, "__name__", "") == "__main__"  # a notebook
    return not file.startswith(LIBRARIES)
