"""Make disturbed copies of a labelled photo."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from PIL import Image, ImageOps

from dialmark.data.photos import PhotoError, open_photo
from dialmark.data.samples import BadRow, Sample
from dialmark.synth.disturbances import NORMAL, VIEWPOINTS, disturb
from dialmark.synth.folders import as_jpeg

Variant = tuple[str, int]  # a condition and its severity


@dataclass(frozen=True)
class Original:
    sample: Sample
    photo: Path | bytes
    group: str
    variants: tuple[Variant, ...]  # of the copies to make


def variants_for(
    sample: Sample,
    conditions: tuple[str, ...],
    severities: tuple[int, ...],
    copies: int | None,
    seed: int,
) -> tuple[Variant, ...]:
    """Return each condition at each severity, or `copies` of them, and `normal` if asked for."""
    variants = [
        (name, severity) for name in conditions if name != NORMAL for severity in severities
    ]
    if copies is not None:
        Random(f"{seed} grades {sample.id}").shuffle(variants)
    return (*([(NORMAL, 0)] if NORMAL in conditions else []), *variants[:copies])


def make_copies(
    original: Original, seed: int, max_side: int
) -> list[tuple[Sample, bytes]] | BadRow:
    """Disturb the photo as a model would be sent it: upright, cropped and within `max_side`."""
    sample = original.sample
    try:
        photo = open_photo(original.photo, sample.box, max_side)
        image = photo.image()
    except PhotoError as error:
        return BadRow(sample.origin, str(error))
    copies = []
    for condition, severity in original.variants:
        # Severities share their random choices, so that only the strength differs between them.
        rng = Random(f"{seed} {condition} {sample.id}")
        if condition == NORMAL:
            jpeg = photo.jpeg()
        else:
            start = _with_room_to_turn(image, max_side) if condition in VIEWPOINTS else image
            jpeg = as_jpeg(disturb(start, [condition], severity, rng))
        copies.append((_label(original, condition, severity), jpeg))
    return copies


def _with_room_to_turn(image: Image.Image, max_side: int) -> Image.Image:
    """Enlarge a small photo, since turning it shrinks it to keep its corners in the frame."""
    return ImageOps.scale(image, min(1.5, max_side / max(image.size)))


def _label(original: Original, condition: str, severity: int) -> Sample:
    sample = original.sample
    suffix = f"{condition}-{severity}" if severity else condition
    # Ids make poor file names: they may be paths, differ only in case, or hold the reading.
    stem = hashlib.sha256(sample.id.encode(errors="replace")).hexdigest()[:16]
    conditions = [name for name in dict.fromkeys([*sample.conditions, condition]) if name != NORMAL]
    extra = {**sample.extra, "severity": str(severity)}
    if earlier := sample.extra.get("severity"):
        extra["severity"] = str(severity) if severity else earlier
        extra["source_severity"] = earlier
    return replace(
        sample,
        id=f"{sample.id}~{suffix}",
        image=f"images/{stem}-{suffix}.jpg",
        box=None,
        group=original.group,
        conditions=tuple(conditions) or (NORMAL,),
        extra=extra,
    )
