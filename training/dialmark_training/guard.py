"""Eval-Guard: fingerprints that prove that the weights being scored are the trained ones."""

import hashlib
from collections.abc import Mapping

import torch

from dialmark.backend import ModelFailed


def weights_fingerprint(weights: Mapping[str, torch.Tensor]) -> str:
    """Return a hash of each tensor's name, type, shape and bits."""
    summed = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        summed.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        summed.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy())
    return summed.hexdigest()[:32]


def require_changed(before: str, after: str) -> None:
    if before == after:
        raise ModelFailed(
            "Training left the weights as they were. "
            "Train again with a higher --learning-rate and another --out."
        )


def require_same(trained: str, weights: Mapping[str, torch.Tensor]) -> None:
    if (found := weights_fingerprint(weights)) != trained:
        raise ModelFailed(
            f"The weights that were loaded ({found}) are not the trained ones ({trained}). "
            "Restore the model's folder, or train again."
        )
