"""Load a pretrained part, and give it a photo in the form that it knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from dialmark.backend import ModelFailed
from dialmark_backends.open_models import failures, hub
from dialmark_training import machine


@dataclass(frozen=True)
class Part:
    """A pretrained model at one revision. A folder has none."""

    id: str
    revision: str | None = None

    def load(self, loader: Any, trust_remote_code: bool = False, **options: Any) -> Any:
        """`loader.from_pretrained`, with a message for each way to fail."""
        moved_on = self.revision and self.revision != hub.commit_of(self.id)
        source = self.id if moved_on else hub.fetch(self.id)
        try:
            return loader.from_pretrained(
                source, revision=self.revision, trust_remote_code=trust_remote_code, **options
            )
        except Exception as error:
            raise ModelFailed(f"Can't load {self.id}: {failures.summary(error)}.") from error


def pinned(model_id: str) -> Part:
    """The part as it is now, named so that it can be found again from any directory."""
    folder = Path(model_id).expanduser()
    return (
        Part(str(folder.resolve())) if folder.is_dir() else Part(model_id, hub.commit_of(model_id))
    )


def require_room(*parts: Part) -> None:
    """Refuse, before the download, parts whose files are larger than the free memory."""
    size = 0
    for part in set(parts):
        if folder := hub.local_folder(part.id):
            names = hub.needed_files([file.name for file in folder.iterdir()])
            size += sum((folder / name).stat().st_size for name in names)
        else:
            size += sum(hub.remote_sizes(part.id).values())
    names = sorted({part.id for part in parts})
    advice = "Choose a smaller model or use a larger machine."
    machine.require_memory(size, f"Loading {' and '.join(names)}", advice)


def fitted(image: Image.Image, side: int) -> torch.Tensor:
    """The whole photo in a square, as bytes: a crop loses the scale and a stretch bends angles."""
    longer = max(image.size)
    inner = tuple(max(1, round(length * side / longer)) for length in image.size)
    square = ImageOps.pad(image.resize((inner[0], inner[1])), (side, side), color="grey")
    return torch.from_numpy(np.array(square)).permute(2, 0, 1).contiguous()


def normalised(pixels: torch.Tensor, mean: Sequence[float], std: Sequence[float]) -> torch.Tensor:
    """From pixels of 0 to 255."""
    centre, spread = torch.tensor([mean, std], device=pixels.device)[..., None, None]
    return (pixels / 255 - centre) / spread
