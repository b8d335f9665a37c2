"""The backend of a folder that `bench train mrlm` wrote."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from dialmark.backend import ModelFailed
from dialmark_training.backend import SHAPE_FILE, TrainedBackend
from dialmark_training.parts import Part


@dataclass(frozen=True)
class FrozenParts:
    """The folder names these and doesn't hold them."""

    encoder: Part
    language_model: Part


class MrlmBackend(TrainedBackend):
    loader = "dialmark_training.mrlm.network:load_mrlm"

    def download_bytes(self) -> int | None:
        file = Path(self.model.id) / SHAPE_FILE
        try:
            parts = msgspec.json.decode(file.read_bytes(), type=FrozenParts)
        except (OSError, ValueError) as error:
            raise ModelFailed(f"Can't read {file}: {error}. Restore it, or train again.") from error
        return parts.encoder.download_bytes() + parts.language_model.download_bytes()
