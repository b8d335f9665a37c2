"""From replies to numbers: parsing, judging, metrics, statistics and diagnosis."""
