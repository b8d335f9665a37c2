"""Training for the networks of our own, which read a photo and a question in one call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch

from dialmark.store.files import write_atomically
from dialmark.store.results import Call
from dialmark_training.backend import BATCH_SIZE, SHAPE_FILE, WEIGHTS_FILE, Reader
from dialmark_training.examples import Example


def read_examples(reader: Reader, examples: Sequence[Example]) -> list[tuple[Call, ...]]:
    calls: list[tuple[Call, ...]] = []
    for start in range(0, len(examples), BATCH_SIZE):
        batch = examples[start : start + BATCH_SIZE]
        questions = [example.sample.question or "" for example in batch]
        replies = reader.read([example.image() for example in batch], questions)
        calls += [(Call(reply.text, stop=reply.stop),) for reply in replies]
    return calls


def save_network(folder: Path, shape: Any, weights: Mapping[str, torch.Tensor]) -> None:
    plain = {name: tensor.cpu().contiguous() for name, tensor in weights.items()}
    write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(plain))
    write_atomically(folder / SHAPE_FILE, msgspec.json.format(msgspec.json.encode(shape)))


def load_network(folder: Path, kind: type[Any]) -> tuple[Any, dict[str, torch.Tensor]]:
    """The shape, as a `kind`, and the weights."""
    shape = msgspec.json.decode((folder / SHAPE_FILE).read_bytes(), type=kind)
    return shape, safetensors.torch.load_file(folder / WEIGHTS_FILE)
