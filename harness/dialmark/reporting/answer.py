"""The verdict on a leaderboard in words, for the page and the terminal.

Its facts come from scoring/verdict.py.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dialmark.reporting.glossary import describe, dollars, p_equals
from dialmark.reporting.notes import why_not_asked
from dialmark.scoring.comparison import Comparison
from dialmark.scoring.leaderboard import Leaderboard
from dialmark.scoring.rows import Row
from dialmark.scoring.statistics import FEWEST_GROUPS
from dialmark.scoring.verdict import Shortfall, Verdict, verdict
from dialmark.text import and_list, plural

Namer = Callable[[Row], str]

_RIGHT = describe()["right"]


@dataclass(frozen=True)
class Wording:
    lead: str  # the best result's name, or a line that says why none is named
    sentences: Sequence[str]
    warnings: Sequence[str] = ()
    winner: Row | None = None  # the result that `lead` names
    score: str = ""  # the winner's


def word_verdict(board: Leaderboard, name_of: Namer) -> Wording:
    """Put the verdict into words that call each result what its table calls it."""
    if (facts := verdict(board)) is None:
        return Wording("No result has a rank", list(_why_no_ranks(board, name_of)))

    best, gap = facts.best, facts.constant.headline
    score, constant = _RIGHT.format(best.headline), _RIGHT.format(gap.b if gap else None)
    warnings = list(_warnings(facts, name_of))
    guess = "a constant guess, which never looks at the photo"
    guess += f" and scores {constant}" if gap else ""
    if not facts.any_right:
        which = "result" if len(board.ranks) == len(board.rows) else "ranked result"
        sentences = [f"No {which} {_achievement(best, 'any')}, so none beats {guess}."]
        sentences += _low_coverage(facts, name_of)
        return Wording("Nothing was read right", sentences, warnings)

    achievement = _achievement(best, score)
    if best.interval:
        low, high = best.interval
        achievement += f" (95% interval {_RIGHT.digits(low)} to {_RIGHT.format(high)})"
    has_rivals = len(board.ranks) > 1
    who = name_of(best)
    who += ", at the top of the table," if has_rivals and best is board.rows[0] else ""
    choice = list(_choice(board, facts, name_of))
    if facts.too_few_groups and facts.constant.lead > 0:
        sentences = [f"{who} {achievement}, ahead of {guess}.", _too_few_groups(board), *choice]
        return Wording("Too few groups to name a winner", sentences, warnings)
    if not facts.any_beats_constant:
        ahead = facts.constant.lead > 0
        samples = plural(facts.constant.n, "sample")
        doubt = f"On {samples} that is not clearly" if ahead else "That is no"
        sentences = [f"{who} {achievement}.", f"{doubt} better than {guess}."]
        sentences += _low_coverage(facts, name_of)
        if ahead:
            sentences.append("More labelled photos would show whether the lead is real.")
        lead = f"Nothing {'clearly ' * ahead}beats a constant guess"
        return Wording(lead, [*sentences, *choice], warnings)

    beats = "beats" if facts.beats_constant else "doesn't clearly beat"
    sentences = [f"It {achievement} and {beats} a constant guess ({constant})."]
    sentences += [*_low_coverage(facts, name_of), *choice]
    if pair := facts.best_zero_shot:
        sentences.append(
            "It was trained for the task; the best zero-shot result is "
            f"{name_of(pair.b)} at {_against_the_best(pair)}."
        )
    return Wording(name_of(best), sentences, warnings, best, score)


def _achievement(row: Row, share: str) -> str:
    """Say what a share of the headline metric means, without naming the metric."""
    count, eps, theta = row.sample_count, 100 * row.rules.eps, 100 * row.rules.theta
    gauges = f"{share} of the {plural(count, 'gauge')}"
    switches = f"{share} of the {count:,} switch{'es' * (count != 1)}"
    return {
        "accuracy": f"names the right state for {switches}",
        "acc_eps": f"reads {gauges} to within {eps:g}% of their span",
        "acc_theta": f"reads {gauges} to within {theta:g}% of the true value",
        "interval_acc": f"reads {gauges} inside the accepted interval",
        "right": f"reads {gauges} right",
    }[row.roster.headline]


def _against_the_best(pair: Comparison) -> str:
    """Return a rival's score, and the best's too unless both are over all of their samples."""
    gap = pair.headline
    assert gap is not None
    if pair.n == pair.a.sample_count == pair.b.sample_count:
        return _RIGHT.format(gap.b)
    shared = plural(pair.n, "shared sample")
    return f"{_RIGHT.format(gap.b)} against {_RIGHT.format(gap.a)} on {shared}"


def _low_coverage(facts: Verdict, name_of: Namer) -> Iterator[str]:
    """Say so if most replies couldn't be used, since a low score then means something else."""
    if facts.low_coverage:
        coverage = facts.best.metrics["coverage"]
        share = f"only {coverage:.1%}" if coverage else "none"
        yield f"{name_of(facts.best)} gave a usable answer for {share} of the photos."


def _too_few_groups(board: Leaderboard) -> str:
    return (
        f"The samples form {plural(board.constant.groups, 'group')}, and it takes {FEWEST_GROUPS} "
        "to show that any difference is real. Add photos of other groups, or leave out the "
        "`group` column if the photos don't depend on each other."
    )


def _choice(board: Leaderboard, facts: Verdict, name_of: Namer) -> Iterator[str]:
    """Say what else could be chosen, and at what price."""
    if facts.too_few_groups and facts.ties:
        return
    if facts.ties:
        rivals, verb = and_list(map(name_of, facts.ties)), "ties" if len(facts.ties) == 1 else "tie"
        yield f"{rivals} {verb} with it: these samples show no clear difference."
    elif len(board.ranks) > 1:
        yield "No other result ties with it."
    elif len(board.rows) > 1:
        yield "It is the only result with a rank."
    yield from _price(facts, name_of)
    if board.rules.convention.drops_invalid and (first := board.rows[0]) is not facts.best:
        yield (
            f"{name_of(first)} heads the table, but reads fewer photos right: these rules leave "
            "out its replies without a number."
        )
    if pairs := facts.same_rank_but_behind:
        rivals = and_list(f"{name_of(p.b)} ({p_equals(p.headline.p)})" for p in pairs if p.headline)
        yield (
            f"{name_of(facts.best)} beats {rivals} one against one, as in `bench compare`. "
            "The rank is shared only because ranks correct p for the number of results."
        )


def _price(facts: Verdict, name_of: Namer) -> Iterator[str]:
    if (row := facts.cheapest) is None:
        return
    if not facts.ties:
        yield f"It costs {dollars(row.price)} per 1,000 readings."
        return
    which = "The cheaper of the two" if len(facts.ties) == 1 else "The cheapest of them"
    if row.usage.cost_per_1000 is None:
        price = "which no provider bills for"
    else:
        which = which if facts.all_priced or not row.price else "The cheapest with a known price"
        has_dearer = facts.shortfall and facts.best.price is not None
        dearer = f" against {dollars(facts.best.price)}" if has_dearer else ""
        price = f"at {dollars(row.price)}{dearer} per 1,000 readings"
    shortfall = f" {_shortfall(facts.shortfall)}" if facts.shortfall else ""
    yield f"{which} is {name_of(row)}, {price}.{shortfall}"


def _shortfall(shortfall: Shortfall) -> str:
    """Say what the cheaper result may cost in accuracy: a tie doesn't show that it is as good."""

    def points(share: float) -> str:
        return f"{_RIGHT.digits(abs(share))} {'higher' if share < 0 else 'lower'}"

    found = points(shortfall.share).replace(" ", " points ") if shortfall.share else "the same here"
    if shortfall.interval is None:
        return f"That one scores {found}, and one group of samples can't show how sure that is."
    low, high = shortfall.interval
    start = points(low) if low < 0 else _RIGHT.digits(low)
    return f"That one scores {found} (95% interval {start} to {points(high)})."


def _why_no_ranks(board: Leaderboard, name_of: Namer) -> Iterator[str]:
    reasons = [f"{name_of(row)} ({row.unranked})" for row in board.rows]
    reasons += [f"{name_of(row)} (reads gauges only)" for row in board.not_applicable]
    yield f"Unranked: {and_list(reasons)}."
    if partial := [row for row in board.rows if row.partial]:
        nearest = max(partial, key=lambda row: row.sample_count)
        yield (
            f"A rank takes all {plural(board.size, 'sample')}, and {name_of(nearest)} is nearest. "
            f"{why_not_asked(nearest)} Stored replies are not asked for again."
        )
    elif any(row.too_many_errors and row.setup.backend for row in board.rows):
        yield "Run the same command again to ask about the samples that have no reply."


def _warnings(facts: Verdict, name_of: Namer) -> Iterator[str]:
    best = facts.best
    if best.bounds:
        (low, high), noun = best.bounds, "reading" if best.result.repeats > 1 else "sample"
        yield (
            f"{name_of(best)} is incomplete: {plural(best.errors, noun)} got no "
            f"reply, so its score lies between {_RIGHT.format(low)} and {_RIGHT.format(high)}."
        )
    if facts.unranked_ahead:
        rivals = (
            f"{name_of(pair.b)} ({pair.b.unranked}) at {_against_the_best(pair)}"
            for pair in facts.unranked_ahead
        )
        yield f"Scoring higher, but unranked: {and_list(rivals)}."
