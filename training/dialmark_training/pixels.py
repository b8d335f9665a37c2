"""Turn a photo into the tensor that a pretrained network takes."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageOps


def fit_into_square(image: Image.Image, side: int) -> torch.Tensor:
    """Pad the whole photo into a square of bytes. Cropping loses the scale; stretching, angles."""
    longer = max(image.size)
    inner = tuple(max(1, round(length * side / longer)) for length in image.size)
    square = ImageOps.pad(image.resize((inner[0], inner[1])), (side, side), color="grey")
    return torch.from_numpy(np.array(square)).permute(2, 0, 1).contiguous()


def normalised(pixels: torch.Tensor, mean: Sequence[float], std: Sequence[float]) -> torch.Tensor:
    """Standardise pixels that run from 0 to 255."""
    centre, spread = torch.tensor([mean, std], device=pixels.device)[..., None, None]
    return (pixels / 255 - centre) / spread
