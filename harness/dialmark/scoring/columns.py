"""The label columns that results can be broken down by."""

import re
from collections.abc import Iterable, Sequence

from dialmark.data.labels import field_of
from dialmark.data.samples import Sample
from dialmark.errors import InputError

MISSING = "(none)"
_OWN = ("type", "unit", "state", "group", "split", "question", "image", "id")
_OWN_NUMBERS = ("value", "range_min", "range_max")
_CONDITION = ("condition", "conditions")


def column_values(sample: Sample, column: str) -> Sequence[str]:
    """Usually one value; a sample is counted under each of its conditions."""
    value: str | None
    if column in _CONDITION:
        return list(dict.fromkeys(sample.conditions)) or [MISSING]
    if column in _OWN:
        value = getattr(sample, column)
    elif column in _OWN_NUMBERS:
        number = getattr(sample, column)
        value = None if number is None else f"{number:g}"
    elif column == "states":
        value = "|".join(names[0] for names in sample.states)
    elif column == "range" and sample.span is not None:
        value = f"{sample.range_min:g} to {sample.range_max:g}"
    else:
        value = sample.extra.get(column)
    return [value or MISSING]


def find_column(name: str, samples: Sequence[Sample]) -> str:
    """The column that the user means, whatever its case and spacing."""
    extra = sorted({column for sample in samples for column in sample.extra})
    if _plain(name) not in map(_plain, extra):
        name = field_of(name) or name  # a header of the user's own, such as gauge_type
    known = [*extra, *_CONDITION, *_OWN, *_OWN_NUMBERS, "range", "states"]
    for column in known:
        if _plain(column) == _plain(name):
            return column
    filled = [
        column
        for column in known
        if column not in _CONDITION[1:]
        and any(MISSING not in column_values(s, column) for s in samples)
    ]
    raise InputError(f"The labels have no column {name!r}. --by takes: {', '.join(filled)}.")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def natural_order(values: Iterable[str]) -> list[str]:
    """Numbers by size, then words, then the samples without a value."""

    def key(value: str) -> tuple[bool, bool, float, str, str]:
        number = re.match(r"-?\d+(?:\.\d+)?", value)
        size = float(number[0]) if number else 0
        return value == MISSING, number is None, size, value.casefold(), value

    return sorted(values, key=key)
