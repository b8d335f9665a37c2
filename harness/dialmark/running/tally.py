"""How far a model has come. The scheduler writes it and the progress display reads it."""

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

    def retrying(self, fault: Exception) -> None:
        self.retries += 1
        self.last_fault = describe(fault)
