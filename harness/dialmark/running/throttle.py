"""How many calls a server gets at once, and how often.

Concurrency rises quickly until the server pushes back. From then on it and the rate both follow
what the server accepts, since it may limit either, and each keeps trying for a little more.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dialmark.backend import BackendError, TryAgain

START, GAIN, MOST = 32, 7, 384
FEWEST_WHEN_SLOW = 4
SLOW = 3  # times the best latency so far: the server is queueing
FIRST_RATE, LOWEST_RATE = 64, 0.1  # calls a second
RECENT_CALLS = 30  # or those of the last second, if they are more
SWAMPED = 0.6  # the share of recent calls that were rate-limited
STREAK = 10  # calls accepted in a row, after which it tries for more
FUTILE, FUTILE_SECONDS = (
    20,
    3,
)  # calls rate-limited with no streak in between, and yet never swamped
CUT = 0.85


class Throttle:
    def __init__(self, fixed: int | None = None) -> None:
        self.concurrency: float = fixed or START
        self.rate = math.inf
        self.in_flight = 0
        self._fixed = fixed is not None
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._next_start = 0.0
        self._starts: deque[float] = deque()  # the times of recent calls
        self._rejections: deque[float] = deque()
        self._streak = self._futile = self._since_reply = 0
        self._futile_since = 0.0
        self._latency, self._best_latency = 0.0, math.inf

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait for a turn, first come first served."""
        turn = self._loop.create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self.in_flight -= 1
                self._admit()

    def answered(self, seconds: float) -> None:
        if self._fixed:
            return
        self._since_reply = 0
        self._latency += (seconds - self._latency) * (0.1 if self._latency else 1)
        # Creeping up lets it forget one lucky run of short replies.
        self._best_latency = min(self._best_latency * 1.002, self._latency)
        if self._latency > SLOW * self._best_latency:
            self.concurrency = max(self.concurrency * 0.97, min(self.concurrency, FEWEST_WHEN_SLOW))
        elif self.rate == math.inf:
            self.concurrency = min(self.concurrency + GAIN, MOST)
        elif self._waiting and self._streak >= STREAK and self.concurrency < 2 * self.in_flight + 2:
            self.concurrency = min(self.concurrency + 1, MOST)

    def failed(self, fault: BackendError) -> None:
        if self._fixed or not (isinstance(fault, TryAgain) and fault.overloaded):
            return
        now = self._loop.time()
        self._rejections.append(now)
        self._since_reply += 1
        mostly = len(self._rejections) > max(STREAK, SWAMPED * len(self._starts))
        swamped = mostly or self._since_reply == 2 * STREAK
        self._futile += 1
        if swamped or self._streak >= STREAK:
            self._futile, self._futile_since = 0, now
        self._streak = 0
        if self._futile > FUTILE and now - self._futile_since > FUTILE_SECONDS:
            # Sending less doesn't help, so the server fails at random and not for being full.
            self.rate = math.inf
        elif swamped or self.rate < math.inf:
            accepted = self._accepted_rate(now)
            rate = max(2 * accepted, FIRST_RATE) if self.rate == math.inf else self.rate
            # Where concurrency is what holds calls back, lowering that is enough.
            at_capacity = 1 < int(self.concurrency) <= self.in_flight
            self.rate = min(rate, rate if at_capacity else max(CUT * rate, accepted, LOWEST_RATE))
            held = self.in_flight - 1 if at_capacity else math.ceil(1.5 * accepted * self._latency)
            self.concurrency = min(
                self.concurrency, max(int(CUT * self.concurrency), self.in_flight - 1, held, 1)
            )

    def _accepted_rate(self, now: float) -> float:
        return (len(self._starts) - len(self._rejections)) / max(now - self._starts[0], 1)

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting and self.in_flight < int(self.concurrency):
            now = self._loop.time()
            if now < self._next_start:
                self._timer = self._loop.call_at(self._next_start, self._admit)
                return
            if not (turn := self._waiting.popleft()).cancelled():
                self._start(now)
                turn.set_result(None)

    def _start(self, now: float) -> None:
        self.in_flight += 1
        self._streak += 1
        self._starts.append(now)
        while len(self._starts) > RECENT_CALLS and self._starts[0] < now - 1:
            self._starts.popleft()
        while self._rejections and self._rejections[0] < self._starts[0]:
            self._rejections.popleft()
        if self._streak > STREAK and self.rate < max(2 * self._accepted_rate(now), FIRST_RATE):
            self.rate *= 1 + min(0.002 * (self._streak - STREAK), 0.1)
        # A timer that fires late must not lower the rate.
        self._next_start = max(self._next_start, now - 1 / self.rate) + 1 / self.rate
