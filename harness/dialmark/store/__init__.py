"""The output folder: replies, the labels used, and what produced them."""
