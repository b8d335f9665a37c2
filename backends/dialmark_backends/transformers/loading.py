"""Load a model and its processor from a hub id or a folder."""

from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from dialmark.backend import ModelFailed
from dialmark_backends.open_models import hub
from dialmark_backends.open_models.failures import MEMORY_ADVICE, load_failure


def load_model(
    model_id: str,
    *,
    device: str = "cpu",
    dtype: str = "float32",
    chat_template: str | None = None,
    trust_remote_code: bool = False,
) -> tuple[Any, Any]:
    """Return the model, ready to generate, and its processor, or raise ModelFailed."""
    if device != "cpu" and not getattr(torch, device).is_available():
        raise ModelFailed(
            f"The installed torch can't use {device}. Install a build that can "
            "(https://pytorch.org/get-started/locally/), or --set device=cpu."
        )
    folder = hub.fetch(model_id)
    try:
        model, report = AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            device_map="auto" if device == "cuda" else device,  # "auto" spreads it over the GPUs
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
        )
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=trust_remote_code)
    except Exception as error:
        raise load_failure(
            model_id, error, engine="transformers", other="vllm", memory_advice=MEMORY_ADVICE
        ) from error
    if missing := sorted(report["missing_keys"]):  # transformers fills them with random numbers
        raise ModelFailed(
            f"{model_id} lacks {len(missing)} of its architecture's weights, such as "
            f"{missing[0]}. Use a complete checkpoint in the transformers format."
        )
    if not hasattr(processor, "image_processor"):
        raise ModelFailed(f"{model_id} has no image processor: add its preprocessor_config.json.")
    processor.chat_template = chat_template or processor.chat_template
    if not processor.chat_template:
        raise ModelFailed(f"{model_id} has no chat template: --set chat_template=JINJA_TEXT.")
    return model.eval(), processor
