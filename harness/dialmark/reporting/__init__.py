"""Scores for people: terminal tables, exports and the leaderboard page."""
