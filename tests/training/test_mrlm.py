"""MRLM against the equations of the DialBench paper, worked again in NumPy."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers as hf

from dialmark.backend import ModelFailed
from dialmark.errors import InputError
from dialmark_training import Mrlm, machine, train
from dialmark_training.mrlm.learner import MrlmLearner, pick_templates
from dialmark_training.mrlm.modules import KeyFeatureMining, MixtureOfExperts, merge_patches
from dialmark_training.mrlm.network import load_mrlm
from support import trainees

PATCHES, CHANNELS = 4, 9


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def examples(dials):
    return Mrlm().load_examples(dials).training


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr("dialmark_training.machine.frozen_dtype", lambda: torch.float32)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)


def test_equation_1_joins_early_middle_and_late_features(recipes, examples, exact):
    encoder = MrlmLearner(recipes["mrlm"], examples).network.encoder
    outputs = []
    for layer in encoder.model.encoder.layer:
        layer.register_forward_hook(lambda _, __, output: outputs.append(output[0, 1:].numpy()))

    features = encoder.features(examples[0].image())

    levels = [
        (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) for x in outputs
    ]
    assert features.shape == (16, 3 * 32)
    np.testing.assert_allclose(features, np.concatenate(levels, axis=1), atol=1e-4)


def test_equations_2_to_5_let_the_templates_attend_to_the_photo():
    templates, photos = torch.randn(6, PATCHES, CHANNELS), torch.randn(2, PATCHES, CHANNELS)
    mining = KeyFeatureMining(templates, hidden=5)

    for photo, enhanced, x in zip(photos, mining.enhance(photos), mining(photos), strict=True):
        q = np.concatenate(list(templates.numpy()))
        k = v = photo.numpy()
        expected = q + softmax(q @ k.T / np.sqrt(CHANNELS)) @ v
        assert enhanced.shape == (6 * PATCHES, CHANNELS)
        np.testing.assert_allclose(enhanced, expected, atol=1e-5)
        for patch in range(PATCHES):
            joined = torch.tensor(expected[patch::PATCHES], dtype=torch.float32).flatten()
            np.testing.assert_allclose(x[patch], mining.mlp(joined) + photo[patch], atol=1e-5)


def test_equations_6_and_7_weigh_every_expert_by_a_softmax_gate():
    mixture = MixtureOfExperts(8, CHANNELS, 5, 3)
    photos = torch.randn(2, PATCHES, CHANNELS)
    weight, bias = mixture.gate.weight.detach().numpy(), mixture.gate.bias.detach().numpy()

    for x, shares, output in zip(photos, mixture.shares(photos), mixture(photos), strict=True):
        p = softmax(weight @ x.numpy().mean(axis=0) + bias)
        expected = sum(p[i] * mixture.experts[i](x).numpy() for i in range(8))
        np.testing.assert_allclose(shares, p, atol=1e-6)
        np.testing.assert_allclose(output, expected, atol=1e-6)


def test_equations_8_and_9_are_the_cross_entropy_of_the_reading(recipes, examples, exact):
    learner = MrlmLearner(recipes["mrlm"], examples)
    network = learner.network
    asked = replace(examples[1], sample=replace(examples[1].sample, question="The inner scale?"))
    encodings = [learner.encode(examples[0]), learner.encode(asked)]
    surprises = []
    for each in encodings:
        seen = network.bridge(each["features"][None])[0]
        text = network.embed(torch.cat([each["question"], each["answer"]]))
        logits = network.language_model(inputs_embeds=torch.cat([seen, text])[None]).logits[0]
        chances = softmax(logits[-len(each["answer"]) - 1 : -1].numpy())
        surprises += [-np.log(p[token]) for p, token in zip(chances, each["answer"], strict=True)]

    assert len(seen) == network.shape.queries + 4
    assert learner.loss(encodings).item() == pytest.approx(np.mean(surprises), rel=1e-5)
    assert network.tokenizer.decode(each["question"]) == "The inner scale?"
    sample = asked.sample
    assert network.tokenizer.decode(each["answer"]) == f" {sample.value:g} {sample.unit}</s>"


def test_padding_changes_no_reply(recipes, examples, exact):
    network = MrlmLearner(recipes["mrlm"], examples).network
    for weight in network.language_model.parameters():
        weight.normal_(std=0.5)
    photos, questions = [each.image() for each in examples[:2]], ["", "Read the outer scale."]

    alone = [network.read([p], [q])[0] for p, q in zip(photos, questions, strict=True)]

    assert network.read(photos, questions) == alone
    assert alone[0] != alone[1]


def test_neighbouring_patches_are_merged():
    merged = merge_patches(torch.arange(16).reshape(1, 16, 1), 2)

    assert merged[0].tolist() == [[0, 1, 4, 5], [2, 3, 6, 7], [8, 9, 12, 13], [10, 11, 14, 15]]


@pytest.mark.parametrize("kfm", [True, False])
@pytest.mark.parametrize("moe", [True, False])
def test_each_variant_trains_all_of_its_bridge_and_nothing_else(kfm, moe, recipes, examples):
    learner = MrlmLearner(replace(recipes["mrlm"], kfm=kfm, moe=moe), examples)
    encoding = learner.encode(examples[0])

    with torch.enable_grad(), machine.autocast():
        learner.loss([encoding]).backward()

    assert isinstance(learner.trained.mining, KeyFeatureMining) == kfm
    assert isinstance(learner.trained.experts, MixtureOfExperts) == moe
    assert all(weight.grad is not None for weight in learner.trained.parameters())
    assert all(weight.grad is None for weight in learner.network.language_model.parameters())


def test_the_templates_cover_the_kinds_of_dial(examples):
    def kinds(some):
        return {(each.sample.unit, each.sample.range_max) for each in some}

    assert len(pick_templates(examples)) == 6
    assert kinds(pick_templates(examples)) == kinds(examples)


def test_the_users_own_templates_replace_them(recipes, examples):
    chosen = examples[3:5]
    recipe = replace(recipes["mrlm"], templates=tuple(str(each.source) for each in chosen))

    network = MrlmLearner(recipe, examples).network

    expected = torch.cat([network.encoder.features(each.image()) for each in chosen])
    assert torch.equal(network.bridge.mining.templates, expected.float())


def test_the_papers_parts_come_from_one_blip2_model(recipes, examples, dials, tmp_path):
    blip = str(trainees.save_blip2(tmp_path / "blip"))
    recipe = replace(recipes["mrlm"], encoder=blip, qformer=blip, merge=1, steps=2, drop_at=1)

    bridge = MrlmLearner(recipe, examples).trained
    with torch.enable_grad():
        trained = train(recipe, dials, tmp_path / "out")

    pretrained = hf.Blip2Model.from_pretrained(blip)
    torch.testing.assert_close(bridge.qformer.state_dict(), pretrained.qformer.state_dict())
    assert torch.equal(bridge.queries, pretrained.query_tokens[0])
    assert trained.scores.complete


def test_parts_that_do_not_fit_are_named(recipes, dials, tmp_path):
    for settings, message in [
        ({"encoder": recipes["cnn"].backbone}, "no vision transformer"),
        ({"language_model": recipes["cnn"].backbone}, "Can't load"),
        ({"qformer": recipes["cnn"].backbone}, "no BLIP-2 model"),
        ({"image_size": 60}, "multiple of 14"),
        ({"merge": 3}, "must divide 4"),
        ({"templates": ("nowhere.jpg",)}, "nowhere.jpg is missing"),
    ]:
        with pytest.raises(InputError, match=message):
            train(replace(recipes["mrlm"], **settings), dials, tmp_path)


def test_a_model_whose_frozen_part_has_changed_does_not_load(recipes, examples, tmp_path):
    encoder = shutil.copytree(recipes["mrlm"].encoder, tmp_path / "encoder")
    MrlmLearner(replace(recipes["mrlm"], encoder=str(encoder)), examples).export(tmp_path)
    hf.Dinov2Model(hf.Dinov2Config.from_pretrained(encoder)).save_pretrained(encoder)

    with pytest.raises(ModelFailed, match="has changed since training"):
        load_mrlm(tmp_path)
