"""The whole of MRLM: the frozen encoder, the trained bridge and the frozen language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    Blip2QFormerConfig,
    Blip2QFormerModel,
    GenerationConfig,
)

from dialmark.backend import ModelFailed, Reply
from dialmark_training import machine
from dialmark_training.loss import IGNORED, answer_loss
from dialmark_training.mrlm.backend import FrozenModels
from dialmark_training.mrlm.encoder import Encoder
from dialmark_training.mrlm.modules import Bridge, KeyFeatureMining, MixtureOfExperts, perceptron
from dialmark_training.networks import load_network

MAX_REPLY_TOKENS = 32


@dataclass(frozen=True)
class MrlmShape(FrozenModels):
    image_size: int
    templates: int  # none without Key Feature Mining
    experts: int  # one without the mixture
    hidden: int
    qformer: dict[str, Any]  # its configuration
    queries: int
    merge: int
    question: str


class MrlmNetwork:
    def __init__(self, shape: MrlmShape) -> None:
        self.shape = shape
        self.encoder = Encoder(shape.encoder, shape.image_size)
        if self.encoder.side % shape.merge:
            raise ModelFailed(
                f"--merge must divide {self.encoder.side}, the photo's side in patches."
            )
        self.tokenizer = shape.language_model.load(AutoTokenizer)
        self.language_model = shape.language_model.load(
            AutoModelForCausalLM,
            dtype=machine.frozen_dtype(),
            attn_implementation=machine.attention(),
        )
        self.language_model.to(machine.device()).requires_grad_(False)
        self.end = self.tokenizer.eos_token_id
        if self.end is None:
            raise ModelFailed(
                f"{shape.language_model.id} has no end token. Choose another --language-model."
            )
        # The model's own sampling defaults would apply otherwise.
        self.language_model.generation_config = GenerationConfig(
            max_new_tokens=MAX_REPLY_TOKENS, eos_token_id=self.end, pad_token_id=self.end
        )
        self.embed = self.language_model.get_input_embeddings()
        self.bridge = self._bridge().to(machine.device()).eval()

    def question_tokens(self, question: str | None) -> Tensor:
        return self._tokens(question or self.shape.question)

    def answer_tokens(self, answer: str) -> Tensor:
        return torch.cat([self._tokens(f" {answer}"), torch.tensor([self.end])])

    def loss(
        self, features: Tensor, questions: Sequence[Tensor], answers: Sequence[Tensor]
    ) -> Tensor:
        """Return the cross-entropy over the tokens of the reading (equation 9)."""
        asked = self._prompt_embeddings(features, questions)
        rows, labels = [], []
        for row, answer in zip(asked, answers, strict=True):
            rows.append(torch.cat([row, self.embed(answer)]))
            labels.append(nn.functional.pad(answer, (len(row), 0), value=IGNORED))
        return answer_loss(
            self.language_model,
            pad_sequence(labels, batch_first=True, padding_value=IGNORED),
            inputs_embeds=pad_sequence(rows, batch_first=True),
        )

    @torch.no_grad()
    def read(self, photos: Sequence[Image], questions: Sequence[str]) -> list[Reply]:
        features = torch.stack([self.encoder.features(photo) for photo in photos])
        tokens = [self.question_tokens(question).to(features.device) for question in questions]
        with machine.autocast():
            rows = self._prompt_embeddings(features, tokens)
        masks = [row.new_ones(len(row), dtype=torch.long) for row in rows]
        written = self.language_model.generate(
            inputs_embeds=pad_sequence(rows, batch_first=True, padding_side="left"),
            attention_mask=pad_sequence(masks, batch_first=True, padding_side="left"),
        )
        return [
            Reply(
                self.tokenizer.decode(reply, skip_special_tokens=True).strip(),
                stop="stop" if self.end in reply else "length",
            )
            for reply in written.tolist()
        ]

    def weights(self) -> dict[str, Tensor]:
        return self.bridge.state_dict()

    def _prompt_embeddings(self, features: Tensor, questions: Sequence[Tensor]) -> list[Tensor]:
        """Return each photo's input for the language model: queries, experts' output, question."""
        photos = self.bridge(features).to(self.language_model.dtype)
        return [
            torch.cat([photo, self.embed(question)])
            for photo, question in zip(photos, questions, strict=True)
        ]

    def _tokens(self, text: str) -> Tensor:
        tokens = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids
        return torch.tensor(tokens, dtype=torch.long)

    def _bridge(self) -> Bridge:
        shape, channels = self.shape, self.encoder.channels
        qformer = Blip2QFormerModel(Blip2QFormerConfig(**shape.qformer))
        sizes = channels, shape.hidden, qformer.config.encoder_hidden_size
        templates = torch.zeros(shape.templates, self.encoder.side**2, channels)
        return Bridge(
            KeyFeatureMining(templates, shape.hidden) if shape.templates else nn.Identity(),
            MixtureOfExperts(shape.experts, *sizes) if shape.experts > 1 else perceptron(*sizes),
            qformer,
            queries=torch.randn(shape.queries, qformer.config.hidden_size) * 0.02,
            merge=shape.merge,
            text_width=self.embed.embedding_dim,
        )


def load_mrlm(folder: Path) -> MrlmNetwork:
    shape, weights = load_network(folder, MrlmShape)
    network = MrlmNetwork(shape)
    network.bridge.load_state_dict(weights)
    return network
