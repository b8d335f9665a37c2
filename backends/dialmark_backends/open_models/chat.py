"""Turn a request into a chat, in the same way for both engines."""

import io
import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from dialmark.backend import ModelFailed, RequestFailed, Stop

if TYPE_CHECKING:
    from PIL.Image import Image

# A constrained reply is prefilled, may not be blank, and ends at a tag or a line's end.
OPENING, CLOSING = "<result>", "</result>"
RESULT_START = r" *[^<\s]"
RESULT_ENDS = ("<", "\n")


def decode_photo(jpeg: bytes, max_pixels: int | None = None, patch: int = 28) -> "Image":
    """Decode the photo, and shrink it to a Qwen pixel budget if there is one."""
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(jpeg)).convert("RGB")
    except OSError as error:
        raise RequestFailed("The photo is not a readable image.") from error
    if max_pixels is None:
        return image
    from qwen_vl_utils import smart_resize

    try:
        height, width = smart_resize(image.height, image.width, patch, max_pixels=max_pixels)
    except ValueError as error:
        raise RequestFailed(f"The photo doesn't fit the model's pixel budget: {error}") from error
    return image.resize((width, height), Image.Resampling.BICUBIC)


def control_tokens(tokenizer: Any) -> list[str]:
    """Return the strings that the tokenizer would read as structure, such as `<image>`."""
    added = getattr(tokenizer, "added_tokens_decoder", {})  # Mistral's tokenizers read none
    return [token.content for token in added.values() if token.special]


def token_ids(tokenizer: Any, stop_tokens: Sequence[str]) -> list[int]:
    vocabulary = tokenizer.get_vocab()
    if unknown := [token for token in stop_tokens if token not in vocabulary]:
        raise ModelFailed(f"The model has no token {unknown[0]!r}: remove it from stop_tokens.")
    return [vocabulary[token] for token in stop_tokens]


def conversation(
    turns: Sequence[str], image: dict[str, Any], controls: Collection[str], prefill: str = ""
) -> list[dict[str, Any]]:
    """Return the turns as chat messages, with the engine's `image` part leading the first.

    `prefill` is the start of a reply that the model is to continue.
    """
    # Templates put their own space before a reply; a second one derails small models.
    texts = [
        _escape_control_tokens(turn.strip() if i % 2 else turn, controls)
        for i, turn in enumerate(turns)
    ]
    if prefill:
        texts.append(prefill)
    return [
        {
            "role": "assistant" if i % 2 else "user",
            "content": [*([] if i else [image]), {"type": "text", "text": text}],
        }
        for i, text in enumerate(texts)
    ]


def result_field(continuation: str, stop: Stop) -> str:
    """Return the whole reply to a constrained request. One that was cut short stays unclosed."""
    value = re.split("|".join(RESULT_ENDS), continuation)[0]
    return OPENING + value.strip() + (CLOSING if stop == "stop" else "")


def _escape_control_tokens(text: str, controls: Collection[str]) -> str:
    # A question that quotes `<image>` must not ask for a second photo.
    for token in controls:
        if token in text:
            text = text.replace(token, f"{token[0]} {token[1:]}")
    return text
