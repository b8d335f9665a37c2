"""Holding backends to their contract, and keeping secrets out of what they report."""

import os
import re
from dataclasses import replace
from typing import Any, get_args

from dialmark.backend import BackendError, ModelFailed, Reply, RequestFailed, Stop

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.I)
FOLDERS = re.compile(r"(?<![\w/:.~-])(?:[A-Za-z]:\\|/)(?:[^\s/\\'\"]+[/\\])+(?=[^\s/\\])")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


def describe(error: BaseException) -> str:
    """One line that is safe to show."""
    text = str(error) if isinstance(error, BackendError) else f"{type(error).__name__}: {error}"
    for name, value in os.environ.items():
        if SECRET_NAME.search(name) and len(value.strip()) >= 8:
            text = text.replace(value.strip(), f"[{name}]")
    return CONTROL.sub(" ", text).strip()[:1000]


def for_storing(message: str) -> str:
    """Output folders get published, so they don't tell where files lie."""
    return FOLDERS.sub(".../", message)


def typed(error: Exception, otherwise: type[BackendError] = RequestFailed) -> BackendError:
    """An exception outside the contract fails its request, and never passes for a reply."""
    return error if isinstance(error, BackendError) else otherwise(describe(error))


def checked(reply: Any) -> Reply:
    """The reply in a form that can be stored."""
    if not (isinstance(reply, Reply) and isinstance(reply.text, str)):
        raise ModelFailed("the backend's `ask` must return dialmark.backend.Reply(text)")
    if reply.stop not in get_args(Stop):
        raise ModelFailed(f"a reply's `stop` must be one of {get_args(Stop)}, not {reply.stop!r}")
    return replace(
        reply,
        text=reply.text.encode(errors="replace").decode(),
        input_tokens=None if reply.input_tokens is None else int(reply.input_tokens),
        output_tokens=None if reply.output_tokens is None else int(reply.output_tokens),
        version=None if reply.version is None else str(reply.version),
    )
