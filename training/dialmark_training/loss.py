"""The loss of a language model on the answer's tokens only."""

from typing import Any

import torch
from torch.nn import functional

IGNORED = -100  # the label of a token that is not to be learned


def answer_loss(model: Any, labels: torch.Tensor, **inputs: Any) -> torch.Tensor:
    """Return the mean cross-entropy of the labelled tokens. `labels` lines up with the inputs.

    The output layer sees only the positions that predict one. Logits for all the others would
    take more memory than the rest of a small model.
    """
    wanted = labels[:, 1:] != IGNORED

    def narrow(_: torch.nn.Module, arguments: tuple[torch.Tensor]) -> torch.Tensor:
        return arguments[0][:, :-1][wanted][None]

    with model.get_output_embeddings().register_forward_pre_hook(narrow):
        logits = model(**inputs, use_cache=False).logits[0]
    return functional.cross_entropy(logits.float(), labels[:, 1:][wanted])
