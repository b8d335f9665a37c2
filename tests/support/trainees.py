"""Pretrained parts with a few thousand random weights, and recipes that train them in a moment."""

import torch
import transformers as hf

from dialmark_training import Cnn, Lora, Mrlm
from support import tiny_models

SHORT = {"steps": 6, "batch_size": 4, "validations": 2}
NORMALISER = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}


def save_vlm(architecture, folder):
    """Unlike the engines' tiny models, these can learn: small weights and one end token."""
    config, processor = architecture()
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config)
    for weights in model.parameters():
        if weights.ndim > 1:
            weights.data.normal_(std=0.2)
    model.generation_config = hf.GenerationConfig(eos_token_id=tiny_models.EOS)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    (folder / "dialmark-model.json").write_text(
        '{"backends": ["transformers", "vllm"], "settings": {"max_tokens": 6}}'
    )
    return folder


def save_blip2(folder):
    config = hf.Blip2Config(
        vision_config=tiny_models.VISION,
        qformer_config=tiny_models.SIZES | {"num_attention_heads": 2},
        text_config=tiny_models.TEXT | {"model_type": "llama"},
        num_query_tokens=3,
    )
    hf.Blip2Model(config).save_pretrained(folder)
    hf.BlipImageProcessorPil(**NORMALISER).save_pretrained(folder)
    return folder


def recipes(folder):
    torch.manual_seed(0)
    resnet = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    hf.ResNetModel(resnet).save_pretrained(folder / "resnet")
    encoder = hf.Dinov2Config(**tiny_models.VISION | {"num_hidden_layers": 3})
    hf.Dinov2Model(encoder).save_pretrained(folder / "encoder")
    hf.BitImageProcessorPil(**NORMALISER).save_pretrained(folder / "encoder")
    hf.LlamaForCausalLM(hf.LlamaConfig(**tiny_models.TEXT)).save_pretrained(folder / "language")
    tiny_models.tokenizer().save_pretrained(folder / "language")
    return {
        "cnn": Cnn(backbone=str(folder / "resnet"), image_size=32, **SHORT),
        "lora": Lora(base=str(save_vlm(tiny_models.llava, folder / "vlm")), accumulate=2, **SHORT),
        "mrlm": Mrlm(
            encoder=str(folder / "encoder"),
            language_model=str(folder / "language"),
            image_size=56,
            merge=2,
            **SHORT,
        ),
    }
