"""The yardstick for the transformers backend: the batched loop that one would write by hand.

    python benchmarks/plain_transformers.py --dataset PATH --limit 16 > replies.jsonl

It gets the same prepared photos, prompts and settings as `bench run --prompt htp,cot`, and pads
as little as a plain loop can, since each batch holds one step of one prompt. Each line of output
has `prompt`, `id`, `step` and `text`.
"""

import argparse
import json
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from dialmark.data.labels import load_dataset
from dialmark.data.photos import open_photo
from dialmark.data.split import limited
from dialmark.models.catalog import load_catalog
from dialmark.prompting.templates import load_prompt
from dialmark_backends.open_models import hub
from dialmark_backends.transformers import TransformersBackend, TransformersSettings


def message(role: str, text: str, *before: dict[str, Any]) -> dict[str, Any]:
    return {"role": role, "content": [*before, {"type": "text", "text": text}]}


@torch.inference_mode()
def generate(
    model: Any, processor: Any, chats: Sequence[list[Any]], settings: TransformersSettings
) -> list[str]:
    inputs = processor.apply_chat_template(
        chats,
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs={"padding": True, **(settings.processor or {})},
    ).to(model.device, model.dtype)
    tokens = model.generate(
        **inputs, do_sample=False, repetition_penalty=1.0, max_new_tokens=settings.max_tokens
    )
    written = tokens[:, inputs["input_ids"].shape[1] :]
    return processor.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--model", default="smolvlm-256m", help="a catalog name")
    parser.add_argument("--prompt", default="htp,cot")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--dtype", default="auto")
    arguments = parser.parse_args()

    row = load_catalog()[arguments.model]
    settings = TransformersBackend(row, row.row["settings"] | {"dtype": arguments.dtype}).options
    folder = hub.fetch(row.id)
    model = AutoModelForImageTextToText.from_pretrained(
        folder, dtype=settings.dtype, device_map=settings.device
    )
    processor = AutoProcessor.from_pretrained(folder, padding_side="left")
    prompts = [load_prompt(name) for name in arguments.prompt.split(",")]
    dataset = limited(load_dataset(arguments.dataset), arguments.limit)
    samples = dataset.samples

    for start in range(0, len(samples), settings.batch_size):
        batch = samples[start : start + settings.batch_size]
        images = [open_photo(dataset.photos[sample.id], sample.box).image() for sample in batch]
        for prompt in prompts:
            chats: list[list[Any]] = [[] for _ in batch]
            for step in range(len(prompt.calls)):
                for chat, sample, image in zip(chats, batch, images, strict=True):
                    photo = [] if step else [{"type": "image", "image": image}]
                    chat.append(message("user", prompt.render(sample)[step], *photo))
                texts = generate(model, processor, chats, settings)
                for chat, sample, text in zip(chats, batch, texts, strict=True):
                    chat.append(message("assistant", text.strip()))
                    reply = {"prompt": prompt.name, "id": sample.id, "step": step, "text": text}
                    print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
