"""The program that runs in a local model's process.

It reads pickled calls and writes their pickled outcomes.
"""

import asyncio
import os
import pickle
import sys
import threading
import traceback
from typing import IO, Any

from dialmark.backend import ModelFailed, RequestFailed
from dialmark.models.contract import as_backend_error, valid_reply

LENGTH_BYTES = 8
GRACE_SECONDS = 2


def frame(message: Any) -> bytes:
    content = pickle.dumps(message)
    return len(content).to_bytes(LENGTH_BYTES) + content


def _read(stream: IO[bytes]) -> Any:
    return pickle.loads(stream.read(int.from_bytes(stream.read(LENGTH_BYTES))))


async def _serve(calls: IO[bytes], outcomes: IO[bytes]) -> None:
    sys.path[:] = _read(calls)  # the harness may have found the backend on a path of its own
    backend = _read(calls).build()
    loop = asyncio.get_running_loop()

    async def answer(number: int, method: str, arguments: tuple[Any, ...]) -> None:
        try:
            outcome = await getattr(backend, method)(*arguments)
            outcome = valid_reply(outcome) if method == "ask" else None
        except Exception as error:
            traceback.print_exc()
            outcome = as_backend_error(error, RequestFailed if method == "ask" else ModelFailed)
        outcomes.write(frame((number, outcome)))
        outcomes.flush()

    def listen() -> None:
        """On a thread, to notice that the harness is gone while a model holds up the loop."""
        try:
            while True:
                asyncio.run_coroutine_threadsafe(answer(*_read(calls)), loop)
        finally:
            if hasattr(os, "killpg"):  # an engine's children too, as `process._end` would
                sweep = f"trap '' TERM; kill 0; sleep {GRACE_SECONDS}; kill -KILL 0"
                os.execv("/bin/sh", ["sh", "-c", sweep])
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    await asyncio.Event().wait()


def main() -> None:
    # Libraries print and read as they like, so the real pipes are moved out of their way.
    calls, outcomes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        asyncio.run(_serve(calls, outcomes))
    finally:
        traceback.print_exc()
        os._exit(1)  # a normal exit would wait for the thread that reads


if __name__ == "__main__":
    main()
