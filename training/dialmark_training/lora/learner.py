"""Train adapters with peft, and export them merged into their base model."""

import copy
import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from random import Random
from typing import Any

import torch
from accelerate.utils import recursively_apply
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from torch.nn import functional

from dialmark.backend import InputError, Request
from dialmark.toolkit import Example, load_prompt
from dialmark_backends.open_models import failures
from dialmark_backends.open_models.batching import MicroBatcher
from dialmark_backends.transformers import vision
from dialmark_backends.transformers.decoding import end_tokens
from dialmark_backends.transformers.inputs import collate
from dialmark_backends.transformers.model import TransformersModel
from dialmark_training import guard, machine
from dialmark_training.learner import Conversation, Learner, Tensors
from dialmark_training.lora import base
from dialmark_training.lora.dialogue import Dialogue
from dialmark_training.lora.projector import ProjectorReplay, attention_targets, projector_targets
from dialmark_training.lora.regimes import in_regime
from dialmark_training.loss import IGNORED, answer_loss
from dialmark_training.pretrained import pin_revision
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
        self.weight_count = base.require_adaptable(self.base, recipe.qlora)
        self.pretrained = (pin_revision(self.base.id),)
        if recipe.qlora:
            self.model, self.processor = base.load_quantised(self.base)
        else:
            self.model, self.processor = base.load_unquantised(self.base)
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
        self.replay: ProjectorReplay | None = ProjectorReplay(self.model)
        if not self._replay_is_exact(examples[0]):
            log.warning("%s's vision features can't be cached, so steps are slower.", recipe.base)
            self.replay = None

    def encode(self, example: Example) -> Tensors:
        rows = self._rows(example)
        length = rows[-1]["input_ids"].shape[1]
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", length)
        if length > context:
            raise InputError(f"{example.sample.origin}: {failures.too_long(length, context)}")
        parts = {str(number): row for number, row in enumerate(rows)}
        if self.replay:
            parts[PROJECTOR] = self.replay.record(lambda: self._image_features(rows[0]))
        return {f"{part}/{name}": row[name] for part, row in parts.items() for name in row}

    def loss(self, batch: Sequence[Tensors]) -> torch.Tensor:
        rows: list[Tensors] = []
        features = []
        for encoding in batch:
            parts = _split_encoding(encoding)
            recorded = parts.pop(PROJECTOR, {})
            rows += parts.values()
            if vision.takes_features(self.model):
                with self.replay.replaying(recorded) if self.replay else nullcontext():
                    features += [self._image_features(parts["0"])] * len(parts)
        width = max(row["labels"].shape[1] for row in rows)
        labels = [row.pop("labels") for row in rows]
        labels = [functional.pad(row, (width - row.shape[1], 0), value=IGNORED) for row in labels]
        image_inputs = {}
        if features:
            rows = [vision.without_pixels(row) for row in rows]
            image_inputs = {"mm_encoder_outputs": vision.join_features(features)}
        inputs = collate(rows, self.processor.tokenizer.pad_token_id or 0)
        return answer_loss(self.model, torch.cat(labels), **inputs, **image_inputs)

    def read(self, examples: Sequence[Example]) -> list[Conversation]:
        photos = [example.jpeg() for example in examples]
        questions = [self.strategy.render(example.sample) for example in examples]
        conversations: list[Conversation] = [[] for _ in examples]
        # The backend's decoder replaces the model's generation settings, which must be exported.
        generation_config = copy.deepcopy(self.model.generation_config)
        options, size = self.backend.options, self.backend.options.batch_size
        model = TransformersModel(
            self.model, self.processor, options, self.backend.decode_photo, photos_kept=size
        )
        batcher = MicroBatcher(model, size)
        try:
            for start in range(0, len(examples), size):
                batch = range(start, min(start + size, len(examples)))
                for step in range(len(self.strategy.calls)):
                    turns = {i: (*_turns(conversations[i]), questions[i][step]) for i in batch}
                    outcomes = {i: batcher.submit(Request(photos[i], turns[i])) for i in batch}
                    for i, outcome in outcomes.items():
                        conversations[i].append((questions[i][step], outcome.result()))
        finally:
            batcher.close()
            self.model.generation_config = generation_config
        return conversations

    def export(self, folder: Path) -> dict[str, Any]:
        adapters = self.adapters
        assert adapters is not None, "a learner is exported once"
        adapters.save_pretrained(folder / ADAPTER_FOLDER, save_embedding_layers=False)
        self.adapters = self.replay = self.model = None
        if self.recipe.qlora:  # merging into 4 bits would round most of the training away
            whole, _ = base.load_unquantised(self.base)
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
        self.model, self.processor = base.load_unquantised(self.base, folder)
        # What was trained in 4 bits may not fit the GPU whole.
        if 1.2 * self.weight_count * machine.frozen_dtype().itemsize < machine.free_memory():
            self.model.to(machine.device())

    def weights(self) -> Mapping[str, torch.Tensor]:
        """Return the adapters or, once they are merged, the matrices that they went into."""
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

    def _image_features(self, row: Tensors) -> Any:
        return vision.image_features(self.model, row)

    @torch.no_grad()
    def _replay_is_exact(self, example: Example) -> bool:
        """Return whether a replay gives this architecture's language model the same input."""
        if not (self.replay and vision.takes_features(self.model)):
            return False
        row, direct = self._rows(example)[0], []
        recorded = self.replay.record(lambda: direct.extend(_tensors_in(self._image_features(row))))
        try:
            with self.replay.replaying(recorded):
                replayed = _tensors_in(self._image_features(row))
        except (RuntimeError, TypeError, ValueError, AttributeError):
            return False
        return all(map(torch.equal, direct, replayed))


def _split_encoding(encoding: Tensors) -> dict[str, Tensors]:
    parts: dict[str, Tensors] = {}
    for key in sorted(encoding):
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = encoding[key]
    return parts


def _tensors_in(output: Any) -> list[torch.Tensor]:
    """Return the tensors in a model's output, however deeply they are nested."""
    tensors: list[torch.Tensor] = []

    def collect(tensor: torch.Tensor) -> torch.Tensor:
        tensors.append(tensor)
        return tensor

    recursively_apply(collect, output)
    return tensors


def _turns(conversation: Conversation) -> list[str]:
    return [text for question, reply in conversation for text in (question, reply.text)]
