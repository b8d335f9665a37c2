"""From results to scores."""

from collections import defaultdict
from collections.abc import Sequence

from dialmark.data.samples import Dataset, Kind, Sample
from dialmark.scoring.boards import Board, best_first
from dialmark.scoring.columns import find_column
from dialmark.scoring.entries import Entry
from dialmark.scoring.judging import judge_result
from dialmark.scoring.references import best_constant, constant_entry, ensemble
from dialmark.scoring.rows import Row
from dialmark.scoring.rules import DEFAULT_RULES, Rules
from dialmark.scoring.scores import Scores
from dialmark.scoring.tally import Roster
from dialmark.scoring.variants import variants
from dialmark.store.results import Result

KINDS: tuple[Kind, ...] = ("continuous", "discrete")


def score_results(
    results: Sequence[Result], rules: Rules = DEFAULT_RULES, by: str | Sequence[str] = ()
) -> Scores:
    """Parse and judge every reply. `by` names label columns to break the results down by."""
    datasets = {result.dataset.name: result.dataset for result in results}
    samples = [sample for dataset in datasets.values() for sample in dataset.samples]
    columns = [find_column(name, samples) for name in ([by] if isinstance(by, str) else by)]
    entries = [
        Entry(result, tuple(judge_result(result, rules)), variant)
        for result, variant in zip(results, variants(results), strict=True)
    ]
    boards: list[Board] = []
    references: list[Entry] = []
    for name, dataset in datasets.items():
        models = [entry for entry in entries if entry.dataset == name]
        ensembles = [ensemble(entry, rules) for entry in models if entry.result.repeats > 1]
        # The constant answers the samples that any of the models was asked about.
        asked = {j.sample.id: j.sample for entry in models for j in entry.judged}
        constants = _constant_rows(dataset, list(asked.values()), rules)
        for constant in constants:
            switches = constant.kind == "discrete"
            board = Board(
                dataset,
                rows=best_first(_rows(models, constant.roster, rules)),
                constant=constant,
                ensembles=best_first(_rows(ensembles, constant.roster, rules)),
                not_applicable=tuple(e for e in models if switches and not e.setup.reads_switches),
            )
            boards.append(board)
        references += [*ensembles, *(row.entry for row in constants[:1])]
    return Scores(
        tuple(entries), tuple(references), tuple(boards), rules, tuple(dict.fromkeys(columns))
    )


def score_constant(dataset: Dataset, rules: Rules = DEFAULT_RULES) -> tuple[Row, ...]:
    """What the best constant scores on a dataset: a row for each kind of instrument in it."""
    return _constant_rows(dataset, dataset.samples, rules)


def _constant_rows(dataset: Dataset, samples: Sequence[Sample], rules: Rules) -> tuple[Row, ...]:
    by_kind = defaultdict(list)
    for sample in samples:
        by_kind[sample.kind].append(sample)
    rosters = [Roster.of(by_kind[kind]) for kind in KINDS if kind in by_kind]
    judged = (j for roster in rosters for j in best_constant(by_kind[roster.kind], roster, rules))
    entry = constant_entry(dataset, judged)
    return tuple(row for roster in rosters for row in _rows([entry], roster, rules))


def _rows(entries: Sequence[Entry], roster: Roster, rules: Rules) -> list[Row]:
    return [
        Row.of(entry, judged, roster, rules)
        for entry in entries
        if (judged := [j for j in entry.judged if j.sample.kind == roster.kind])
    ]
