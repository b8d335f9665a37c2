"""Finding, reading and checking label tables."""

from dialmark.data.labels.columns import field_of
from dialmark.data.labels.loading import load_dataset, require_samples
from dialmark.data.labels.tables import Source

__all__ = ["Source", "field_of", "load_dataset", "require_samples"]
