"""The caveats that stand beside a table, as plain sentences."""

from collections.abc import Callable, Iterator

from dialmark.reporting.glossary import RPM_10K, describe
from dialmark.scoring.columns import MISSING
from dialmark.scoring.comparison import Comparison
from dialmark.scoring.leaderboard import Leaderboard
from dialmark.scoring.rows import Row
from dialmark.text import name_list, plural

FEW_GROUPS = 20  # below this, bootstrap intervals are clearly too narrow


def leaderboard_notes(
    board: Leaderboard, name_of: Callable[[Row], str], with_mae: bool = True
) -> list[str]:
    """Return the notes on a leaderboard, which call each result what its table calls it."""
    notes = [note for row in board.rows for note in _row_notes(row, name_of(row))]
    notes += [*_comparability(board, name_of), *_about_the_labels(board)]
    if with_mae and len(units := board.constant.mae_by_unit) > 1:
        notes.append(
            f"MAE mixes units: {name_list('no unit' if u == MISSING else u for u in units)}."
        )
    return notes


def _row_notes(row: Row, name: str) -> Iterator[str]:
    metric = describe(row.rules)[row.roster.headline]
    if row.errors:
        note = f"{name} is incomplete: {plural(row.errors, 'error')} in {len(row.judged):,}"
        if row.bounds:
            worst, best = map(metric.format, row.bounds)
            note += f". {metric.title} would be {worst} with those all wrong, {best} with all right"
        yield f"{note}{', counted as wrong' if row.rules.errors == 'wrong' else ''}."
    if row.unranked:
        yield f"{name} has no rank: {row.unranked}."
    if same := row.same_answer:
        answer = f"about {same.answer}" if row.kind == "continuous" else same.answer
        yield f"{name} gives nearly every photo the same answer: {answer} ({same.share:.0%})."
    if spread := row.over_repeats.get(row.roster.headline):
        yield (
            f"{name} over {row.result.repeats} repeats, each counted in n: "
            f"{metric.title} {metric.format(spread.mean)}, "
            f"standard deviation {metric.digits(spread.sd)}."
        )


def _comparability(board: Leaderboard, name_of: Callable[[Row], str]) -> Iterator[str]:
    if weak := [name_of(row) for row in board.rows if board.beats_constant.get(row) is False]:
        if len(weak) == len(board.rows):
            yield "No result clearly beats the best constant, which never looks at the photo."
        else:
            yield f"Not shown to beat the best constant (p < 0.05): {name_list(weak)}."

    everything = board.constant.roster.numbers.keys()
    for row in board.rows:
        if absent := sorted(everything - {judged.sample.id for judged in row.judged}):
            yield (
                f"{name_of(row)} wasn't asked about {plural(len(absent), 'sample')} "
                f"({name_list(absent, 3)}). Ranks compare each pair on the samples that both have."
            )
    if board.constant.groups < min(FEW_GROUPS, len(everything)):
        groups = plural(board.constant.groups, "group")
        yield f"The samples form only {groups}, so the intervals tend to be too narrow."
    if options := board.rules.options:
        yield f"Scored with {options}. Compare only with results under the same rules."
    if board.dataset.layout == "rpm-10k":
        same_rules = board.rules.convention.published_on == board.dataset.layout
        yield RPM_10K + ("" if same_rules else " That table also follows --rules dialbench.")


def _about_the_labels(board: Leaderboard) -> Iterator[str]:
    constant = board.constant
    if left_out := len(board.dataset.bad_rows):
        yield f"Left out: {plural(left_out, 'bad row')} of labels."
    if board.kind == "discrete":
        return
    total = len(constant.judged)
    if board.rules.convention.drops_invalid:
        unusable = sum(sample.kind == "continuous" for sample in board.dataset.samples) - total
        dropped = sum(row.statuses.get("no_answer", 0) for row in board.rows)
        if unusable or dropped:
            yield (
                f"Not counted in n: {plural(dropped, 'answer')} without a number, and "
                f"{plural(unusable, 'label')} without a number, a range or a reply."
            )
    elif not constant.with_range:
        yield f"No sample has a range, so the ranking is by {describe()[board.ranked_by].title}."
    elif constant.with_range < total:
        yield (
            f"{constant.with_range:,} of {total:,} samples have a range. "
            "The others enter only the metrics that need none."
        )
    if any(judged.sample.intervals for judged in constant.judged) and not constant.with_range:
        yield "Where a label is only an interval, errors are measured from its middle."


def comparison_notes(pair: Comparison) -> list[str]:
    notes = []
    for row, other in ((pair.a, pair.b), (pair.b, pair.a)):
        if only := sorted(_scored_ids(row) - _scored_ids(other)):
            notes.append(
                f"Left out: {len(only):,} scored only for {row.label} ({name_list(only, 5)})."
            )
        if seen := row.result.seen_in_training:
            notes.append(f"{row.label} was trained on {seen:,} of the photos.")
    if options := pair.a.rules.options:
        notes.append(f"Scored with {options}.")
    return notes


def _scored_ids(row: Row) -> set[str]:
    return {j.sample.id for j, counts in zip(row.judged, row.counted, strict=True) if counts}
