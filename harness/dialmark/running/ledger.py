"""A limit on spending that holds with calls in flight: each sets aside what it could cost."""

import asyncio
import math

from dialmark.backend import ModelFailed
from dialmark.running.job import Job


class Budget:
    def __init__(
        self, limit: float = math.inf, spent: float = 0, strict: bool = False, advice: str = ""
    ) -> None:
        self.limit = limit
        self.spent = spent
        self.strict = strict  # set by --budget: a call of unknown cost counts at its most
        self._advice = advice
        self._held: list[float] = []
        self._settled = asyncio.Event()

    def fits(self, dollars: float) -> bool:
        return dollars == 0 or self.spent + sum(self._held) + dollars <= self.limit

    def hold(self, dollars: float) -> None:
        self._held.append(dollars)

    async def wait_for(self, dollars: float) -> None:
        """Wait until calls in flight have left enough room, or fail if they can't."""
        while not self.fits(dollars):
            if self.spent + dollars > self.limit:
                raise ModelFailed(
                    f"${self.spent:.4f} of ${self.limit:g} is spent, and the next call could cost "
                    f"${dollars:.4f}. {self._advice}"
                )
            self._settled.clear()
            await self._settled.wait()

    def charge(self, job: Job, cost: float | None, max_cost: float) -> float:
        """Return what a reply takes from the budget, also where its cost is unknown."""
        if cost is not None:
            return cost
        return max_cost if self.strict else job.estimate / job.calls

    def settle(self, held: float, cost: float) -> None:
        self._held.remove(held)
        self.spent += cost
        self._settled.set()
