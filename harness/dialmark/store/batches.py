"""The batches that a provider holds for a deployment, so that none is lost or submitted twice."""

import time
import uuid

import msgspec

from dialmark.store.files import Journal, read_journal
from dialmark.store.folder import OutputFolder


class Batch(msgspec.Struct, omit_defaults=True):
    name: str  # ours, since it is recorded before the provider has given it an id
    keys: list[str] = []
    time: float = 0
    max_cost: float = msgspec.field(default=0, name="deposit")
    id: str | None = None
    closed: bool = False


class BatchLog:
    def __init__(self, folder: OutputFolder, deployment: str) -> None:
        self._file = Journal(folder.path / "batches" / f"{deployment}.jsonl")
        self._batches: dict[str, Batch] = {}
        for line in read_journal(self._file.path, Batch):
            batch = self._batches.setdefault(line.name, line)
            batch.id, batch.closed = line.id, line.closed

    def open_batches(self) -> list[Batch]:
        return [batch for batch in self._batches.values() if not batch.closed]

    def known_ids(self) -> set[str | None]:
        return {batch.id for batch in self._batches.values()}

    def announce(self, keys: list[str], max_cost: float) -> Batch:
        batch = Batch(uuid.uuid4().hex[:12], keys, time.time(), max_cost)
        self._batches[batch.name] = batch
        self._write(batch)
        return batch

    def update(self, batch: Batch, id: str | None, closed: bool = False) -> None:
        batch.id, batch.closed = id, closed
        self._write(Batch(batch.name, id=id, closed=closed))

    def _write(self, line: Batch) -> None:
        self._file.append(line)
        self._file.close()  # which waits for the disk
