"""What a trainer supplies. All else is shared: order, resuming, logs, validation and checks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from dialmark.store.results import Call
from dialmark_training.examples import Example
from dialmark_training.parts import Part

Tensors = dict[str, torch.Tensor]


class Learner(ABC):
    """Built from a recipe and the training examples, after the random seed is set."""

    prompt: str = "-"  # the name of the prompt that it learns, if it takes one
    asks_type: bool | None = None
    parts: tuple[Part, ...]  # the pretrained models that it builds on

    # Only what training changes or what has dropout. Frozen models stay outside: they are then
    # in no checkpoint and never leave evaluation mode.
    trained: torch.nn.Module

    @abstractmethod
    def encode(self, example: Example) -> Tensors:
        """The work on an example that training can't change."""

    @abstractmethod
    def loss(self, batch: Sequence[Tensors]) -> torch.Tensor: ...

    @abstractmethod
    def read(self, examples: Sequence[Example]) -> list[tuple[Call, ...]]:
        """Each example's replies, as the model's backend would give them."""

    @abstractmethod
    def export(self, folder: Path) -> dict[str, Any]:
        """Write the model's files, and return its catalog row."""

    @abstractmethod
    def reload(self, folder: Path) -> None:
        """Drop the model in memory for the exported one, loaded as its backend loads it."""

    def weights(self) -> Mapping[str, torch.Tensor]:
        """The trained tensors of the model that `read` uses."""
        return self.trained.state_dict()
