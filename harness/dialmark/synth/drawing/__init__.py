"""Draw shapes, text and lit solids. Nothing here knows about instruments."""
