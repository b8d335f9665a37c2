"""The verdict on each leaderboard, in words. Its facts come from scoring/verdict.py."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dialmark.reporting.glossary import Metric, describe, dollars
from dialmark.scoring.leaderboard import Leaderboard
from dialmark.scoring.rows import Row
from dialmark.scoring.verdict import Verdict, verdict
from dialmark.text import and_list, plural


@dataclass(frozen=True)
class Card:
    """The text of one card at the top of the page."""

    title: str
    name: str  # of the best result's model, or a line that says why none is named
    sentences: Sequence[str]
    variant: str = ""
    score: str = ""
    warnings: tuple[str, ...] = ()


def card(board: Leaderboard, title: str) -> Card:
    """Put the verdict on a leaderboard into words."""
    if (facts := verdict(board)) is None:
        return Card(title, "No result has a rank", [_why_no_ranks(board)])

    metric, best = describe(board.rules)[board.ranked_by], facts.best
    score, constant = metric.format(best.headline), metric.format(board.constant.headline)
    warnings = tuple(_warnings(facts, metric))
    guess = f"a constant guess, which never looks at the photo and scores {constant}"
    if not facts.any_right:
        which = "result" if len(board.ranks) == len(board.rows) else "ranked result"
        sentences = [
            f"No {which} {_achievement(best, 'any')}, so none beats {guess}.",
            *_low_coverage(facts),
        ]
        return Card(title, "Nothing was read right", sentences, warnings=warnings)

    achievement = _achievement(best, score)
    if best.interval:
        low, high = best.interval
        achievement += f" (95% interval {metric.digits(low)} to {metric.format(high)})"
    has_rivals = len(board.ranks) > 1
    if not facts.any_beats_constant:
        who = f"{best.public_label}, at the top of the table," if has_rivals else best.public_label
        ahead = facts.above_constant
        doubt = f"On {plural(best.n, 'sample')} that is not clearly" if ahead else "That is no"
        sentences = [f"{who} {achievement}.", f"{doubt} better than {guess}."]
        sentences += _low_coverage(facts)
        if ahead:
            sentences.append("More labelled photos would show whether the lead is real.")
        lead = f"Nothing {'clearly ' * ahead}beats a constant guess"
        return Card(title, lead, sentences, warnings=warnings)

    beats = "beats" if facts.beats_constant else "doesn't clearly beat"
    sentences = [f"It {achievement} and {beats} a constant guess ({constant})."]
    if has_rivals:
        sentences.append(_ties(facts))
    if zero_shot := facts.best_zero_shot:
        sentences.append(
            "It was trained for the task; the best zero-shot result is "
            f"{zero_shot.public_label} at {metric.format(zero_shot.headline)}."
        )
    return Card(title, best.public_model, sentences, best.public_variant, score, warnings)


def _achievement(row: Row, share: str) -> str:
    """Say what a share of the headline metric means, without naming the metric."""
    return {
        "accuracy": f"names the right state for {share} of the switches",
        "acc_eps": f"reads {share} of the gauges to within {100 * row.rules.eps:g}% of their span",
        "acc_theta": f"reads {share} of the gauges to within {100 * row.rules.theta:g}% "
        "of the true value",
        "interval_acc": f"reads {share} of the gauges inside the accepted interval",
    }[row.roster.headline]


def _low_coverage(facts: Verdict) -> Iterator[str]:
    """Say so if most replies couldn't be used, since a low score then means something else."""
    if facts.low_coverage:
        coverage = facts.best.metrics["coverage"]
        share = f"only {coverage:.1%}" if coverage else "none"
        yield f"{facts.best.public_label} gave a usable answer for {share} of the photos."


def _ties(facts: Verdict) -> str:
    if not facts.ties:
        cost = facts.best.usage.cost_per_1000
        bill = "" if cost is None else f" It costs {dollars(cost)} per 1,000 readings."
        return f"No other result ties with it.{bill}"
    rivals = and_list(row.public_label for row in facts.ties)
    return f"{rivals} tie{'s' * (len(facts.ties) == 1)} with it. {_cheapest(facts)}".strip()


def _cheapest(facts: Verdict) -> str:
    if (row := facts.cheapest) is None:
        return ""
    which = "The cheaper of the two" if len(facts.ties) == 1 else "The cheapest of them"
    if not row.price:
        return f"{which} is {row.public_label}, which no provider bills for."
    which = which if facts.all_priced else "The cheapest with a known price"
    return f"{which} is {row.public_label}, at {dollars(row.price)} per 1,000 readings."


def _why_no_ranks(board: Leaderboard) -> str:
    reasons = [f"{row.public_label} ({row.unranked})" for row in board.rows]
    reasons += [f"{row.public_label} (reads gauges only)" for row in board.not_applicable]
    return f"Unranked: {and_list(reasons)}."


def _warnings(facts: Verdict, metric: Metric) -> Iterator[str]:
    best = facts.best
    if best.bounds:
        low, high = best.bounds
        yield (
            f"{best.public_label} is incomplete: {plural(best.errors, 'sample')} got no "
            f"reply, so its score lies between {metric.format(low)} and {metric.format(high)}."
        )
    if facts.unranked_above:
        reasons = (f"{row.public_label} ({row.unranked})" for row in facts.unranked_above)
        yield f"Scoring higher, but unranked: {and_list(reasons)}."
