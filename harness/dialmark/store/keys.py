"""What makes a sample the same sample: its photo's content, and never its name or path."""

from collections.abc import Sequence

from dialmark.data.samples import Sample
from dialmark.store.files import digest


def sample_key(sample: Sample, content: str) -> str:
    """Return a hash of the photo, the box and the question. `content` hashes the first two."""
    return digest(content, sample.question)[:16]


def asked_key(sample: Sample, content: str, hints: Sequence[str]) -> str:
    """Return a hash of all that a model is shown of a sample."""
    key = sample_key(sample, content)
    return digest(key, sample.hinted(hints))[:16] if hints else key
