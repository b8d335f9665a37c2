"""What a reader must know beside a table, as plain sentences."""

from collections.abc import Iterator, Sequence

from dialmark.reporting.descriptions import RPM_10K, describe
from dialmark.scoring.boards import Board
from dialmark.scoring.columns import MISSING
from dialmark.scoring.comparing import Comparison
from dialmark.scoring.rows import Row
from dialmark.text import name_list, plural

FEW_GROUPS = 20  # below this, bootstrap intervals are clearly too narrow


def board_notes(board: Board, with_mae: bool = True) -> list[str]:
    notes = [note for row in board.rows for note in _row_notes(board, row)]
    notes += [*_comparability(board), *_about_the_labels(board)]
    if with_mae and len(units := board.constant.mae_by_unit) > 1:
        notes.append(
            f"MAE mixes units: {name_list('no unit' if u == MISSING else u for u in units)}."
        )
    return notes


def _row_notes(board: Board, row: Row) -> Iterator[str]:
    metric = describe(row.rules)[board.ranked_by]
    unranked = board.standing(row).unranked
    if row.errors:
        note = f"{row.label} is incomplete: {plural(row.errors, 'error')} in {len(row.judged):,}"
        if row.bounds:
            worst, best = map(metric.format, row.bounds)
            note += f". {metric.title} would be {worst} with those all wrong, {best} with all right"
        yield f"{note}{', counted as wrong' if row.rules.errors == 'wrong' else ''}."
    if unranked:
        yield f"{row.label} has no rank: {unranked}."
    if same := row.same_answer:
        answer = f"about {same.answer}" if board.kind == "continuous" else same.answer
        yield f"{row.label} gives nearly every photo the same answer: {answer} ({same.share:.0%})."
    if spread := row.over_repeats.get(board.ranked_by):
        yield (
            f"{row.label} over {row.entry.result.repeats} repeats, each counted in n: "
            f"{metric.title} {metric.format(spread.mean)}, "
            f"standard deviation {metric.digits(spread.sd)}."
        )


def _comparability(board: Board) -> Iterator[str]:
    verdicts = {row.label: board.standing(row).beats_constant for row in board.rows}
    if weak := [label for label, beats in verdicts.items() if beats is False]:
        if len(weak) == len(verdicts):
            yield "No result clearly beats the best constant, which never looks at the photo."
        else:
            yield f"Not shown to beat the best constant (p < 0.05): {name_list(weak)}."

    everything = board.constant.roster.numbers.keys()
    for row in board.rows:
        if absent := sorted(everything - {judged.sample.id for judged in row.judged}):
            yield (
                f"{row.label} wasn't asked about {plural(len(absent), 'sample')} "
                f"({name_list(absent, 3)}). Ranks compare each pair on the samples that both have."
            )
    if board.constant.groups < min(FEW_GROUPS, len(everything)):
        groups = plural(board.constant.groups, "group")
        yield f"The samples form only {groups}, so the intervals tend to be too narrow."
    if options := board.constant.rules.options:
        yield f"Scored with {options}. Compare only with results under the same rules."
    if board.dataset.layout == "rpm-10k":
        same_rules = board.constant.rules.name == "dialbench"
        yield RPM_10K + ("" if same_rules else " That table also follows --rules dialbench.")


def _about_the_labels(board: Board) -> Iterator[str]:
    constant = board.constant
    if left_out := len(board.dataset.bad_rows):
        yield f"Left out: {plural(left_out, 'bad row')} of labels."
    if board.kind == "discrete":
        return
    total = len(constant.judged)
    if constant.rules.name == "dialbench":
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
        if seen := row.entry.result.seen_in_training:
            notes.append(f"{row.label} was trained on {seen:,} of the photos.")
    if options := pair.a.rules.options:
        notes.append(f"Scored with {options}.")
    return notes


def _scored_ids(row: Row) -> set[str]:
    counted: Sequence[bool] = (row.scored & (row.unfiltered.term("n") > 0)).tolist()
    return {j.sample.id for j, counts in zip(row.judged, counted, strict=True) if counts}
