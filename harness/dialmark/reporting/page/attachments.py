"""Fits replies and photos, the bulk of the page, into the room that is left."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from typing import Any

from dialmark.reporting.page.embedding import block, data_url, pack
from dialmark.reporting.page.privacy import public
from dialmark.reporting.page.samples import Case, Shown, clipped

BUNDLE = 20  # samples whose replies are compressed together; data.js has the same number
SMALLER_SIDE = 176
_JPEG = b"\xff\xd8\xff"
_OVERHEAD = 80  # bytes of markup around a photo


def attachments(shown: Shown, room: int, photos: bool) -> list[bytes]:
    """Blocks for as many of the samples as fit, and one that says what was left out."""
    cases = shown.cases
    jpegs = {
        number: jpeg
        for number, case in enumerate(cases if photos else ())
        if (jpeg := _thumbnail(case))
    }
    needed = sum(4 * len(jpeg) // 3 + _OVERHEAD for jpeg in jpegs.values())

    # Replies and photos each get half of the room, and whatever the other leaves.
    bundles = _while_they_fit(_reply_blocks(cases), max(room // 2, room - needed))
    room -= sum(map(len, bundles))
    shrink = needed > room
    pictures = _while_they_fit(_photo_blocks(jpegs, shrink), room)

    notes = []
    if len(cases) < shown.total:
        notes.append(f"only the {len(cases):,} most telling of the {shown.total:,} samples")
    if (replied := len(bundles) * BUNDLE) < len(cases):
        notes.append(f"replies for the {replied:,} most telling samples only")
    if len(pictures) < len(jpegs):
        notes.append(f"photos for the {len(pictures):,} most telling samples only")
    said = ""
    if notes:
        said = (
            f"To stay small, this page has {', and '.join(notes)}. The scores count every sample, "
            "and the output folder keeps all of them. "
        )
    if not photos:
        said += "The photos were left out on request."
    elif missing := len(cases) - len(jpegs):
        said += f"No thumbnail was found for {missing:,} of the samples."
    return [*bundles, *pictures, block("omissions", said.strip().encode())]


def _while_they_fit(blocks: Iterable[bytes], room: int) -> list[bytes]:
    kept = []
    for item in blocks:
        room -= len(item)
        if room < 0:
            break
        kept.append(item)
    return kept


def _reply_blocks(cases: Sequence[Case]) -> Iterator[bytes]:
    for number, start in enumerate(range(0, len(cases), BUNDLE)):
        yield block(f"replies-{number}", pack(_bundle(cases[start : start + BUNDLE])))


def _bundle(cases: Sequence[Case]) -> dict[str, Any]:
    """For each case, the calls behind each of its answers. A prompt is stored once."""
    prompts: dict[str, int] = {}
    attempts = [
        [
            {
                "error": judged.attempt.error and clipped(public(judged.attempt.error)),
                "calls": [
                    (
                        *(prompts.setdefault(call.prompt, len(prompts)), clipped(call.text)),
                        *(call.stop, call.output_tokens, _short(call.seconds), _short(call.cost)),
                    )
                    for call in judged.attempt.calls
                ],
            }
            for _, judged in case.answers
        ]
        for case in cases
    ]
    return {"prompts": [clipped(prompt) for prompt in prompts], "attempts": attempts}


def _short(amount: float | None) -> float | None:
    """Digits that the page won't show don't compress."""
    return amount and float(f"{amount:.3g}")


def _thumbnail(case: Case) -> bytes | None:
    """From the first result that still has one: merged folders each bring their own."""
    for entry, judged in case.answers:
        try:
            jpeg = entry.result.thumbnails[judged.sample.id].read_bytes()
        except (KeyError, OSError):
            continue
        if jpeg.startswith(_JPEG):
            return jpeg
    return None


def _photo_blocks(jpegs: dict[int, bytes], shrink: bool) -> Iterator[bytes]:
    for number, jpeg in jpegs.items():
        source = data_url("image/webp", _smaller(jpeg)) if shrink else data_url("image/jpeg", jpeg)
        yield block(f"photo-{number}", source.encode())


def _smaller(jpeg: bytes) -> bytes:
    from PIL import Image

    with Image.open(BytesIO(jpeg)) as image, BytesIO() as smaller:
        image.thumbnail((SMALLER_SIDE, SMALLER_SIDE))
        image.save(smaller, "WEBP", quality=55, method=1)
        return smaller.getvalue()
