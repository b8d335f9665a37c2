"""What asking directly and asking in batches share: requests, money and storing outcomes."""

import asyncio
from dataclasses import dataclass

from dialmark.backend import BackendError, Reply, Request
from dialmark.running.budget import Budget
from dialmark.running.faults import describe, for_storing
from dialmark.running.plan import Job
from dialmark.running.shelf import Shelf
from dialmark.store.files import write_atomically
from dialmark.store.folder import OutputFolder
from dialmark.store.replies import Chain, Step, StoredReply


@dataclass
class Calls:
    job: Job
    shelf: Shelf
    folder: OutputFolder
    budget: Budget
    dearest: float | None = None  # of its calls so far

    async def photo(self, chain: Chain) -> bytes:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self.shelf.threads, self.shelf.jpeg, chain.photo)

    def request(self, chain: Chain, step: Step, photo: bytes) -> Request:
        return Request(photo, step.turns, step.constrain, chain.repeat)

    def deposit(self, chain: Chain, step: Step) -> float:
        """What to set aside for a call."""
        if not self.job.prices.billed:
            return 0
        pixels = self.shelf.by_digest[chain.photo].pixels
        return max(self.job.prices.at_most(step.turns, pixels), self.dearest or 0)

    def store(self, key: str, reply: Reply, seconds: float | None, deposit: float) -> float:
        """Put a reply on disk, and return what it takes from the budget. A batch's has no time."""
        cost = self.job.prices.cost(reply, batch=seconds is None)
        tokens = (reply.input_tokens, reply.output_tokens)
        rounded = None if seconds is None else round(seconds, 4)
        stored = StoredReply(key, reply.text, reply.stop, *tokens, cost, rounded, reply.version)
        self.job.replies.add(stored)
        self.job.tally.spent += cost or 0
        self.dearest = max(self.dearest or 0, cost or 0)
        if cost is not None:
            return cost
        return deposit if self.budget.strict else self.job.estimate / self.job.calls

    def store_picture(self, chain: Chain, picture: bytes) -> None:
        write_atomically(self.folder.picture(self.job.reader.model.name, chain.photo), picture)

    def store_error(self, key: str, error: BackendError) -> None:
        self.job.tally.errors += 1
        self.job.tally.last_error = message = describe(error)
        self.job.replies.add_error(key, for_storing(message))
