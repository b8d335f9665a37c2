"""Cache each example's encoding on disk, and fix which examples each step sees."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from dialmark.toolkit import Example, write_atomically
from dialmark_training.learner import Learner, Tensors
from dialmark_training.recipes import Recipe


class Encodings:
    """Encodes each example on first use, and alone, so that no batch changes its numbers."""

    def __init__(self, learner: Learner, examples: Sequence[Example], folder: Path) -> None:
        self.learner, self.examples, self.folder = learner, examples, folder

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> Tensors:
        file = self.folder / f"{index}.safetensors"
        if not file.exists():
            with torch.no_grad():
                tensors = self.learner.encode(self.examples[index])
            copies = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
            write_atomically(file, safetensors.torch.save(copies))
        return safetensors.torch.load_file(file)


class ShuffledEpochs(torch.utils.data.Dataset):
    """All of a run's examples in order. Each epoch is a shuffle that the seed fixes.

    The Trainer sees a single long epoch, so resuming only has to skip ahead in it.
    """

    def __init__(self, encodings: Encodings, recipe: Recipe) -> None:
        self.encodings, self.recipe = encodings, recipe

    def __len__(self) -> int:
        return self.recipe.steps * self.recipe.accumulate * self.recipe.batch_size

    def __getitem__(self, position: int) -> Tensors:
        epoch, index = divmod(position, len(self.encodings))
        return self.encodings[int(shuffled(len(self.encodings), self.recipe.seed, epoch)[index])]


@lru_cache(1)
def shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
