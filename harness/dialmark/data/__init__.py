"""Samples: label files and photos as users have them."""
