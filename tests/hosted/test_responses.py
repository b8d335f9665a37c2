"""Responses that never end, or that are far too large."""

import asyncio
import tracemalloc
import zlib

import pytest
from aiohttp import web

from dialmark.backend import BackendError, Model, Request, RequestFailed, TryAgain
from dialmark_backends.anthropic import AnthropicBackend
from dialmark_backends.endpoint import EndpointBackend
from dialmark_backends.gemini import GeminiBackend
from dialmark_backends.openai import OpenAIBackend
from dialmark_backends.remote.base import LARGEST_RESPONSE

pytestmark = pytest.mark.parametrize(
    "backend", [OpenAIBackend, AnthropicBackend, GeminiBackend, EndpointBackend]
)


def endless(piece, pause=0, status=200):
    async def pieces():
        while True:
            yield piece
            await asyncio.sleep(pause)

    return web.Response(body=pieces(), status=status)


@pytest.fixture(scope="module")
def packed_200_mb():
    packer = zlib.compressobj(wbits=31)  # as gzip
    return b"".join(packer.compress(b" " * 10**6) for _ in range(200)) + packer.flush()


@pytest.fixture
def fault_of_a_call(server, backend):
    async def ask(settings):
        id = f"m@{server.url}/v1" if backend is EndpointBackend else "m"
        built = backend(Model("m", id), settings)
        await built.open()
        try:
            with pytest.raises(BackendError) as raised:
                await built.ask(Request(b"photo", ("?",)))
        finally:
            await built.close()
        return raised.value

    return lambda **settings: asyncio.run(ask(settings))


def test_the_timeout_fires_on_a_body_that_trickles(server, fault_of_a_call):
    server.fault = lambda seen: endless(b" ", pause=0.01)
    fault = fault_of_a_call(timeout=0.2)
    assert isinstance(fault, TryAgain) and fault.timed_out and fault.billed
    assert "within 0.2 seconds" in str(fault)


@pytest.mark.parametrize("packed", [False, True])
def test_a_huge_response_is_dropped_in_bounded_memory(
    server, fault_of_a_call, packed, packed_200_mb
):
    server.fault = lambda seen: (
        web.Response(body=packed_200_mb, headers={"Content-Encoding": "gzip"})
        if packed
        else endless(b" " * 65536)
    )
    tracemalloc.start()
    try:
        fault = fault_of_a_call()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert isinstance(fault, RequestFailed) and fault.billed and "larger than 4 MB" in str(fault)
    assert peak < 4 * LARGEST_RESPONSE


def test_a_huge_error_page_keeps_the_meaning_of_its_status(server, fault_of_a_call):
    server.fault = lambda seen: endless(b"busy" * 16384, status=503)
    fault = fault_of_a_call()
    assert fault.overloaded and not fault.billed and len(str(fault)) < 400
