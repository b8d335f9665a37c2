"""A check that a backend keeps the contract, for its author's tests.

def test_conforms():
    check_backend("mine:some-model")
"""

import asyncio
import pickle
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import msgspec
from PIL import Image, ImageDraw

from dialmark.backend import Backend, BackendError, Reply, Request, RequestFailed, TryAgain
from dialmark.running.asking import Host
from dialmark.running.choosing import choose
from dialmark.running.faults import checked
from dialmark.running.hosts.process import ProcessHost
from dialmark.running.options import Options
from dialmark.running.readers import Reader, with_revision
from dialmark.running.scheduler import wait_for

QUESTION = "What does this gauge read?"


def check_backend(model: str, settings: Mapping[str, Any] | None = None) -> None:
    """Ask `model`, named as in `--models`, a few real questions. Raises AssertionError."""
    readers, skips = choose([model], Options(settings=settings or {}))
    _require(readers, f"it can't be loaded: {skips and skips[0].reason}")
    reader = with_revision(readers[0])
    _require(not reader.obstacle, f"it can't run here: {reader.obstacle}")
    _check_planning(reader)
    try:
        wait_for(_check_asking(reader), lambda: None)
    except BackendError as error:
        raise AssertionError(f"a plain request failed: {error}") from error


def _check_planning(reader: Reader) -> None:
    backend: Backend = reader.build()
    _require(backend.settings == reader.settings, "built from its own settings, it changes them")
    _require(isinstance(reader.revision, str), "`revision` must return text or None")
    _require(with_revision(reader).revision == reader.revision, "`revision` keeps changing")
    try:
        msgspec.json.encode(reader.settings)
    except TypeError as error:
        raise AssertionError(f"settings are stored, so they must be JSON: {error}") from error
    if backend.local:
        try:
            pickle.dumps(reader)
        except (pickle.PicklingError, AttributeError) as error:
            raise AssertionError("a local backend must be a module's top-level class") from error


async def _check_asking(reader: Reader) -> None:
    backend = reader.backend
    host: Host = ProcessHost(reader) if backend.local else reader.build()
    turns = (QUESTION,) if backend.takes_prompt else ("",)
    requests = [Request(_dial((320, 240)), turns), Request(_dial((32, 48)), turns)]
    if backend.takes_prompt:
        requests.append(Request(requests[0].photo, ("What is this?", "A gauge.", QUESTION)))
    if backend.can_constrain:
        requests.append(Request(requests[0].photo, turns, constrain=True))
    room = asyncio.Semaphore(len(requests) if reader.server else reader.capacity)

    async def ask(request: Request) -> Reply:
        async with room:
            return checked(await host.ask(request))

    try:
        await host.open()
        for request, reply in zip(requests, await asyncio.gather(*map(ask, requests)), strict=True):
            _check_reply(request, reply)
        try:
            reply = await ask(Request(b"not a photo", turns))
        except (RequestFailed, TryAgain):
            await ask(requests[0])  # one bad request must not end the model
        else:
            raise AssertionError(
                f"a corrupt photo must raise RequestFailed, not get {reply.text!r}"
            )
    finally:
        await host.close()


def _check_reply(request: Request, reply: Reply) -> None:
    counts = (reply.input_tokens or 0, reply.output_tokens or 0, reply.cached_tokens)
    _require(min(counts) >= 0, "a count of tokens is negative")
    _require(reply.cached_tokens <= counts[0], "`input_tokens` must include the cached ones")
    _require(
        not request.constrain or "<result>" in reply.text,
        f"a constrained reply has no <result>: {reply.text!r}",
    )


def _dial(size: tuple[int, int]) -> bytes:
    image = Image.new("RGB", size, "white")
    centre, radius = (size[0] / 2, size[1] / 2), min(size) * 0.4
    draw = ImageDraw.Draw(image)
    draw.circle(centre, radius, outline="black", width=2)
    draw.line((centre, (centre[0], centre[1] - radius * 0.9)), fill="red", width=2)
    file = BytesIO()
    image.save(file, "JPEG")
    return file.getvalue()


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)
