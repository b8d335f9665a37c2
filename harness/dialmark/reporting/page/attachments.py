"""Fits replies and photos, the bulk of the page, into the room that is left."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import islice
from typing import Any

from dialmark.reporting.page.embedding import block, data_url, pack
from dialmark.reporting.page.names import listed
from dialmark.reporting.page.privacy import public
from dialmark.reporting.page.samples import Case, Shown, clipped

BUNDLE = 20  # samples whose replies are compressed together; data.js has the same number
SMALLER_SIDE = 176
_JPEG = b"\xff\xd8\xff"


def attachments(shown: Shown, room: int, photos: bool) -> list[bytes]:
    """Blocks for as many of the samples as fit, and one that says what was left out."""
    found = enumerate(map(_thumbnail, shown.cases) if photos else ())
    jpegs = {number: jpeg for number, jpeg in found if jpeg}
    pictures = [_photo(number, jpeg) for number, jpeg in jpegs.items()]
    needed = sum(map(len, pictures))

    # Replies and photos each get half of the room, and whatever the other leaves.
    bundles = _while_they_fit(_reply_blocks(shown.cases), max(room // 2, room - needed))
    room -= sum(map(len, bundles))
    if needed > room:
        pictures = _fit_photos(jpegs, room)

    said = list(_left_out(shown, len(bundles) * BUNDLE, len(pictures), len(jpegs)))
    if not photos:
        said.append("The photos were left out on request.")
    elif missing := len(shown.cases) - len(jpegs):
        said.append(f"No thumbnail was found for {missing:,} of the samples.")
    return [*bundles, *pictures, block("omissions", " ".join(said).encode())]


def _left_out(shown: Shown, replied: int, pictured: int, thumbnails: int) -> Iterator[str]:
    cuts = []
    if len(shown.cases) < shown.total:
        cuts.append(f"only the {len(shown.cases):,} most telling of the {shown.total:,} samples")
    if replied < len(shown.cases):
        cuts.append(f"replies for the {replied:,} most telling samples only")
    if pictured < thumbnails:
        cuts.append(f"photos for the {pictured:,} most telling samples only")
    if cuts:
        yield f"To stay small, this page has {listed(cuts)}."
        yield "The scores count every sample, and the output folder keeps all of them."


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


def _fit_photos(photos: dict[int, bytes], room: int) -> list[bytes]:
    """Small versions of as many as fit, and then the most telling at full size again."""
    small = _while_they_fit((_smaller(number, jpeg) for number, jpeg in photos.items()), room)
    room -= sum(map(len, small))
    for place, (number, jpeg) in enumerate(islice(photos.items(), len(small))):
        full = _photo(number, jpeg)
        room -= len(full) - len(small[place])
        if room < 0:
            break
        small[place] = full
    return small


def _photo(number: int, content: bytes, media_type: str = "image/jpeg") -> bytes:
    return block(f"photo-{number}", data_url(media_type, content).encode())


def _smaller(number: int, jpeg: bytes) -> bytes:
    from PIL import Image

    try:
        with Image.open(BytesIO(jpeg)) as image, BytesIO() as smaller:
            image.thumbnail((SMALLER_SIDE, SMALLER_SIDE))
            image.save(smaller, "WEBP", quality=55, method=1)
            return _photo(number, smaller.getvalue(), "image/webp")
    except OSError:  # a damaged thumbnail mustn't cost the whole page
        return _photo(number, jpeg)
