"""The real SmolVLM-256M, downloaded on first use."""

import re

import pytest
from transformers import Idefics3VisionTransformer

from dialmark.backend import Request
from dialmark.data.labels import load_dataset
from dialmark.data.photos import open_photo
from dialmark.models.catalog import load_catalog
from dialmark.synth.builtin import builtin_dataset
from dialmark_backends.transformers import TransformersBackend, vision
from support.engines import ask

QUESTIONS = [
    ("What is the reading?",),
    ("What is this?", " A gauge.", "Describe it."),
]


@pytest.fixture(scope="module")
def requests():
    dataset = load_dataset(builtin_dataset())
    photos = [open_photo(dataset.photos[sample.id]).jpeg() for sample in dataset.samples[:2]]
    return [Request(photo, turns) for turns in QUESTIONS for photo in photos]


def smolvlm(**settings):
    model = load_catalog()["smolvlm-256m"]
    # In float32 a batch's rounding is too small to tip a choice of token.
    ours = {"device": "cpu", "dtype": "float32", "max_tokens": 10}
    return TransformersBackend(model, model.spec.settings | ours | settings)


def test_each_photo_is_processed_once_and_no_reply_changes(requests, monkeypatch):
    towers, forward = [], Idefics3VisionTransformer.forward

    def counted(self, pixel_values, **kwargs):
        towers.append(len(pixel_values))
        return forward(self, pixel_values, **kwargs)

    monkeypatch.setattr(Idefics3VisionTransformer, "forward", counted)
    constrained = [Request(request.photo, request.turns, constrain=True) for request in requests]
    *replies, _, _ = outcomes = ask(smolvlm(), requests, constrained[:2])

    assert sum(towers) == 2
    assert all(64 < reply.input_tokens < 128 for reply in replies), "one tile is 64 tokens"
    assert replies[2].text != replies[3].text, "the photo doesn't reach the model"
    for reply in outcomes[-2:]:
        assert re.fullmatch(r"<result> *[^<\s][^<\n]*(</result>)?", reply.text)

    monkeypatch.setattr(vision, "takes_features", lambda model: False)
    assert ask(smolvlm(batch_size=1), requests) == replies
    assert sum(towers) == 2 + len(requests)
