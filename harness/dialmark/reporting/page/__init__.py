"""The leaderboard page: one HTML file that holds its own data, photos, styles and scripts.

Python writes the answer, the tables and the provenance as HTML, and hands the scripts what the
charts and the samples need as JSON. Every number comes from `Scores`.
"""

from dialmark.reporting.page.building import write_page

__all__ = ["write_page"]
