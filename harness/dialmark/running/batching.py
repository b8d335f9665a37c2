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
from dialmark.running.calls import Calls
from dialmark.running.faults import checked
from dialmark.running.retrying import FAILURES, Retries
from dialmark.store.batches import Batch, BatchLedger
from dialmark.store.replies import Chain, Step

FIRST_POLL, LONGEST_POLL = 0.5, 60
BATCH_BYTES = 100_000_000  # a batch is built in memory
REQUEST_OVERHEAD = 1000
CLOCK_SKEW = 300


class Batcher:
    def __init__(self, calls: Calls, api: BatchApi) -> None:
        self._calls = calls
        self._job = calls.job
        self._api = api
        self._ledger = BatchLedger(calls.folder, self._job.reader.key)
        self._retries = Retries(self._job.tally)
        self._failures: Counter[str] = Counter()

    async def run(self) -> None:
        """Also without `--batch` it collects what earlier runs left open: that is paid for."""
        budget = self._calls.budget
        for batch in self._ledger.open_batches():
            budget.hold(batch.deposit)
        try:
            await self._collect_all()
            while self._job.prices.batch and (steps := self._next_steps()):
                await self._submit_round(steps)
                await self._collect_all()
        finally:
            for batch in self._ledger.open_batches():  # other models may be waiting for this money
                budget.settle(batch.deposit, batch.deposit)
        if self._job.prices.batch:
            self._job.tally.done = self._job.tally.total

    async def _collect_all(self) -> None:
        pause = FIRST_POLL
        while batches := self._ledger.open_batches():
            self._job.tally.activity = "waiting for the provider's batch; safe to quit"
            for batch in batches:
                await self._collect(batch)
            if self._ledger.open_batches():
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, LONGEST_POLL)
        self._job.tally.activity = ""

    def _next_steps(self) -> list[tuple[Chain, Step]]:
        missing = [(c, step) for c in self._job.pending if (step := self._job.replies.follow(c)[1])]
        self._job.tally.done = len(self._job.pending) - len(missing)
        unique = {step.key: (chain, step) for chain, step in missing}
        return [pair for key, pair in unique.items() if self._failures[key] < FAILURES]

    async def _submit_round(self, steps: list[tuple[Chain, Step]]) -> None:
        """Submit as many of the calls as the budget has room for."""
        budget = self._calls.budget
        most_requests, most_bytes = self._api.batch_limits
        requests: dict[str, Request] = {}
        size, deposit = 0, 0.0
        self._job.tally.activity = "submitting"
        await budget.wait_for(self._calls.deposit(*steps[0]))
        for chain, step in steps:
            try:
                request = self._calls.request(chain, step, await self._calls.photo(chain))
            except RequestFailed as error:
                self._fail(step.key, error)
                continue
            # Base64 takes a third more, and JSON up to six bytes for a character.
            weight = len(request.photo) * 4 // 3 + 6 * sum(map(len, step.turns)) + REQUEST_OVERHEAD
            if len(requests) == most_requests or size + weight > min(most_bytes, BATCH_BYTES):
                await self._submit(requests, deposit)
                requests, size, deposit = {}, 0, 0
            if not budget.fits(deposit + self._calls.deposit(chain, step)):
                break
            requests[step.key] = request
            size += weight
            deposit += self._calls.deposit(chain, step)
        await self._submit(requests, deposit)

    async def _submit(self, requests: Mapping[str, Request], deposit: float) -> None:
        if not requests:
            return
        batch = self._ledger.announce(list(requests), deposit)
        self._calls.budget.hold(deposit)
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

        self._ledger.update(batch, await self._retries.call(attempt))

    async def _find(self, batch: Batch) -> str | None:
        """The id of a batch whose submission was never confirmed, if it did arrive."""
        known = self._ledger.known_ids()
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
            self._ledger.update(self._ledger.announce([], 0), id, closed=True)
            self._ledger.update(batch, None)
            return
        share = batch.deposit / len(batch.keys)
        absent = TryAgain("its batch ended without it")
        costs = [self._take(key, outcomes.get(key, absent), share) for key in batch.keys]
        self._close(batch, id, sum(costs))
        for outcome in outcomes.values():
            if isinstance(outcome, ModelFailed):
                raise outcome

    def _take(self, key: str, outcome: Reply | BackendError, deposit: float) -> float:
        if isinstance(outcome, Reply):
            return self._calls.store(key, checked(outcome), None, deposit)
        self._failures[key] += 1
        if isinstance(outcome, TryAgain) and self._failures[key] < FAILURES:
            self._job.tally.retrying(outcome)
        else:
            self._fail(key, outcome)
        return 0

    def _fail(self, key: str, error: BackendError) -> None:
        self._failures[key] = FAILURES
        self._calls.store_error(key, error)

    def _close(self, batch: Batch, id: str | None, cost: float) -> None:
        self._ledger.update(batch, id, closed=True)
        self._calls.budget.settle(batch.deposit, cost)
