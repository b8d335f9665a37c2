"""All that scoring finds. Start here:

Scores
  .entries     an Entry for each result: label, setup, usage, judged samples   (entries.py)
  .boards      a Board for each dataset and kind of instrument                 (boards.py)
      .rows, .references   a Row each: metrics, intervals, breakdowns, causes  (rows.py)
      .standing(row)       its rank, and whether it beats the constant
      .compare(a, b)       paired differences                                  (comparing.py)
      .recheck             labels that look wrong                              (diagnosis.py)
"""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dialmark.data.samples import Kind
from dialmark.scoring import records
from dialmark.scoring.boards import Board
from dialmark.scoring.columns import find_column
from dialmark.scoring.entries import Entry
from dialmark.scoring.rows import Row
from dialmark.scoring.rules import Rules

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    entries: tuple[Entry, ...]  # the models that were asked
    references: tuple[Entry, ...]  # best constants and ensembles
    boards: tuple[Board, ...]
    rules: Rules
    by: tuple[str, ...] = ()  # the breakdowns that were asked for

    @property
    def complete(self) -> bool:
        """Whether every sample has a reply."""
        return all(entry.complete for entry in self.entries)

    def place(self, entry: Entry, kind: Kind) -> tuple[Board, Row] | None:
        """The entry's table and row for one kind of instrument, if it has any such sample."""
        for board in self.boards:
            for row in (*board.rows, *board.references):
                if row.entry is entry and board.kind == kind:
                    return board, row
        return None

    def to_dict(self) -> dict[str, Any]:
        """The content of scores.json."""
        return json.loads(json.dumps(records.document(self), default=str))

    def table(self, kind: Kind | None = None) -> "pd.DataFrame":
        """A line for each row of each table: rank, every metric, the headline's interval, cost."""
        return records.frame(
            records.table_lines([b for b in self.boards if kind in (None, b.kind)])
        )

    def samples(self) -> "pd.DataFrame":
        """A line for each judged sample, as in samples.csv."""
        import pandas as pd

        return pd.DataFrame(records.sample_lines(self.entries), columns=records.SAMPLE_COLUMNS)

    def breakdown(self, column: str) -> "pd.DataFrame":
        """The metrics for each value of a label column, with counts."""
        column = find_column(column, [s for board in self.boards for s in board.dataset.samples])
        return records.frame(records.breakdown_lines(self.boards, column))

    def comparisons(self) -> "pd.DataFrame":
        """The paired difference in the ranking metric between every two results."""
        return records.frame(records.comparison_lines(self.boards))

    def recheck(self) -> "pd.DataFrame":
        """The labels to check again."""
        return records.frame(records.recheck_lines(self.boards))

    def __repr__(self) -> str:
        return self._overview().to_string(index=False, na_rep="")

    def _repr_html_(self) -> str:
        return self._overview().to_html(index=False, na_rep="")

    def _overview(self) -> "pd.DataFrame":
        wanted = ["dataset", "kind", "rank", "label", "n", "errors", "ranked_by", "headline"]
        return self.table().reindex(columns=[*wanted, "low", "high", "coverage"]).round(3)
