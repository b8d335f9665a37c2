"""A job: all that a run asks of one deployment, and the storing of what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dialmark.backend import BackendError, Reply, Request
from dialmark.models.contract import describe_error
from dialmark.models.deployment import Deployment
from dialmark.models.prices import Prices
from dialmark.progress import Bar
from dialmark.running.photo_cache import PhotoCache
from dialmark.store.files import write_atomically
from dialmark.store.folder import OutputFolder
from dialmark.store.replies import ANY_CALL, Chain, PendingCall, ReplyLog, StoredReply
from dialmark.store.results import Setup
from dialmark.text import plural, redact


@dataclass(eq=False)
class JobProgress(Bar):
    """A bar that counts readings, with the job's spending and faults beside it."""

    spent: float = 0
    errors: int = 0
    retries: int = 0
    last_error: str = ""
    last_retry: str = ""
    failure: str | None = None  # why the job stopped early

    def count_retry(self, fault: Exception) -> None:
        self.retries += 1
        self.last_retry = describe_error(fault)

    def details(self) -> list[str]:
        return [
            *super().details(),
            f"${self.spent:.4f}" if self.spent else "",
            plural(self.errors, "error") if self.errors else "",
            f"{self.retries} retries ({self.last_retry[:40]})" if self.retries else "",
        ]


@dataclass(eq=False)
class Job:
    deployment: Deployment
    prices: Prices
    photos: PhotoCache
    folder: OutputFolder
    progress: JobProgress
    draw: bool = False
    # For each of its results: the setup, and each sample's chain of the first repeat.
    results: list[tuple[Setup, Mapping[str, Chain]]] = field(default_factory=list)
    pending: list[Chain] = field(default_factory=list)  # a photo's chains are next to each other
    stored: int = 0  # readings that need no call
    calls: int = 0  # still to make
    estimate: float = 0  # dollars for those calls
    paid: float = 0  # dollars for the stored calls that it uses
    highest_cost: float | None = None  # of one call in this run

    @property
    def replies(self) -> ReplyLog:
        return self.folder.replies(self.deployment.key)

    def request(self, call: PendingCall, photo: bytes) -> Request:
        return Request(photo, call.turns, call.constrain, call.repeat, self.draw)

    def max_cost(self, call: PendingCall) -> float:
        """Return what to set aside for a call."""
        if not self.deployment.billed:
            return 0
        most = self.prices.max_cost(call.turns, self.photos.pixels(call.photo))
        return max(most, self.highest_cost or 0)

    def store_reply(self, key: str, reply: Reply, seconds: float | None) -> float | None:
        """Put a reply on disk and return its cost, if known. A batch's reply has no seconds."""
        cost = self.prices.cost(reply, batch=seconds is None)
        self.replies.add(
            StoredReply(
                key=key,
                text=reply.text,
                stop=reply.stop,
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cost=cost,
                seconds=None if seconds is None else round(seconds, 4),
                version=reply.version,
            )
        )
        self.progress.spent += cost or 0
        self.highest_cost = max(self.highest_cost or 0, cost or 0)
        return cost

    def store_picture(self, call: PendingCall, picture: bytes) -> None:
        write_atomically(self.folder.picture(self.deployment.name, call.photo), picture)

    def store_error(self, key: str, error: BackendError) -> None:
        """Record why one call has no reply."""
        self.progress.errors += 1
        self.progress.last_error = describe_error(error)
        self.replies.add_error(key, redact(self.progress.last_error))

    def store_failure(self, error: BackendError) -> None:
        """Record why the whole job stopped."""
        self.progress.note, self.progress.failure = "stopped", describe_error(error)
        self.replies.add_error(ANY_CALL, redact(self.progress.failure))
