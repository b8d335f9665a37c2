"""Answer batches of requests with a loaded model, doing each photo's work only once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from PIL.Image import Image

from dialmark.backend import ModelFailed, Reply, Request, RequestFailed
from dialmark_backends.open_models import failures
from dialmark_backends.open_models.batching import BatchedModel
from dialmark_backends.open_models.settings import SharedSettings
from dialmark_backends.transformers import vision
from dialmark_backends.transformers.decoding import Decoder, PartialReply
from dialmark_backends.transformers.inputs import (
    Inputs,
    check_processor_arguments,
    collate,
    encode_turns,
    processor_for_one_photo,
)

LENGTH_RATIO = 1.2  # padding costs as much as text, so prompts further apart don't share a batch


@dataclass
class CachedPhoto:
    """The work on a photo that all its requests share."""

    image: Image
    processor: Any
    features: Any = None


@dataclass(frozen=True, eq=False)
class EncodedRequest:
    request: Request
    photo: CachedPhoto
    inputs: Inputs

    @property
    def length(self) -> int:
        return self.inputs["input_ids"].shape[1]


class TransformersModel(BatchedModel[EncodedRequest]):
    name = "transformers"

    def __init__(
        self,
        model: Any,
        processor: Any,
        settings: SharedSettings,
        decode_photo: Callable[[bytes], Image],
        photos_kept: int,
    ) -> None:
        self.model, self.settings = model, settings
        check_processor_arguments(processor, settings.processor or {})
        self.decoder = Decoder(model, processor.tokenizer, settings)
        self.context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self.cached_photo = lru_cache(photos_kept)(
            lambda jpeg: CachedPhoto(decode_photo(jpeg), processor_for_one_photo(processor))
        )

    @torch.inference_mode()
    def prepare(self, request: Request) -> EncodedRequest:
        photo = self.cached_photo(request.photo)
        inputs = encode_turns(
            photo.processor,
            photo.image,
            request.turns,
            prefill=self.settings.prefill(request),
            processor_arguments=self.settings.processor,
            template_arguments=self.settings.template_arguments(),
        )
        encoded = EncodedRequest(request, photo, inputs)
        image_token = getattr(self.model.config, "image_token_id", None)
        if image_token is not None and image_token not in inputs["input_ids"]:
            raise ModelFailed(
                "The chat template leaves the photo out, so the model would answer blind. "
                "Give one that places it with --set chat_template=JINJA_TEXT."
            )
        if self.context and encoded.length >= self.context:
            raise RequestFailed(failures.too_long(encoded.length, self.context))
        return encoded

    def can_share_batch(self, first: EncodedRequest, other: EncodedRequest) -> bool:
        return first.length / LENGTH_RATIO <= other.length <= first.length * LENGTH_RATIO

    @torch.inference_mode()
    def replies(self, batch: Sequence[EncodedRequest]) -> Iterator[tuple[int, Reply] | None]:
        rows, features = [each.inputs for each in batch], {}
        if vision.takes_features(self.model):
            for each in batch:
                if each.photo.features is None:
                    each.photo.features = vision.image_features(self.model, each.inputs)
                    yield None
            joined = vision.join_features([each.photo.features for each in batch])
            rows = [vision.without_pixels(row) for row in rows]
            features = {"mm_encoder_outputs": joined}
        inputs = vision.on_device(collate(rows, self.decoder.pad_token), self.model)
        yield from self.decoder.replies(inputs | features, [self._begin(each) for each in batch])

    def _begin(self, encoded: EncodedRequest) -> PartialReply:
        settings, request = self.settings, encoded.request
        room = self.context - encoded.length if self.context else settings.max_tokens
        return PartialReply(
            prompt=encoded.inputs["input_ids"][0].tolist(),
            limit=min(settings.max_tokens, room),
            constrain=request.constrain,
            generator=torch.Generator().manual_seed(settings.seed_of(request)),
        )
