"""Validate, save and load the CNN and MRLM, which answer a photo and a question in one call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch

from dialmark.toolkit import Example, write_atomically
from dialmark_training.backend import BATCH_SIZE, SHAPE_FILE, WEIGHTS_FILE, Network
from dialmark_training.learner import Conversation


def read_examples(network: Network, examples: Sequence[Example]) -> list[Conversation]:
    conversations: list[Conversation] = []
    for start in range(0, len(examples), BATCH_SIZE):
        batch = examples[start : start + BATCH_SIZE]
        questions = [example.sample.question or "" for example in batch]
        replies = network.read([example.image() for example in batch], questions)
        conversations += [[("", reply)] for reply in replies]  # a network takes no prompt
    return conversations


def save_network(folder: Path, shape: Any, weights: Mapping[str, torch.Tensor]) -> None:
    plain = {name: tensor.cpu().contiguous() for name, tensor in weights.items()}
    write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(plain))
    write_atomically(folder / SHAPE_FILE, msgspec.json.format(msgspec.json.encode(shape)))


def load_network(folder: Path, kind: type[Any]) -> tuple[Any, dict[str, torch.Tensor]]:
    """Return the network's shape, decoded as the class `kind`, and its weights."""
    shape = msgspec.json.decode((folder / SHAPE_FILE).read_bytes(), type=kind)
    return shape, safetensors.torch.load_file(folder / WEIGHTS_FILE)
