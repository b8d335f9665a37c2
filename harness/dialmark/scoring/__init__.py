"""Parses replies, judges them against the labels, and works out metrics, intervals and ranks."""

from dialmark.scoring.rules import Rules
from dialmark.scoring.scores import Scores, score_constant, score_results

__all__ = ["Rules", "Scores", "score_constant", "score_results"]
