"""How far a model has come. The scheduler writes it and the progress display reads it."""

import time
from dataclasses import dataclass

from dialmark.running.faults import describe


@dataclass
class Tally:
    total: int  # readings to get in this run
    done: int = 0
    errors: int = 0
    retries: int = 0
    spent: float = 0
    activity: str = "waiting"  # empty while it is being asked
    last_fault: str = ""  # that led to a retry
    last_error: str = ""
    failure: str | None = None  # why it stopped early
    began: float = 0  # when the model was ready
    last_done: float = 0

    def begin(self) -> None:
        self.activity, self.began = "", time.monotonic()

    def advance(self) -> None:
        self.done, self.last_done = self.done + 1, time.monotonic()

    @property
    def under_way(self) -> bool:
        return self.activity != "waiting" and self.done < self.total and not self.failure

    @property
    def rate(self) -> float | None:
        """Readings a second since the start. A recent window would leap with every batch."""
        return self.done / (self.last_done - self.began) if self.last_done > self.began else None

    def retrying(self, fault: Exception) -> None:
        self.retries += 1
        self.last_fault = describe(fault)
