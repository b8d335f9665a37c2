"""Holding what a backend returns or raises to the contract in `dialmark.backend`."""

import math
from dataclasses import replace
from typing import Any, get_args

from dialmark.backend import BackendError, ModelFailed, Reply, RequestFailed, Stop
from dialmark.text import printable, without_secrets

LONGEST_ERROR = 1000
LONGEST_REPLY = 500_000  # characters, which is more than 128,000 tokens come to


def describe_error(error: BaseException) -> str:
    """Return the error as one line that is safe to show."""
    text = str(error) if isinstance(error, BackendError) else f"{type(error).__name__}: {error}"
    return printable(without_secrets(text).strip()[:LONGEST_ERROR])


def as_backend_error(error: Exception, kind: type[BackendError] = RequestFailed) -> BackendError:
    """Turn an exception from outside the contract into one of this kind."""
    if isinstance(error, BackendError):
        return error
    converted = kind(describe_error(error))
    converted.billed = True  # nobody knows how far the call got
    return converted


def valid_reply(reply: Any) -> Reply:
    """Return the reply in a form that can be stored, or stop a model that breaks the contract."""
    if not (isinstance(reply, Reply) and isinstance(reply.text, str)):
        raise ModelFailed("the backend's `ask` must return dialmark.backend.Reply(text)")
    if reply.stop not in get_args(Stop):
        raise ModelFailed(f"a reply's `stop` must be one of {get_args(Stop)}, not {reply.stop!r}")
    return replace(
        reply,
        text=reply.text[:LONGEST_REPLY].encode(errors="replace").decode(),
        stop="length" if len(reply.text) > LONGEST_REPLY else reply.stop,
        cost=float(reply.cost) if reply.cost is not None and 0 <= reply.cost < math.inf else None,
        input_tokens=None if reply.input_tokens is None else int(reply.input_tokens),
        output_tokens=None if reply.output_tokens is None else int(reply.output_tokens),
        version=None if reply.version is None else str(reply.version),
    )
