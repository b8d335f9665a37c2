"""Stopping a run: the first signal waits for the calls in flight, and the second quits."""

import asyncio
import logging
import signal
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from dialmark.text import plural

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """Carries a user's function's KeyboardInterrupt or SystemExit, which would break the loop."""


class InFlight:
    """The requests that a server is working on, and may bill for whether we wait or not."""

    def __init__(self) -> None:
        self._count = 0
        self._stopping = False
        self._ended = asyncio.Event()

    @asynccontextmanager
    async def request(self) -> AsyncIterator[None]:
        """Count the block as a request. Once the run is stopping, wait to be cancelled instead."""
        if self._stopping:
            await asyncio.Future()
        self._count += 1
        try:
            yield
        finally:
            self._count -= 1
            self._ended.set()

    async def drain(self) -> None:
        """Let no further request start, and wait for those that have."""
        self._stopping = True
        if self._count:
            message = "Stopping after %s in flight. Interrupt again to quit without waiting."
            log.warning(message, plural(self._count, "call"))
        while self._count:
            self._ended.clear()
            await self._ended.wait()


def run_interruptibly(work: Coroutine[Any, Any, None], in_flight: InFlight) -> None:
    """Run a coroutine on a new thread, since a notebook's thread already has an event loop."""
    outcome: Future[None] = Future()
    started: Future[asyncio.Task[None]] = Future()

    async def main() -> None:
        started.set_result(task := asyncio.create_task(work))
        try:
            await task
            outcome.set_result(None)
        except Interrupted as wrapper:
            outcome.set_exception(wrapper.__cause__)
        except BaseException as error:
            outcome.set_exception(error)

    with _termination_as_exit():
        threading.Thread(target=asyncio.run, args=(main(),), daemon=True).start()
        try:
            _wait_for_any(outcome)
        except (KeyboardInterrupt, SystemExit):
            task = started.result()
            with suppress(RuntimeError):  # the loop has ended meanwhile
                try:
                    drained = asyncio.run_coroutine_threadsafe(in_flight.drain(), task.get_loop())
                    _wait_for_any(outcome, drained)
                finally:
                    task.get_loop().call_soon_threadsafe(task.cancel)
                    _wait_for_any(outcome)  # which takes as long as the models' processes to end
            raise
    outcome.result()


def _wait_for_any(*futures: Future[None]) -> None:
    # An endless wait can't be interrupted on Windows.
    while not wait(futures, timeout=0.1, return_when="FIRST_COMPLETED").done:
        pass


@contextmanager
def _termination_as_exit() -> Iterator[None]:
    """Make SIGTERM and SIGHUP stop the run as Ctrl-C does, unless the program handles them."""

    def exit_on(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    ours = [each for each in signals if on_main_thread and signal.getsignal(each) == signal.SIG_DFL]
    for each in ours:
        signal.signal(each, exit_on)
    try:
        yield
    finally:
        for each in ours:
            signal.signal(each, signal.SIG_DFL)
