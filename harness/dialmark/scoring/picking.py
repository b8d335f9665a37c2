"""Finds the results that a user names."""

import re

from dialmark.errors import InputError
from dialmark.scoring.boards import Board
from dialmark.scoring.comparing import Comparison
from dialmark.scoring.entries import Entry
from dialmark.scoring.scores import Scores


def pair_up(scores: Scores, a: str, b: str) -> list[tuple[Board, Comparison]]:
    """The two results' comparison in each table that holds both."""
    label_a, label_b = _label(scores, a), _label(scores, b)
    if label_a == label_b:
        raise InputError(f"Both names mean {label_a!r}. {_choices(scores.entries)}")
    pairs = []
    for board in scores.boards:
        rows = {row.label: row for row in (*board.rows, *board.references)}
        if label_a in rows and label_b in rows:
            pairs.append((board, board.compare(rows[label_a], rows[label_b])))
    if not any(pair.n for _, pair in pairs):
        raise InputError(
            f"{label_a!r} and {label_b!r} have no scored sample in common. "
            "Run both on the same dataset, with the same --limit and --seed."
        )
    return [(board, pair) for board, pair in pairs if pair.n]


def _label(scores: Scores, name: str) -> str:
    everyone = (*scores.entries, *scores.references)
    wanted = _words(name)
    for found in (
        [entry for entry in everyone if entry.label == name],
        [entry for entry in scores.entries if entry.model == name],
        [entry for entry in everyone if _words(entry.label) == wanted],
        [entry for entry in scores.entries if wanted <= _words(entry.label)],
        [entry for entry in scores.references if wanted <= _words(entry.label)],
    ):
        labels = {entry.label for entry in found}
        if len(labels) == 1:
            return labels.pop()
        if labels:
            raise InputError(f"{name!r} fits {len(labels)} results. {_choices(tuple(found))}")
    raise InputError(f"There is no result called {name!r}. {_choices(everyone)}")


def _words(name: str) -> set[str]:
    """So that "gpt-5/htp", "gpt-5:htp" and "gpt-5 htp" all name the same."""
    return set(re.split(r"[\s/:@,+\[\]]+", name.casefold())) - {""}


def _choices(entries: tuple[Entry, ...]) -> str:
    labels = dict.fromkeys(entry.label for entry in entries)
    return "Choose from:" + "".join(f"\n  {label!r}" for label in labels)
