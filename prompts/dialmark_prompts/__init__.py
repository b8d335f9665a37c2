"""Prompt templates: a folder per strategy, a file per call."""
