"""A pretrained model that training starts from. Importing this loads no model library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dialmark.backend import ModelFailed
from dialmark.models.revisions import folder_revision
from dialmark_backends.open_models import failures, hub


@dataclass(frozen=True)
class Part:
    """A pretrained model at one revision: a hub commit, or the hash of a folder."""

    id: str
    revision: str

    def download_bytes(self) -> int:
        return 0 if hub.local_folder(self.id) else sum(hub.remote_sizes(self.id).values())

    def file_bytes(self) -> int:
        if not (folder := hub.local_folder(self.id)):
            return self.download_bytes()
        names = hub.needed_files([file.name for file in folder.iterdir()])
        return sum((folder / name).stat().st_size for name in names)

    def load(self, loader: Any, trust_remote_code: bool = False, **options: Any) -> Any:
        """`loader.from_pretrained`, with a message for each way to fail."""
        moved_on = pinned(self.id) != self
        if moved_on and Path(self.id).is_dir():
            raise ModelFailed(f"{self.id} has changed since training. Restore it, or train again.")
        source = self.id if moved_on else hub.fetch(self.id)
        try:
            return loader.from_pretrained(
                source, revision=self.revision, trust_remote_code=trust_remote_code, **options
            )
        except Exception as error:
            raise ModelFailed(f"Can't load {self.id}: {failures.summary(error)}.") from error


def pinned(model_id: str) -> Part:
    """The part as it is now, named so that it can be found again from any directory."""
    if (folder := Path(model_id).expanduser()).is_dir():
        return Part(str(folder.resolve()), folder_revision(folder))
    return Part(model_id, hub.commit_of(model_id))
