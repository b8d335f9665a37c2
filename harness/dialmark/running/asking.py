"""Asking one model directly: many chains at once, each reply stored as it arrives."""

import asyncio
import time
from contextlib import nullcontext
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
        self._running: set[asyncio.Task[None]] = set()
        self._in_flight: set[object] = set()
        self._elapsed, self._last_look = 0.0, time.monotonic()
        self._first_call = asyncio.Lock()
        # Chains can share a call, as when two prompts begin alike. It is made once.
        self._making: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self) -> None:
        """When the model fails no more is sent, but calls in flight are awaited: they are paid."""
        room = asyncio.Event()

        def finished(task: asyncio.Task[None]) -> None:
            self._running.discard(task)
            room.set()

        async with asyncio.TaskGroup() as group:
            for chain in self._job.pending:
                while len(self._running) >= self._width():
                    room.clear()
                    await room.wait()
                if self._failure:
                    break
                task = group.create_task(self._finish(chain))
                self._running.add(task)
                task.add_done_callback(finished)
        if self._failure:
            raise self._failure

    def _width(self) -> float:
        return self._pacer.level + SPARE_CHAINS if self._pacer else self._host.capacity()

    async def _finish(self, chain: Chain) -> None:
        photo = b""
        while step := self._job.replies.follow(chain)[1]:
            if self._failure:
                return
            try:
                photo = photo or await self._calls.photo(chain)
                async with self._making.setdefault(step.key, asyncio.Lock()):
                    if step.key not in self._job.replies.replies:
                        await self._retries.call(partial(self._in_turn, chain, step, photo))
            except RequestFailed as error:
                self._calls.store_error(step.key, error)
                break
            except ModelFailed as error:
                self._stop(error)
                return
        self._job.tally.advance()

    async def _in_turn(self, chain: Chain, step: Step, photo: bytes) -> None:
        """Under a budget one call goes first, in case the provider counts more than we expect."""
        calls = self._calls
        if calls.budget.strict and self._job.prices.billed and calls.dearest is None:
            async with self._first_call:
                if calls.dearest is None:
                    return await self._attempt(chain, step, photo)
        return await self._attempt(chain, step, photo)

    async def _attempt(self, chain: Chain, step: Step, photo: bytes) -> None:
        calls, budget = self._calls, self._calls.budget
        async with self._pacer.slot() if self._pacer else nullcontext():
            deposit = calls.deposit(chain, step)
            await budget.wait_for(deposit)
            budget.hold(deposit)
            cost = 0.0
            try:
                reply, seconds = await self._ask(calls.request(chain, step, photo))
                cost = calls.store(step.key, reply, seconds, deposit)
            except TryAgain as fault:
                cost = deposit if fault.billed and budget.strict else 0
                raise self._failure or fault from None
            finally:
                budget.settle(deposit, cost)
        if reply.picture:
            calls.store_picture(chain, reply.picture)

    async def _ask(self, request: Request) -> tuple[Reply, float]:
        started = self._clock()
        self._in_flight.add(asyncio.current_task())
        try:
            reply = checked(await self._host.ask(request))
        except Exception as error:
            fault = typed(error)
            if self._pacer and isinstance(fault, TryAgain) and fault.overloaded:
                self._pacer.turned_away()
            raise fault from None
        finally:
            seconds = self._clock() - started
            self._in_flight.remove(asyncio.current_task())
        if self._pacer:
            self._pacer.answered(seconds)
        return reply, seconds

    def _clock(self) -> float:
        """A local model's calls share its time, or their seconds would measure only our queue."""
        now = time.monotonic()
        self._elapsed += (now - self._last_look) / (1 if self._pacer else len(self._in_flight) or 1)
        self._last_look = now
        return self._elapsed

    def _stop(self, failure: ModelFailed) -> None:
        self._failure = self._failure or failure
        for task in self._running - self._in_flight:
            task.cancel()
