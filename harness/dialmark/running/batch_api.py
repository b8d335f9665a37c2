"""Asking through a provider's batch API: a round of batches for each call of the chains."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from functools import partial

from dialmark.backend import (
    BackendError,
    BatchApi,
    ModelFailed,
    Reply,
    Request,
    RequestFailed,
    TryAgain,
)
from dialmark.models.contract import valid_reply
from dialmark.running.job import Job
from dialmark.running.ledger import Budget
from dialmark.running.retries import FAILURES, Retries
from dialmark.store.batches import Batch, BatchLog
from dialmark.store.replies import PendingCall

FIRST_POLL, LONGEST_POLL = 0.5, 60
BATCH_BYTES = 100_000_000  # a batch is built in memory
REQUEST_OVERHEAD = 1000
CLOCK_SKEW = 300


class BatchDispatcher:
    def __init__(self, job: Job, api: BatchApi, budget: Budget) -> None:
        self._job = job
        self._budget = budget
        self._api = api
        self._log = BatchLog(job.folder, job.deployment.key)
        self._retries = Retries(job.progress.count_retry)
        self._failures: Counter[str] = Counter()

    async def run(self) -> None:
        """Also without `--batch` it collects what earlier runs left open: that is paid for."""
        budget = self._budget
        for batch in self._log.open_batches():
            budget.hold(batch.max_cost)
        try:
            await self._collect_all()
            while self._job.prices.batch and (calls := self._next_calls()):
                await self._submit_round(calls)
                await self._collect_all()
        finally:
            for batch in self._log.open_batches():  # other models may be waiting for this money
                budget.settle(batch.max_cost, batch.max_cost)
        if self._job.prices.batch:
            self._job.progress.done = self._job.progress.total

    async def _collect_all(self) -> None:
        pause = FIRST_POLL
        while batches := self._log.open_batches():
            self._job.progress.note = "waiting for the provider's batch; safe to quit"
            for batch in batches:
                await self._collect(batch)
            if self._log.open_batches():
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, LONGEST_POLL)
        self._job.progress.note = ""

    def _next_calls(self) -> list[PendingCall]:
        missing = list(filter(None, map(self._job.replies.next_call, self._job.pending)))
        self._job.progress.done = len(self._job.pending) - len(missing)
        unique = {call.key: call for call in missing}
        return [call for key, call in unique.items() if self._failures[key] < FAILURES]

    async def _submit_round(self, calls: list[PendingCall]) -> None:
        """Submit as many of the calls as the budget has room for."""
        budget = self._budget
        most_requests, most_bytes = self._api.batch_limits
        requests: dict[str, Request] = {}
        size, max_cost = 0, 0.0
        self._job.progress.note = "submitting"
        await budget.wait_for(self._job.max_cost(calls[0]))
        for call in calls:
            try:
                request = self._job.request(call, await self._job.photos.jpeg(call.photo))
            except RequestFailed as error:
                self._fail(call.key, error)
                continue
            # Base64 takes a third more, and JSON up to six bytes for a character.
            weight = len(request.photo) * 4 // 3 + 6 * sum(map(len, call.turns)) + REQUEST_OVERHEAD
            if len(requests) == most_requests or size + weight > min(most_bytes, BATCH_BYTES):
                await self._submit(requests, max_cost)
                requests, size, max_cost = {}, 0, 0
            if not budget.fits(max_cost + self._job.max_cost(call)):
                break
            requests[call.key] = request
            size += weight
            max_cost += self._job.max_cost(call)
        await self._submit(requests, max_cost)

    async def _submit(self, requests: Mapping[str, Request], max_cost: float) -> None:
        if not requests:
            return
        batch = self._log.announce(list(requests), max_cost)
        self._budget.hold(max_cost)
        tried = False

        async def attempt() -> str:
            nonlocal tried
            # Submitting twice pays twice, and a failed attempt may have arrived all the same.
            found = await self._find(batch) if tried else None
            tried = True
            try:
                return found or await self._api.submit(requests)
            except (ModelFailed, RequestFailed) as refusal:
                self._close(batch, None, cost=0)
                raise ModelFailed(f"its batch was refused: {refusal}") from None

        self._log.update(batch, await self._retries.call(attempt))

    async def _find(self, batch: Batch) -> str | None:
        """The id of a batch whose submission was never confirmed, if it did arrive."""
        known = self._log.known_ids()
        recent = await self._api.recent_batches(batch.time - CLOCK_SKEW)
        # One that is still being validated has no size yet.
        found = (id for id, size in recent if id not in known and size in (len(batch.keys), 0))
        return next(found, None)

    async def _collect(self, batch: Batch) -> None:
        id = batch.id or await self._retries.call(partial(self._find, batch))
        if id is None:
            self._close(batch, None, cost=0)
            return
        outcomes = await self._retries.call(partial(self._api.collect, id))
        if outcomes is None:
            return
        if isinstance(outcomes, BackendError):
            self._close(batch, id, cost=0)
            raise outcomes
        if outcomes and outcomes.keys().isdisjoint(batch.keys):
            # `_find` met someone else's batch of the same size. Note it, and look again.
            self._log.update(self._log.announce([], 0), id, closed=True)
            self._log.update(batch, None)
            return
        share = batch.max_cost / len(batch.keys)
        absent = TryAgain("its batch ended without it")
        costs = [self._store_outcome(key, outcomes.get(key, absent), share) for key in batch.keys]
        self._close(batch, id, sum(costs))
        for outcome in outcomes.values():
            if isinstance(outcome, ModelFailed):
                raise outcome

    def _store_outcome(self, key: str, outcome: Reply | BackendError, max_cost: float) -> float:
        if isinstance(outcome, Reply):
            cost = self._job.store_reply(key, valid_reply(outcome), None)
            return self._budget.charge(self._job, cost, max_cost)
        self._failures[key] += 1
        if isinstance(outcome, TryAgain) and self._failures[key] < FAILURES:
            self._job.progress.count_retry(outcome)
        else:
            self._fail(key, outcome)
        return 0

    def _fail(self, key: str, error: BackendError) -> None:
        self._failures[key] = FAILURES
        self._job.store_error(key, error)

    def _close(self, batch: Batch, id: str | None, cost: float) -> None:
        self._log.update(batch, id, closed=True)
        self._budget.settle(batch.max_cost, cost)
