"""Code that all backends with local weights share. Nothing here imports a model library."""
