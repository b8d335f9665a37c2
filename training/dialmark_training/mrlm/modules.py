"""The trained part of MRLM: from a photo's features to the tokens that the language model reads.

Equation numbers are those of the DialBench paper. Features are [photos, patches, channels].
"""

import math

import torch
from torch import Tensor, nn
from transformers import Blip2QFormerModel


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


class KeyFeatureMining(nn.Module):
    """Each patch of the template dials attends to the patches of the photo that resemble it."""

    def __init__(self, templates: Tensor, hidden: int) -> None:
        super().__init__()
        count, _, channels = templates.shape
        self.register_buffer("templates", templates.flatten(0, 1).float())  # (2)
        self.mlp = perceptron(count * channels, hidden, channels)

    def enhance(self, photo: Tensor) -> Tensor:
        """Return one token for each patch of each template (equations 3 to 5)."""
        # Written out, since torch's attention falls back to float32 for a head this wide.
        queries = self.templates.to(photo.dtype)
        likeness = (photo @ queries.T).mT / math.sqrt(photo.shape[-1])
        return torch.baddbmm(queries, likeness.softmax(dim=-1), photo)

    def forward(self, photo: Tensor) -> Tensor:
        # The paper adds 1,536 template tokens to the photo's 256 without saying how. Here the
        # templates' tokens at one place in the picture are joined, and the MLP makes one of them.
        by_template = self.enhance(photo).unflatten(1, (-1, photo.shape[1]))
        return self.mlp(by_template.transpose(1, 2).flatten(2)) + photo


class MixtureOfExperts(nn.Module):
    """Every expert sees every patch; the gate weighs the experts once for the whole photo."""

    def __init__(self, count: int, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.gate = nn.Linear(inputs, count)
        self.experts = nn.ModuleList(perceptron(inputs, hidden, outputs) for _ in range(count))

    def shares(self, x: Tensor) -> Tensor:
        return self.gate(x.mean(dim=1)).softmax(dim=-1)  # (6)

    def forward(self, x: Tensor) -> Tensor:
        outputs = torch.stack([expert(x) for expert in self.experts], dim=1)
        return torch.einsum("be,bepc->bpc", self.shares(x), outputs)  # (7)


def merge_patches(x: Tensor, side: int) -> Tensor:
    """Join each square of `side` by `side` neighbouring patches into one longer token."""
    squares = math.isqrt(x.shape[1]) // side
    grid = x.reshape(len(x), squares, side, squares, side, -1)
    return grid.transpose(2, 3).reshape(len(x), squares * squares, -1)


class Bridge(nn.Module):
    """Joins mining, experts and Q-Former. It returns the queries, then the experts' output (8)."""

    def __init__(
        self,
        mining: nn.Module,
        experts: nn.Module,
        qformer: Blip2QFormerModel,
        queries: Tensor,
        merge: int,
        text_width: int,
    ) -> None:
        super().__init__()
        self.mining = mining
        self.experts = experts
        self.qformer = qformer
        self.queries = nn.Parameter(queries)
        self.merge = merge
        width = qformer.config.encoder_hidden_size
        self.norm = nn.LayerNorm(width)
        self.queries_to_text = nn.Linear(qformer.config.hidden_size, text_width)
        self.patches_to_text = nn.Linear(width * merge * merge, text_width)

    def forward(self, photo: Tensor) -> Tensor:
        patches = self.norm(self.experts(self.mining(photo)))
        queries = self.qformer(
            query_embeds=self.queries.expand(len(photo), -1, -1), encoder_hidden_states=patches
        ).last_hidden_state
        merged = merge_patches(patches, self.merge)
        return torch.cat([self.queries_to_text(queries), self.patches_to_text(merged)], dim=1)
