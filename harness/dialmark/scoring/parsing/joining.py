"""Joins neighbouring mentions into intervals, choices and lists."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from dialmark.scoring import units
from dialmark.scoring.parsing.mentions import Mention

_JOINER = re.compile(
    r"""["']?(?:\ (?:mark|position))?[ ,]{0,3}
    (?: (?: [-~/—&] | \.{2,3} | to | through | and | or | nor
          | bis | und | oder | à | et | ou | a | y | o | e | до | и | или )
        (?:\ (?:the|maybe|perhaps|possibly|about|around|even)){0,2}\ {0,2} )?
    ["']?""",
    re.IGNORECASE | re.VERBOSE,
)


def joined(text: str, mentions: Iterable[Mention]) -> Iterator[Mention]:
    found = list(mentions)
    gaps = [_gap(text, a, b) for a, b in pairwise(found)]
    current = None
    for index, mention in enumerate(found):
        gap = gaps[index - 1] if index else None
        # A lone comma parts two clauses more often than it makes a list of two.
        if gap == "," and not (index < len(gaps) and gaps[index] is not None):
            gap = gap if index > 1 and gaps[index - 2] == "," else None
        if current is None or gap is None:
            if current is not None:
                yield current
            current = mention
        else:
            current.is_open |= mention.is_open or mention.values[0] != current.values[0]
            current.values += mention.values  # type: ignore[arg-type]
            current.end, current.dismissed = mention.end, mention.dismissed
            current.unit = mention.unit or current.unit
            current.stands_out |= mention.stands_out
    if current is not None:
        yield current


def _gap(text: str, one: Mention, other: Mention) -> str | None:
    """The words between two mentions, if they join them."""
    if other.start - one.end > 30 or not _JOINER.fullmatch(text, one.end, other.start):
        return None
    if one.unit and other.unit and not units.same(one.unit, other.unit):
        return None  # "0.6 MPa or 87 psi" says one thing twice
    return text[one.end : other.start].strip(" \"'")
