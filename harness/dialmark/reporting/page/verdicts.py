"""The answer in words: who is best, who ties, who is cheapest, and whether that means anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dialmark.reporting.descriptions import Metric, dollars
from dialmark.reporting.page.costs import is_local, price
from dialmark.reporting.page.names import Names, listed
from dialmark.scoring.boards import Board
from dialmark.scoring.rows import Row
from dialmark.text import plural


@dataclass(frozen=True)
class Verdict:
    title: str
    name: str
    sentences: Sequence[str]
    variant: str = ""
    score: str = ""
    warnings: tuple[str, ...] = ()


def verdict(board: Board, names: Names, metric: Metric) -> Verdict:
    title = names.board_title(board)
    ranks = {row: rank for row in board.rows if (rank := board.standing(row).rank)}
    if not ranks:
        return Verdict(title, "No result has a rank", [_why_no_ranks(board, names)])

    leaders = [row for row, rank in ranks.items() if rank == min(ranks.values())]
    best, name = leaders[0], names.of[leaders[0].entry]
    warnings = tuple(_warnings(board, best, names, metric))
    guess = (
        "a constant guess, which never looks at the photo and scores "
        f"{metric.format(board.constant.headline)}"
    )
    if not any(row.headline for row in ranks):
        which = "result" if len(ranks) == len(board.rows) else "ranked result"
        sentences = [
            f"No {which} {_feat(best, 'any')}, so none beats {guess}.",
            *_few_answers(best, names),
        ]
        return Verdict(title, "Nothing was read right", sentences, warnings=warnings)

    interval = ""
    if best.interval:
        low, high = best.interval
        interval = f" (95% interval {metric.digits(low)} to {metric.format(high)})"
    feat = f"{_feat(best, metric.format(best.headline))}{interval}"
    if not any(board.standing(row).beats_constant for row in ranks):
        who = f"{name.label}, at the top of the table," if len(ranks) > 1 else name.label
        ahead = (best.headline or 0) > (board.constant.headline or 0)
        doubt = f"On {plural(best.n, 'sample')} that is not clearly" if ahead else "That is no"
        sentences = [f"{who} {feat}.", f"{doubt} better than {guess}.", *_few_answers(best, names)]
        if ahead:
            sentences.append("More labelled photos would show whether the lead is real.")
        lead = f"Nothing {'clearly ' * ahead}beats a constant guess"
        return Verdict(title, lead, sentences, warnings=warnings)

    beats = "beats" if board.standing(best).beats_constant else "doesn't clearly beat"
    sentences = [
        f"It {feat} and {beats} a constant guess ({metric.format(board.constant.headline)}).",
    ]
    if len(ranks) > 1:
        sentences.append(_ties(leaders, names))
    untrained = next((row for row in ranks if not row.entry.setup.trained), None)
    if best.entry.setup.trained and untrained:
        sentences.append(
            f"It was trained for the task; the best zero-shot result is "
            f"{names.of[untrained.entry].label} at {metric.format(untrained.headline)}."
        )
    score = metric.format(best.headline)
    return Verdict(title, name.model, sentences, name.variant, score, warnings)


def _feat(row: Row, share: str) -> str:
    """What the headline metric says, in a manager's words."""
    return {
        "accuracy": f"names the right state for {share} of the switches",
        "acc_eps": f"reads {share} of the gauges to within {100 * row.rules.eps:g}% of their span",
        "acc_theta": f"reads {share} of the gauges to within {100 * row.rules.theta:g}% "
        "of the true value",
        "interval_acc": f"reads {share} of the gauges inside the accepted interval",
    }[row.roster.headline]


def _few_answers(row: Row, names: Names) -> Iterator[str]:
    """A low score reads differently when most replies couldn't be used at all."""
    coverage = row.metrics["coverage"]
    if coverage is not None and coverage < 0.5:
        share = f"only {coverage:.1%}" if coverage else "none"
        yield f"{names.of[row.entry].label} gave a usable answer for {share} of the photos."


def _ties(leaders: Sequence[Row], names: Names) -> str:
    best, *others = leaders
    if not others:
        cost = best.entry.usage.cost_per_1000
        bill = "" if cost is None else f" It costs {dollars(cost)} per 1,000 readings."
        return f"No other result ties with it.{bill}"
    rivals = listed([names.of[row.entry].label for row in others])
    return f"{rivals} tie{'s' * (len(others) == 1)} with it. {_cheapest(leaders, names)}".strip()


def _cheapest(leaders: Sequence[Row], names: Names) -> str:
    prices = {row: cost for row in leaders if (cost := price(row.entry)) is not None}
    if not prices or all(is_local(row.entry.setup) for row in leaders):
        return ""
    cheapest = min(prices, key=prices.__getitem__)
    which = "The cheaper of the two" if len(leaders) == 2 else "The cheapest of them"
    if len(prices) < len(leaders) and prices[cheapest]:
        which = "The cheapest with a known price"
    bill = f"at {dollars(prices[cheapest])} per 1,000 readings"
    how = bill if prices[cheapest] else "which no provider bills for"
    return f"{which} is {names.of[cheapest.entry].label}, {how}."


def _why_no_ranks(board: Board, names: Names) -> str:
    reasons = [
        f"{names.of[row.entry].label} ({board.standing(row).unranked})" for row in board.rows
    ]
    reasons += [f"{names.of[entry].label} (reads gauges only)" for entry in board.not_applicable]
    return f"Unranked: {listed(reasons)}."


def _warnings(board: Board, best: Row, names: Names, metric: Metric) -> Iterator[str]:
    if best.bounds:
        low, high = best.bounds
        yield (
            f"{names.of[best.entry].label} is incomplete: {plural(best.errors, 'sample')} got no "
            f"reply, so its score lies between {metric.format(low)} and {metric.format(high)}."
        )
    passed_over = [
        f"{names.of[row.entry].label} ({reason})"
        for row in board.rows
        if (reason := board.standing(row).unranked) and (row.headline or 0) > (best.headline or 0)
    ]
    if passed_over:
        yield f"Scoring higher, but unranked: {listed(passed_over)}."
