"""A reader made of classical vision and OCR: the baseline that language models must beat."""

from dialmark_backends.geometry.backend import GeometryBackend

__all__ = ["GeometryBackend"]
