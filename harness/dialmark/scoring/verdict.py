"""The facts that answer the user's question about one leaderboard. Reporting only words them."""

from dataclasses import dataclass

from dialmark.scoring.leaderboard import Leaderboard
from dialmark.scoring.rows import Row

_LOW_COVERAGE = 0.5


@dataclass(frozen=True)
class Verdict:
    best: Row
    ties: tuple[Row, ...]  # the other rows of its rank
    cheapest: Row | None  # of the best and its ties; None if none is billed or none has a price
    all_priced: bool  # whether the best and its ties all have a known price
    any_right: bool  # whether a ranked row read anything right
    above_constant: bool  # whether the best scores higher than the best constant, however little
    beats_constant: bool  # whether it does so clearly
    any_beats_constant: bool  # whether any ranked row does
    low_coverage: bool  # whether most of the best's replies were unusable
    best_zero_shot: Row | None  # given only if the best was trained for the task
    unranked_above: tuple[Row, ...]  # rows that score higher than the best but have no rank


def verdict(board: Leaderboard) -> Verdict | None:
    """Return the verdict on a leaderboard, or None if no result on it has a rank."""
    if not (ranks := board.ranks):
        return None
    top = min(ranks.values())
    leaders = [row for row, rank in ranks.items() if rank == top]
    best = leaders[0]
    score, coverage = best.headline or 0, best.metrics["coverage"]
    prices = {row: row.price for row in leaders if row.price is not None}
    billed = any(row.setup.billed for row in leaders)
    zero_shot = (row for row in ranks if not row.setup.trained)
    return Verdict(
        best=best,
        ties=tuple(leaders[1:]),
        cheapest=min(prices, key=prices.__getitem__) if prices and billed else None,
        all_priced=len(prices) == len(leaders),
        any_right=any(row.headline for row in ranks),
        above_constant=score > (board.constant.headline or 0),
        beats_constant=board.beats_constant.get(best, False),
        any_beats_constant=any(board.beats_constant.get(row) for row in ranks),
        low_coverage=coverage is not None and coverage < _LOW_COVERAGE,
        best_zero_shot=next(zero_shot, None) if best.setup.trained else None,
        unranked_above=tuple(r for r in board.rows if r.unranked and (r.headline or 0) > score),
    )
