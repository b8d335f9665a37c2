"""The catalog, and the way from a name in `--models` to a deployment that can be asked."""
