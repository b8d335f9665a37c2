"""Train adapters with peft, and export them merged into their base model."""

import copy
import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from random import Random
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from dialmark.backend import Request
from dialmark.errors import InputError
from dialmark.prompting.templates import load_prompt
from dialmark.store.results import Call
from dialmark_backends.open_models import failures
from dialmark_backends.transformers import vision
from dialmark_backends.transformers.batching import Batcher
from dialmark_backends.transformers.decoding import end_tokens
from dialmark_backends.transformers.inputs import collate
from dialmark_training import guard, machine
from dialmark_training.answers import IGNORED, answer_loss
from dialmark_training.examples import Example
from dialmark_training.learner import Learner, Tensors
from dialmark_training.lora import base
from dialmark_training.lora.dialogue import Dialogue
from dialmark_training.lora.projector import Shortcut, attention_targets, projector_targets
from dialmark_training.lora.regimes import in_regime
from dialmark_training.parts import pinned
from dialmark_training.recipes import Lora

DROPOUT = 0.05
ADAPTER_FOLDER = "adapter"
PROJECTOR = "projector"  # the part of an encoding that is no row of tokens

log = logging.getLogger(__name__)


class LoraLearner(Learner):
    adapters: PeftModel | None  # until they are merged

    def __init__(self, recipe: Lora, examples: Sequence[Example]) -> None:
        self.recipe = recipe
        self.strategy = load_prompt(recipe.prompt)
        self.prompt, self.asks_type = self.strategy.name, self.strategy.asks_type
        self.base = base.find_base(recipe.base)
        self.backend = base.backend_of(self.base)
        self.size = base.require_adaptable(self.base, recipe.qlora)
        self.parts = (pinned(self.base.id),)
        if recipe.qlora:
            self.model, self.processor = base.load_quantised(self.base)
        else:
            self.model, self.processor = base.load_whole(self.base)
            self.model.to(machine.device())
        base.stop_centre_crop(self.processor.image_processor)
        if attention := machine.attention():
            self.model.set_attn_implementation({"text_config": attention})
        options = self.backend.options
        self.dialogue = Dialogue(
            self.processor,
            options,
            end_tokens(self.model, self.processor.tokenizer, options.stop_tokens or ()),
            reply_type=int(self.model.config.model_type == "paligemma"),
        )
        self._add_adapters()
        self.shortcut: Shortcut | None = Shortcut(self.model)
        if not self._shortcut_is_exact(examples[0]):
            log.warning("%s's vision features can't be cached, so steps are slower.", recipe.base)
            self.shortcut = None

    def encode(self, example: Example) -> Tensors:
        rows = self._rows(example)
        length = rows[-1]["input_ids"].shape[1]
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", length)
        if length > context:
            raise InputError(f"{example.sample.origin}: {failures.too_long(length, context)}")
        parts = {str(number): row for number, row in enumerate(rows)}
        if self.shortcut:
            parts[PROJECTOR] = self.shortcut.record(lambda: self._see(rows[0]))
        return {f"{part}/{name}": own[name] for part, own in parts.items() for name in own}

    def loss(self, batch: Sequence[Tensors]) -> torch.Tensor:
        rows: list[Tensors] = []
        features = []
        for encoding in batch:
            parts = _parts(encoding)
            recorded = parts.pop(PROJECTOR, {})
            rows += parts.values()
            if vision.takes_features(self.model):
                with self.shortcut.replaying(recorded) if self.shortcut else nullcontext():
                    features += [self._see(parts["0"])] * len(parts)
        width = max(row["labels"].shape[1] for row in rows)
        labels = [row.pop("labels") for row in rows]
        labels = [functional.pad(own, (width - own.shape[1], 0), value=IGNORED) for own in labels]
        seen = {}
        if features:
            rows = [vision.without_pixels(row) for row in rows]
            seen = {"mm_encoder_outputs": vision.join_features(features)}
        inputs = collate(rows, self.processor.tokenizer.pad_token_id or 0)
        return answer_loss(self.model, torch.cat(labels), **inputs, **seen)

    def read(self, examples: Sequence[Example]) -> list[tuple[Call, ...]]:
        photos = [example.jpeg() for example in examples]
        questions = [self.strategy.render(example.sample) for example in examples]
        chains: list[tuple[Call, ...]] = [() for _ in examples]
        # The backend's decoder replaces the model's generation settings, which must be exported.
        own_settings = copy.deepcopy(self.model.generation_config)
        options, decode = self.backend.options, self.backend.decode_photo
        batcher = Batcher(self.model, self.processor, options, decode, options.batch_size)
        try:
            for start in range(0, len(examples), options.batch_size):
                batch = range(start, min(start + options.batch_size, len(examples)))
                for step in range(len(self.strategy.calls)):
                    turns = [(*_turns(chains[i]), questions[i][step]) for i in batch]
                    requests = map(Request, photos[batch.start : batch.stop], turns)
                    for i, outcome in zip(batch, list(map(batcher.submit, requests)), strict=True):
                        reply = outcome.result()
                        chains[i] += (Call(reply.text, questions[i][step], reply.stop),)
        finally:
            batcher.close()
            self.model.generation_config = own_settings
        return chains

    def export(self, folder: Path) -> dict[str, Any]:
        adapters = self.adapters
        assert adapters is not None, "a learner is exported once"
        adapters.save_pretrained(folder / ADAPTER_FOLDER, save_embedding_layers=False)
        self.adapters = self.shortcut = self.model = None
        if self.recipe.qlora:  # merging into 4 bits would round most of the training away
            whole, _ = base.load_whole(self.base)
            adapters = PeftModel.from_pretrained(whole, folder / ADAPTER_FOLDER, torch_device="cpu")
        unmerged = {
            name.replace(".base_layer", ""): weight
            for name, weight in adapters.get_base_model().named_parameters()
        }
        before = guard.weights_fingerprint({name: unmerged[name] for name in self.adapted})
        self.model = adapters.merge_and_unload()
        guard.require_changed(before, guard.weights_fingerprint(self.weights()))
        self.model.save_pretrained(folder)
        self.processor.save_pretrained(folder)
        return base.inherited_row(self.base) | {"base": self.base.name, "prompt": self.prompt}

    def reload(self, folder: Path) -> None:
        self.model = None
        machine.release_memory()
        self.model, self.processor = base.load_whole(self.base, folder)
        # What was trained in 4 bits may not fit the GPU whole.
        if 1.2 * self.size * machine.frozen_dtype().itemsize < machine.free_memory():
            self.model.to(machine.device())

    def weights(self) -> Mapping[str, torch.Tensor]:
        """The adapters, and once they are merged the matrices that took them up."""
        if self.adapters is not None:
            return super().weights()
        return {name: self.model.get_parameter(name) for name in self.adapted}

    def _add_adapters(self) -> None:
        layers, matrices = projector_targets(self.model)
        if self.recipe.attention:
            if not (attention := attention_targets(self.model)):
                raise InputError(f"Found no attention in {self.base.name}. Leave out --attention.")
            layers += attention
        config = LoraConfig(
            r=self.recipe.rank,
            lora_alpha=2 * self.recipe.rank,
            lora_dropout=0 if matrices else DROPOUT,  # peft has none for a bare matrix
            target_modules=layers,
            target_parameters=matrices or None,
        )
        self.adapted = [*(f"{layer}.weight" for layer in layers), *matrices]
        # The adapters go into the model itself, which is what is called from here on.
        self.adapters = get_peft_model(self.model, config).eval()
        config.base_model_name_or_path = self.base.id
        self.trained = torch.nn.ModuleList(
            part
            for layer in self.model.modules()
            if isinstance(layer, LoraLayer)
            for part in (layer.lora_A, layer.lora_B, layer.lora_dropout)
        )

    def _rows(self, example: Example) -> list[Tensors]:
        rng = Random(f"{self.recipe.seed} {example.digest}")
        image = in_regime(self.backend.decode_photo(example.jpeg()), self.recipe.regime, rng)
        sample = example.sample
        rows = self.dialogue.rows(
            image, self.strategy.render(sample), self.strategy.ideal_replies(sample)
        )
        return [vision.on_device(row, self.model) for row in rows]

    def _see(self, row: Tensors) -> Any:
        return vision.image_features(self.model, row)

    @torch.no_grad()
    def _shortcut_is_exact(self, example: Example) -> bool:
        """Whether a replay gives this architecture's language model the very same input."""
        if not (self.shortcut and vision.takes_features(self.model)):
            return False
        row, direct = self._rows(example)[0], []
        recorded = self.shortcut.record(lambda: direct.extend(tree_leaves(self._see(row))))
        try:
            with self.shortcut.replaying(recorded):
                replayed = tree_leaves(self._see(row))
        except (RuntimeError, TypeError, ValueError, AttributeError):
            return False
        return all(map(torch.equal, direct, replayed))


def _parts(encoding: Tensors) -> dict[str, Tensors]:
    parts: dict[str, Tensors] = {}
    for key in sorted(encoding):
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = encoding[key]
    return parts


def _turns(calls: Sequence[Call]) -> list[str]:
    return [text for call in calls for text in (call.prompt, call.text)]
