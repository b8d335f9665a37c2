"""The frozen vision encoder: early, middle and late features of each patch (equation 1)."""

import torch
from PIL.Image import Image
from torch.nn import functional
from transformers import AutoImageProcessor, AutoModel

from dialmark.backend import ModelFailed
from dialmark_training import machine
from dialmark_training.pixels import fit_into_square, normalised
from dialmark_training.pretrained import Pretrained


class Encoder:
    def __init__(self, pretrained: Pretrained, image_size: int) -> None:
        whole = pretrained.load(AutoModel, dtype=machine.frozen_dtype())
        model = getattr(whole, "vision_model", whole)  # CLIP and BLIP-2 hold more than this
        patch = getattr(model.config, "patch_size", None)
        if not isinstance(patch, int):
            raise ModelFailed(
                f"{pretrained.id} is no vision transformer. Choose another --encoder."
            )
        if image_size % patch:
            raise ModelFailed(
                f"--image-size must be a multiple of {patch}, {pretrained.id}'s patch."
            )
        self.model = model.to(machine.device()).requires_grad_(False)
        self.processor = pretrained.load(AutoImageProcessor)
        self.image_size = image_size
        self.side = image_size // patch  # in patches
        depth = model.config.num_hidden_layers
        self.layers = (max(depth // 3, 1), max(2 * depth // 3, 1), depth)
        self.channels = len(self.layers) * model.config.hidden_size

    def features(self, photo: Image) -> torch.Tensor:
        """Return the photo's features, shaped [patches, channels]."""
        pixels = fit_into_square(photo, self.image_size)[None].to(self.model.device)
        pixels = normalised(pixels, self.processor.image_mean, self.processor.image_std)
        states = self.model(
            pixel_values=pixels.to(self.model.dtype),
            output_hidden_states=True,
            interpolate_pos_encoding=True,
        ).hidden_states
        # Class and register tokens come first. Late layers have far larger numbers than early ones.
        levels = [states[layer][0, -(self.side**2) :] for layer in self.layers]
        return torch.cat([functional.layer_norm(each, each.shape[-1:]) for each in levels], dim=-1)
