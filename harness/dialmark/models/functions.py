"""A plain Python function from photo and prompt to text, as a model."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Container
from typing import Any

from dialmark.backend import Backend, InputError, Model, Reply, Request, RequestFailed
from dialmark.models.deployment import Deployment
from dialmark.store.files import digest
from dialmark.store.results import FUNCTION_BACKEND
from dialmark.text import unused_name

ReadingFunction = Callable[[bytes, str], Any]


class FunctionBackend(Backend):
    local = False  # a notebook's function can't move to another process

    @property
    def function(self) -> ReadingFunction:
        return self.model.row["function"]

    def revision_is_complete(self) -> bool:
        # What a function answers can depend on anything that it reaches, so only its author knows.
        return getattr(self.function, "revision", None) is not None

    def revision(self) -> str:
        if self.revision_is_complete():
            return str(self.function.revision)  # type: ignore[attr-defined]
        # So that a run isn't resumed after the function's own lines were edited.
        code = getattr(_unwrapped(self.function), "__code__", None)
        bound = getattr(self.function, "keywords", {}).values()  # of a functools.partial
        values = [*(code.co_consts if code else ()), *bound]
        literals = [value for value in values if isinstance(value, str | int | float)]
        return digest(code and (code.co_code, code.co_names), ascii(literals))[:6]

    async def ask(self, request: Request) -> Reply:
        text = await asyncio.to_thread(self.function, request.photo, request.prompt)
        if inspect.isawaitable(text):
            text = await text
        if isinstance(text, Reply):
            return text
        if not isinstance(text, str | int | float | None):
            raise RequestFailed(f"the function returned a {type(text).__name__}; return text")
        return Reply("" if text is None else str(text))


def function_deployment(function: ReadingFunction, taken: Container[str] = ()) -> Deployment:
    """Name a function after itself, with a number if another model has that name."""
    inner = _unwrapped(function)
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    try:
        inspect.signature(function).bind(b"", "")
    except TypeError:
        raise InputError(f"{name} must take two arguments: def {name}(photo, prompt).") from None
    name = unused_name(name, taken)
    return Deployment(FUNCTION_BACKEND, FunctionBackend, Model(name, name, {"function": function}))


def _unwrapped(function: ReadingFunction) -> ReadingFunction:
    return function.func if isinstance(function, functools.partial) else function
