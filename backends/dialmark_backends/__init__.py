"""The built-in backends and the model catalog."""
