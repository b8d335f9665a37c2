"""Gather concurrent calls into batches on one thread, which alone touches the model."""

import logging
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import torch
from PIL.Image import Image

from dialmark.backend import BackendError, ModelFailed, Reply, Request, RequestFailed
from dialmark_backends.open_models import failures
from dialmark_backends.transformers import vision
from dialmark_backends.transformers.decoding import Decoder, Draft
from dialmark_backends.transformers.inputs import (
    Inputs,
    check_processor_arguments,
    collate,
    encode_turns,
    processor_for_one_photo,
)
from dialmark_backends.transformers.loading import MEMORY_ADVICE

if TYPE_CHECKING:
    from dialmark_backends.transformers import TransformersSettings

log = logging.getLogger(__name__)

GATHERING_SECONDS = 0.02  # calls that were sent together arrive within this time of each other
LENGTH_RATIO = 1.2  # padding costs as much as text, so prompts further apart don't share a batch


@dataclass
class Photo:
    """The work on a photo that all its calls share."""

    image: Image
    processor: Any
    features: Any = None


@dataclass(eq=False)
class Call:
    request: Request
    outcome: Future[Reply]
    photo: Photo
    inputs: Inputs

    @property
    def length(self) -> int:
        return self.inputs["input_ids"].shape[1]


class Batcher:
    def __init__(
        self,
        model: Any,
        processor: Any,
        settings: "TransformersSettings",
        decode_photo: Callable[[bytes], Image],
        photos_kept: int,
    ) -> None:
        self.model, self.processor, self.settings = model, processor, settings
        check_processor_arguments(processor, settings.processor or {})
        self.batch_size = settings.batch_size
        self.decoder = Decoder(model, processor.tokenizer, settings)
        self.context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self.photo_of = lru_cache(photos_kept)(
            lambda jpeg: Photo(decode_photo(jpeg), processor_for_one_photo(processor))
        )
        self.arrivals: queue.SimpleQueue[tuple[Request, Future[Reply]] | None] = queue.SimpleQueue()
        self.closing = False
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self.thread.start()

    def submit(self, request: Request) -> Future[Reply]:
        outcome: Future[Reply] = Future()
        self.arrivals.put((request, outcome))
        return outcome

    def close(self) -> None:
        self.closing = True
        self.arrivals.put(None)
        self.thread.join()

    @torch.inference_mode()
    def _serve(self) -> None:
        waiting: list[Call] = []
        while not self.closing:
            with suppress(queue.Empty):
                while arrival := self.arrivals.get(timeout=GATHERING_SECONDS if waiting else None):
                    try:
                        waiting.append(self._prepare(*arrival))
                    except Exception as error:
                        _settle(arrival[1], _as_backend_error(error))
            if waiting := [call for call in waiting if not call.outcome.done()]:
                self._answer(next_batch(waiting, self.batch_size))
            waiting = [call for call in waiting if not call.outcome.done()]
        for call in waiting:
            call.outcome.cancel()

    def _prepare(self, request: Request, outcome: Future[Reply]) -> Call:
        photo = self.photo_of(request.photo)
        inputs = encode_turns(
            photo.processor,
            photo.image,
            request.turns,
            begun=self.settings.reply_start(request),
            processor_arguments=self.settings.processor,
            template_arguments=self.settings.template_arguments(),
        )
        call = Call(request, outcome, photo, inputs)
        image_token = getattr(self.model.config, "image_token_id", None)
        if image_token is not None and image_token not in inputs["input_ids"]:
            raise ModelFailed(
                "The chat template leaves the photo out, so the model would answer blind. "
                "Give one that places it with --set chat_template=JINJA_TEXT."
            )
        if self.context and call.length >= self.context:
            raise RequestFailed(failures.too_long(call.length, self.context))
        return call

    def _answer(self, calls: Sequence[Call]) -> None:
        """Settle every call. A batch that fails is halved until the fault stands alone."""
        if not calls or self.closing:
            return
        try:
            if len(calls) <= self.batch_size:
                self._generate(calls)
                return
        except Exception as error:
            if len(calls) == 1:
                _settle(calls[0].outcome, _as_backend_error(error))
                return
            if failures.out_of_memory(error):
                self.batch_size = min(self.batch_size, len(calls) // 2)
                log.warning("Out of memory: going on in batches of %d.", self.batch_size)
        # Outside the handler, whose traceback keeps the failed batch's tensors alive.
        left = [call for call in calls if not call.outcome.done()]
        self._answer(left[: len(left) // 2])
        self._answer(left[len(left) // 2 :])

    def _generate(self, calls: Sequence[Call]) -> None:
        rows, features = [call.inputs for call in calls], {}
        if vision.takes_features(self.model):
            for call in calls:
                if self.closing:
                    return
                if call.photo.features is None:
                    call.photo.features = vision.image_features(self.model, call.inputs)
            joined = vision.join_features([call.photo.features for call in calls])
            rows, features = [*map(vision.without_pixels, rows)], {"mm_encoder_outputs": joined}
        batch = vision.on_device(collate(rows, self.decoder.pad_token), self.model)
        for ended in self.decoder.replies(batch | features, [*map(self._draft, calls)]):
            if ended:
                _settle(calls[ended[0]].outcome, ended[1])
            elif self.closing or all(call.outcome.done() for call in calls):
                return

    def _draft(self, call: Call) -> Draft:
        settings, request = self.settings, call.request
        room = self.context - call.length if self.context else settings.max_tokens
        return Draft(
            prompt=call.inputs["input_ids"][0].tolist(),
            limit=min(settings.max_tokens, room),
            constrain=request.constrain,
            randomness=torch.Generator().manual_seed(settings.seed_of(request)),
        )


def next_batch(waiting: Sequence[Call], size: int) -> list[Call]:
    """The oldest call, and the next oldest whose prompts are about as long."""
    length = waiting[0].length
    alike = [c for c in waiting if length / LENGTH_RATIO <= c.length <= length * LENGTH_RATIO]
    return alike[:size]


def _as_backend_error(error: Exception) -> BackendError:
    if isinstance(error, BackendError):
        return error
    log.debug("A call failed.", exc_info=error)
    if failures.out_of_memory(error):
        return ModelFailed(f"Out of memory on a single photo. {MEMORY_ADVICE}")
    return RequestFailed(f"transformers failed on this call: {failures.summary(error)}.")


def _settle(outcome: Future[Reply], result: Reply | BackendError) -> None:
    with suppress(InvalidStateError):  # the caller has given up
        if isinstance(result, Reply):
            outcome.set_result(result)
        else:
            outcome.set_exception(result)
