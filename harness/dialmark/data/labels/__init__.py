"""Finding, reading and checking label tables."""

from dialmark.data.labels.columns import field_of
from dialmark.data.labels.loading import load_dataset, require_samples

__all__ = ["field_of", "load_dataset", "require_samples"]
