"""Asking one model directly: many chains at once, each reply stored as it arrives."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Protocol
from weakref import WeakValueDictionary

from dialmark.backend import ModelFailed, Reply, Request, RequestFailed, TryAgain
from dialmark.running.calls import Calls
from dialmark.running.faults import checked, typed
from dialmark.running.pacing import Pacer
from dialmark.running.retrying import Retries
from dialmark.store.replies import Chain, Step

SPARE_CHAINS = 32  # read their photo or wait out a retry, so that a server is never idle for those


class Host(Protocol):
    """Where a model lives: a backend itself, or a stand-in for one in another process."""

    def capacity(self) -> int: ...
    async def open(self) -> None: ...
    async def ask(self, request: Request) -> Reply: ...
    async def close(self) -> None: ...


class Asker:
    def __init__(self, calls: Calls, host: Host, pacer: Pacer | None) -> None:
        """Without a pacer the model is a local one, and gets as many chains as it can hold."""
        self._calls = calls
        self._job = calls.job
        self._host = host
        self._pacer = pacer
        self._retries = Retries(self._job.tally)
        self._failure: ModelFailed | None = None
        self._first_call = asyncio.Lock()
        # Chains can share a call, as when two prompts begin alike. It is made once.
        self._making: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self) -> None:
        """When the model fails no more is sent, but calls in flight are awaited: they are paid."""
        running: set[asyncio.Task[None]] = set()
        room = asyncio.Event()

        def finished(task: asyncio.Task[None]) -> None:
            running.discard(task)
            room.set()

        async with asyncio.TaskGroup() as group:
            for chain in self._job.pending:
                while len(running) >= self._width():
                    room.clear()
                    await room.wait()
                if self._failure:
                    break
                task = group.create_task(self._finish(chain))
                running.add(task)
                task.add_done_callback(finished)
        if self._failure:
            raise self._failure

    def _width(self) -> float:
        return self._pacer.level + SPARE_CHAINS if self._pacer else self._host.capacity()

    async def _finish(self, chain: Chain) -> None:
        photo = b""
        while step := self._job.replies.follow(chain)[1]:
            try:
                photo = photo or await self._calls.photo(chain)
                async with self._making.setdefault(step.key, asyncio.Lock()):
                    if step.key not in self._job.replies.replies:
                        await self._retries.call(partial(self._learn_the_price, chain, step, photo))
            except RequestFailed as error:
                self._calls.store_error(step.key, error)
                break
            except ModelFailed as error:
                self._stop(error)
                return
        self._job.tally.done += 1

    async def _learn_the_price(self, chain: Chain, step: Step, photo: bytes) -> None:
        """Under a budget one call goes first, in case the provider counts more than we expect."""
        calls = self._calls
        if calls.budget.strict and self._job.prices.billed and calls.dearest is None:
            async with self._first_call:
                if calls.dearest is None:
                    return await self._attempt(chain, step, photo)
        return await self._attempt(chain, step, photo)

    async def _attempt(self, chain: Chain, step: Step, photo: bytes) -> None:
        budget = self._calls.budget
        async with self._slot():
            deposit = self._calls.deposit(chain, step)
            await budget.wait_for(deposit)
            if self._failure:
                raise ModelFailed(str(self._failure))
            budget.hold(deposit)
            cost: float | None = 0
            try:
                reply, seconds = await self._ask(self._calls.request(chain, step, photo))
                cost = self._calls.store(step.key, reply, seconds, batch=False)
            except TryAgain as fault:
                cost = None if fault.billed and budget.strict else 0
                raise
            finally:
                budget.settle(deposit, deposit if cost is None else cost)
        if reply.picture:
            self._calls.store_picture(chain, reply.picture)

    async def _ask(self, request: Request) -> tuple[Reply, float]:
        started = time.monotonic()
        try:
            reply = checked(await self._host.ask(request))
        except Exception as error:
            fault = typed(error)
            if self._pacer and isinstance(fault, TryAgain) and fault.overloaded:
                self._pacer.turned_away()
            if isinstance(fault, ModelFailed):
                self._stop(fault)  # before this slot goes to the next call
            raise fault from None
        seconds = time.monotonic() - started
        if self._pacer:
            self._pacer.answered(seconds)
        return reply, seconds

    def _slot(self) -> AbstractAsyncContextManager[None]:
        return self._pacer.slot() if self._pacer and not self._failure else nullcontext()

    def _stop(self, failure: ModelFailed) -> None:
        self._failure = self._failure or failure
        self._retries.stopped.set()
