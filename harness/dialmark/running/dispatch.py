"""Sending calls and storing replies: servers side by side, and local models one after another."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from dialmark.backend import (
    Backend,
    BackendError,
    BatchApi,
    ModelFailed,
    Reply,
    Request,
    RequestFailed,
    TryAgain,
)
from dialmark.models.contract import as_backend_error, valid_reply
from dialmark.running.batch_api import BatchDispatcher
from dialmark.running.job import Job
from dialmark.running.ledger import Budget
from dialmark.running.retries import Retries
from dialmark.running.throttle import Throttle
from dialmark.running.workers.machine import Machine
from dialmark.store.replies import ANY_CALL, Chain, PendingCall

OPEN_FILES = 8192
SPARE_CHAINS = 32  # read their photo or wait out a retry, so that a server is never idle for those


async def dispatch(
    jobs: Sequence[Job], machine: Machine, budget: Budget, concurrency: int | None
) -> None:
    """Carry out the jobs. A job that fails records why, and the others go on."""
    _allow_many_sockets()
    throttles: dict[str, Throttle] = defaultdict(lambda: Throttle(concurrency))
    locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run_in_turn(job: Job) -> None:
        deployment = job.deployment
        local, server = deployment.backend.local, deployment.server
        backend = machine.worker(job, jobs) if local else deployment.build()
        # Two names for one deployment take turns too, so that the second finds the replies stored.
        async with locks["local" if local and machine.one_at_a_time else deployment.key]:
            await run_job(job, backend, budget, throttles[server] if server and not local else None)

    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(run_in_turn(job))
    except BaseExceptionGroup as errors:
        first: BaseException = errors
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from None  # such as a full disk, which every task meets


async def run_job(job: Job, backend: Backend, budget: Budget, throttle: Throttle | None) -> None:
    """Open the backend, make the job's calls in batches or directly, and close it."""
    progress = job.progress
    progress.running = True
    progress.note = "downloading" if job.deployment.download_bytes != 0 else "loading"
    if job.replies.errors.get(ANY_CALL):
        job.replies.add_error(ANY_CALL, "")
    try:
        try:
            await backend.open()
        except Exception as error:
            raise as_backend_error(error, ModelFailed) from None
        progress.note = ""
        progress.start()
        if isinstance(backend, BatchApi):
            await BatchDispatcher(job, backend, budget).run()
        if not job.prices.batch:
            await Dispatcher(job, backend, budget, throttle).run()
    except BackendError as error:
        job.store_failure(error)
    finally:
        progress.running = False
        with suppress(Exception):  # the replies are stored, whatever tidying up does
            await backend.close()


class Dispatcher:
    """Makes one job's calls, many chains at once, and stores each reply as it arrives."""

    def __init__(
        self, job: Job, backend: Backend, budget: Budget, throttle: Throttle | None
    ) -> None:
        """Without a throttle the model is a local one, and gets as many chains as it can hold."""
        self._job = job
        self._backend = backend
        self._budget = budget
        self._throttle = throttle
        self._retries = Retries(job.progress.count_retry)
        self._failure: ModelFailed | None = None
        self._chains: set[asyncio.Task[None]] = set()
        self._in_flight: set[object] = set()  # those of `_chains` that await a reply
        self._loop = asyncio.get_running_loop()
        self._elapsed, self._last_look = 0.0, self._loop.time()
        self._first_call = asyncio.Lock()
        # Chains can share a call, as when two prompts begin alike. It is made once.
        self._call_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self) -> None:
        """When the model fails no more is sent, but calls in flight are awaited: they are paid."""
        room = asyncio.Event()

        def finished(task: asyncio.Task[None]) -> None:
            self._chains.discard(task)
            room.set()

        async with asyncio.TaskGroup() as group:
            for chain in self._job.pending:
                while len(self._chains) >= self._most_chains():
                    room.clear()
                    await room.wait()
                if self._failure:
                    break
                task = group.create_task(self._finish_chain(chain))
                self._chains.add(task)
                task.add_done_callback(finished)
        if self._failure:
            raise self._failure

    def _most_chains(self) -> float:
        if self._throttle:
            return self._throttle.concurrency + SPARE_CHAINS
        return self._backend.capacity()

    async def _finish_chain(self, chain: Chain) -> None:
        job, photo = self._job, b""
        while call := job.replies.next_call(chain):
            if self._failure:
                return
            try:
                photo = photo or await job.photos.jpeg(chain.photo)
                async with self._call_locks.setdefault(call.key, asyncio.Lock()):
                    if call.key not in job.replies.replies:
                        await self._retries.call(partial(self._attempt, call, photo))
            except RequestFailed as error:
                job.store_error(call.key, error)
                break
            except ModelFailed as error:
                self._stop(error)
                return
        job.progress.advance()

    async def _attempt(self, call: PendingCall, photo: bytes) -> None:
        """Under a budget one call goes first, in case the provider counts more than we expect."""
        job = self._job
        if self._budget.strict and job.deployment.billed and job.highest_cost is None:
            async with self._first_call:
                if job.highest_cost is None:
                    return await self._send_and_store(call, photo)
        return await self._send_and_store(call, photo)

    async def _send_and_store(self, call: PendingCall, photo: bytes) -> None:
        job, budget = self._job, self._budget
        async with self._throttle.slot() if self._throttle else nullcontext():
            max_cost = job.max_cost(call)
            await budget.wait_for(max_cost)
            budget.hold(max_cost)
            cost = 0.0
            try:
                reply, seconds = await self._send(job.request(call, photo))
                cost = budget.charge(job, job.store_reply(call.key, reply, seconds), max_cost)
            except TryAgain as fault:
                cost = max_cost if fault.billed and budget.strict else 0
                raise self._failure or fault from None
            finally:
                budget.settle(max_cost, cost)
        if reply.picture:
            job.store_picture(call, reply.picture)

    async def _send(self, request: Request) -> tuple[Reply, float]:
        """Return the reply and the seconds that it took."""
        started = self._clock()
        self._in_flight.add(asyncio.current_task())
        try:
            reply = valid_reply(await self._backend.ask(request))
        except Exception as error:
            fault = as_backend_error(error)
            if self._throttle and isinstance(fault, TryAgain) and fault.overloaded:
                self._throttle.rate_limited()
            raise fault from None
        finally:
            seconds = self._clock() - started
            self._in_flight.remove(asyncio.current_task())
        if self._throttle:
            self._throttle.answered(seconds)
        return reply, seconds

    def _clock(self) -> float:
        """A local model's calls share its time, or their seconds would measure only our queue."""
        now, sharing = self._loop.time(), 1 if self._throttle else len(self._in_flight) or 1
        self._elapsed += (now - self._last_look) / sharing
        self._last_look = now
        return self._elapsed

    def _stop(self, failure: ModelFailed) -> None:
        self._failure = self._failure or failure
        for task in self._chains - self._in_flight:
            task.cancel()


def run_on_thread(work: Coroutine[Any, Any, None]) -> None:
    """Run a coroutine on a new thread, since a notebook's thread already has an event loop.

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
        while not outcome.done():
            wait([outcome], timeout=0.1)  # an endless wait can't be interrupted on Windows
    finally:
        if not outcome.done() and (task := started.result()):
            task.get_loop().call_soon_threadsafe(task.cancel)
            wait([outcome])
    outcome.result()


def _allow_many_sockets() -> None:
    """The usual soft limits, 256 or 1,024 open files, are below what a few servers take."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            wanted = OPEN_FILES if hard < 0 else min(OPEN_FILES, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
