"""Running a plan: servers side by side, and this machine's models one after another."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from dialmark.backend import BackendError, BatchApi, ModelFailed
from dialmark.running.asking import Asker, Host
from dialmark.running.batching import Batcher
from dialmark.running.budget import Budget
from dialmark.running.calls import Calls
from dialmark.running.faults import describe, for_storing, typed
from dialmark.running.pacing import Pacer
from dialmark.running.plan import Plan
from dialmark.running.readers import Reader
from dialmark.running.shelf import Shelf
from dialmark.store.folder import OutputFolder
from dialmark.store.replies import ANY_CALL

OPEN_FILES = 8192

# Gives a local model its host, and the name of the place: models in one place take turns.
Place = Callable[[Reader], tuple[Host, str]]


async def ask_all(
    plan: Plan,
    shelf: Shelf,
    folder: OutputFolder,
    budget: Budget,
    place: Place,
    concurrency: int | None,
) -> None:
    _allow_many_sockets()
    pacers: dict[str, Pacer] = defaultdict(lambda: Pacer(concurrency))
    turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def work(calls: Calls) -> None:
        reader = calls.job.reader
        # Two names for one reader take turns too, so that the second finds the replies stored.
        host, where = place(reader) if reader.backend.local else (reader.build(), reader.key)
        paced = reader.server is not None and not reader.backend.local
        async with turns[where]:
            await _work(calls, host, pacers[str(reader.server)] if paced else None)

    try:
        async with asyncio.TaskGroup() as group:
            for job in plan.jobs:
                if job.pending:
                    group.create_task(work(Calls(job, shelf, folder, budget)))
    except BaseExceptionGroup as errors:
        first: BaseException = errors
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from None  # such as a full disk, which every task meets


def _allow_many_sockets() -> None:
    """The usual soft limits, 256 or 1,024 open files, are below what a few servers take."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            wanted = OPEN_FILES if hard < 0 else min(OPEN_FILES, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


async def _work(calls: Calls, host: Host, pacer: Pacer | None) -> None:
    job, tally = calls.job, calls.job.tally
    tally.activity = "downloading" if job.reader.download_bytes != 0 else "loading"
    if job.replies.errors.get(ANY_CALL):
        job.replies.add_error(ANY_CALL, "")
    try:
        try:
            await host.open()
        except Exception as error:
            raise typed(error, ModelFailed) from None
        tally.begin()
        if isinstance(host, BatchApi):
            await Batcher(calls, host).run()
        if not job.prices.batch:
            await Asker(calls, host, pacer).run()
    except BackendError as error:
        tally.failure = describe(error)
        job.replies.add_error(ANY_CALL, for_storing(tally.failure))
    finally:
        with suppress(Exception):  # the replies are stored, whatever tidying up does
            await host.close()


def wait_for(work: Coroutine[Any, Any, None], tick: Callable[[], None]) -> None:
    """Run on a thread of its own, since a notebook's thread already has an event loop.

    Ctrl-C cancels the work and waits for it to stop its processes.
    """
    outcome: Future[None] = Future()
    started: Future[asyncio.Task[None] | None] = Future()

    async def main() -> None:
        started.set_result(asyncio.current_task())
        try:
            await work
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=asyncio.run, args=(main(),), daemon=True).start()
    try:
        while not wait([outcome], timeout=0.1).done:
            tick()
    finally:
        if not outcome.done() and (task := started.result()):
            task.get_loop().call_soon_threadsafe(task.cancel)
            wait([outcome])
    tick()
    outcome.result()
