"""The backend of a folder that `bench train mrlm` wrote."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from dialmark.backend import ModelFailed
from dialmark_training.backend import SHAPE_FILE, TrainedBackend
from dialmark_training.pretrained import Pretrained


@dataclass(frozen=True)
class FrozenModels:
    """The pretrained models that a trained folder refers to but doesn't contain."""

    encoder: Pretrained
    language_model: Pretrained


class MrlmBackend(TrainedBackend):
    loader = "dialmark_training.mrlm.network:load_mrlm"

    def download_bytes(self) -> int | None:
        file = Path(self.model.id) / SHAPE_FILE
        try:
            models = msgspec.json.decode(file.read_bytes(), type=FrozenModels)
        except (OSError, ValueError) as error:
            raise ModelFailed(f"Can't read {file}: {error}. Restore it, or train again.") from error
        return models.encoder.download_bytes() + models.language_model.download_bytes()
