"""How many calls a server gets at once.

The level rises quickly until the server pushes back, then follows it. Below one call at a time it
goes on falling, as a pause between calls, so it also finds a limit on the rate.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

START, MOST = 16, 256
FEWEST_WHEN_SLOW = 4
SLOW = 3  # times the best latency so far: the server is queueing
LONGEST_PAUSE = 1.0
MEMORY_SECONDS = 10
# The share of recent calls turned away. Between the two the level holds, so that a server that
# fails at random is not taken for a full one.
CALM, SWAMPED = 0.05, 0.6


class Pacer:
    def __init__(self, fixed: int | None = None) -> None:
        self.level: float = fixed or START
        self.in_flight = 0
        self._fixed = fixed is not None
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._next_start = 0.0
        self._pushed_back = False
        self._turned_away = 0.0
        self._latency = 0.0
        self._best_latency = math.inf
        self._replies: deque[float] = deque()
        self._born = time.monotonic()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait for a turn, first come first served."""
        turn = asyncio.get_running_loop().create_future()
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
        self._turned_away *= 0.92
        self._latency += (seconds - self._latency) * (0.1 if self._latency else 1)
        self._replies.append(time.monotonic())
        self._reply_rate()
        # Creeping up lets it forget one lucky run of short replies.
        self._best_latency = min(self._best_latency * 1.002, self._latency)
        if self._latency > SLOW * self._best_latency:
            self.level = max(self.level * 0.97, min(self.level, FEWEST_WHEN_SLOW))
        elif self._waiting and not self._pushed_back:
            self.level = min(self.level + 3, MOST)
        elif self._waiting and self._turned_away < CALM:
            self.level = min(self.level * 1.03, MOST)

    def turned_away(self) -> None:
        if self._fixed:
            return
        self._turned_away = 0.92 * self._turned_away + 0.08
        if self._turned_away > SWAMPED:
            self._pushed_back = True
            # It has shown that it can take the calls that it holds, and the rate that it answers.
            shown = max(self.in_flight - 1, 0.8 * self._reply_rate() * self._latency)
            floor = max(shown, self._latency / LONGEST_PAUSE if self._latency < 1 else 1, 1e-3)
            self.level = min(self.level, max(self.level * 0.85, floor))

    def _reply_rate(self) -> float:
        now = time.monotonic()
        while self._replies and self._replies[0] < now - MEMORY_SECONDS:
            self._replies.popleft()
        return len(self._replies) / min(max(now - self._born, 1), MEMORY_SECONDS)

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting and self.in_flight < math.ceil(self.level):
            now = time.monotonic()
            if now < self._next_start:
                loop = asyncio.get_running_loop()
                self._timer = loop.call_later(self._next_start - now, self._admit)
                return
            turn = self._waiting.popleft()
            if turn.cancelled():
                continue
            if self._pushed_back:
                pause = max(self._latency, 1e-3) / self.level
                self._next_start = max(self._next_start, now - pause / 2) + pause
            self.in_flight += 1
            turn.set_result(None)
