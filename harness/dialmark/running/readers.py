"""A reader: one model on one backend with one set of settings."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from dialmark.backend import LOOPBACK, Backend, Model, Settings
from dialmark.errors import InputError
from dialmark.running.faults import describe
from dialmark.running.revisions import folder_revision, source_revision
from dialmark.store.files import digest, slug


@dataclass(frozen=True)
class Reader:
    backend_name: str
    backend: type[Backend]
    model: Model
    settings: Settings
    named: bool = False  # asked for outright, and not as one of a group
    obstacle: str | None = None
    download_bytes: int | None = 0
    server: str | None = None
    capacity: int = 1
    revision: str = ""  # once `with_revision` has looked it up

    def build(self) -> Backend:
        return self.backend(self.model, self.settings)

    @property
    def folder(self) -> Path | None:
        """Where its weights are, if they are the user's own."""
        path = Path(self.model.id)
        return path if path.is_absolute() else None

    @property
    def public_id(self) -> str:
        return self.folder.name if self.folder else self.model.id

    @cached_property
    def sent_settings(self) -> Settings:
        return self.build().sent_settings()

    @property
    def on_this_machine(self) -> bool:
        return self.server is None or urlsplit(self.server).hostname in LOOPBACK

    @cached_property
    def key(self) -> str:
        """Names the reply log: a hash of all that is the reader's and could change a reply."""
        id = "weights" if self.folder else self.model.id  # a folder may be moved or renamed
        # 0 and 0.0 are one temperature, and must not be paid for twice.
        settings = {k: float(v) if type(v) is int else v for k, v in self.sent_settings.items()}
        identity = digest(self.backend_name, id, self.revision, self.server, settings)
        return f"{slug(id.partition('@')[0].rpartition('/')[2])}-{identity[:16]}"


def examine(reader: Reader, overrides: Settings) -> Reader:
    """Ask the backend what the reader needs. Runs on the machine that will hold the model."""
    try:
        takes = reader.backend(reader.model).settings
        wanted = {**reader.model.row.get("settings", {}), **overrides}
        backend = reader.backend(reader.model, {k: v for k, v in wanted.items() if k in takes})
        obstacle = backend.obstacle()
        reader = replace(reader, settings=backend.settings, server=backend.server())
        if obstacle:
            return replace(reader, obstacle=obstacle)
        return replace(
            reader, download_bytes=backend.download_bytes(), capacity=max(1, backend.capacity())
        )
    except InputError:
        raise
    except Exception as error:
        return replace(reader, obstacle=describe(error))


def with_revision(reader: Reader) -> Reader:
    """Apart from `examine`, since it may ask a model hub or read gigabytes."""
    try:
        revision = reader.build().revision()
        if revision is None:
            revision = source_revision(reader.backend)
        if reader.folder:
            revision = folder_revision(reader.folder)
    except Exception as error:
        return replace(reader, obstacle=reader.obstacle or describe(error))
    return replace(reader, revision=revision)
