"""Picks the answer among a reply's claims, or finds that there is none to pick."""

import math
import re
from collections.abc import Sequence

from dialmark.scoring import units
from dialmark.scoring.parsing.answers import Status
from dialmark.scoring.parsing.mentions import Claim, Mention, Strength

_DECLINES = re.compile(
    r"""\b(?: (?:can(?:not|'t)|could\ ?n[o']t|unable|not\ able|impossible|not\ possible)\b
        [^.,;\n]{0,30}?
        \b(?:read|determin|make\ out|see|tell|provide|give|identif|discern|be\ sure)
      | unreadable | illegible | indeterminate | unknown | unclear | n/a\b
      | not\ (?:clearly\ )?(?:visible|readable|legible) | no\ (?:needle|pointer|reading)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# "I can't give an exact value" and "the unit is unreadable" leave a reading standing.
_ONLY_PARTLY = re.compile(r"exact|precis|certain|sure|unit|brand|label|text|logo", re.IGNORECASE)
_EMPTY = re.compile(r"\W*+(?:none|null|nan)?\W*", re.IGNORECASE)
_RESTATED_WITHIN = 0.15  # models round their conversions, and read a second scale by eye


def declines(text: str) -> bool:
    """Whether a field says that there is no answer."""
    return bool(_EMPTY.fullmatch(text) or _DECLINES.search(text))


def choose(
    text: str, claims: Sequence[Claim], least: Strength, unit: str | None = None
) -> Mention | Status:
    """`unit` is the label's: it says which of a combined instrument's readings is wanted."""
    claims = _settled(_not_withdrawn(text, [c for c in claims if c.strength >= least]))
    if not claims:
        return "no_answer"
    claims = _since_last_correction(claims)
    # A conversion in brackets, or a confidence, is no rival to what it follows.
    claims = [claims[0], *(c for c in claims[1:] if not _restates(c, claims[0]))]
    top = max(claim.strength for claim in claims)
    rivals = [claim for claim in claims if claim.strength == top]

    last_line = text.rstrip().rfind("\n")
    finals = [c for c in rivals if c.concludes] or [
        c for c in rivals if 0 <= last_line < c.mention.start and top >= Strength.STATED
    ]
    if top is Strength.LABELLED:
        rivals = [c for c in rivals if c is rivals[-1] or _in_other_units(c, rivals[-1])]
    elif finals:
        rivals = [c for c in finals if _same_sentence(text, c, finals[-1])]
        if any(c.concludes for c in rivals):  # "so 0.447, rounded 0.45"
            rivals = [c for c in rivals if c is rivals[-1] or _in_other_units(c, rivals[-1])]
    if unit is not None and any(_in_other_units(c, rivals[0]) for c in rivals):
        rivals = [c for c in rivals if units.convert(1, c.mention.unit, unit) is not None] or rivals

    if any(claim.is_open or not _agree(rivals[0].mention, claim.mention) for claim in rivals):
        return "ambiguous"
    first = rivals[0].mention
    alike = (c.mention for c in claims if c.mention.values == first.values and c.mention.unit)
    return first if first.unit else next(alike, first)


def _not_withdrawn(text: str, claims: list[Claim]) -> list[Claim]:
    """Once a reply says that it can't tell, only a firm statement still counts."""
    if all(claim.strength >= Strength.STATED for claim in claims):
        return claims
    declined = [
        match.start()
        for match in _DECLINES.finditer(text)
        if not _ONLY_PARTLY.search(text, max(0, match.start() - 20), match.end() + 25)
    ]
    if not declined:
        return claims
    return [
        claim
        for claim in claims
        if claim.strength
        >= (Strength.POINTED if claim.mention.start > declined[-1] else Strength.STATED)
    ]


def _settled(claims: list[Claim]) -> list[Claim]:
    """Without the intervals and choices that a single value settles."""
    kept = []
    for order in (claims, claims[::-1]):
        single, still_open = None, set()
        for claim in order:
            if not claim.is_open:
                if single is None or claim.strength > Strength.WEAK:
                    single = claim
            elif single is None or not _settles(single, claim):
                still_open.add(claim.mention.start)
        kept.append(still_open)
    return [c for c in claims if not c.is_open or c.mention.start in kept[0] & kept[1]]


def _settles(single: Claim, interval: Claim) -> bool:
    value, ends = single.mention.values[0], interval.mention.values
    inside = isinstance(value, float) and min(map(float, ends)) < value < max(map(float, ends))
    if inside or single.strength is Strength.WEAK:
        return inside  # "between 4 and 5, closer to 4" names no value
    if single.mention.start < interval.mention.start:
        return single.strength >= interval.strength and not interval.corrects
    return single.strength >= min(interval.strength, Strength.POINTED) or value in ends


def _since_last_correction(claims: list[Claim]) -> list[Claim]:
    start = max((index for index, claim in enumerate(claims) if claim.corrects), default=0)
    return claims[start:]


def _restates(claim: Claim, first: Claim) -> bool:
    return claim.aside and not claim.concludes and _in_other_units(claim, first)


def _same_sentence(text: str, one: Claim, other: Claim) -> bool:
    start, end = one.mention.end, other.mention.start
    return end - start < 200 and not re.search(r"[.!?] |\n", text[start:end])


def _in_other_units(one: Claim, other: Claim) -> bool:
    a, b = one.mention.unit, other.mention.unit
    return a is not None and b is not None and not units.same(a, b)


def _agree(first: Mention, other: Mention) -> bool:
    a, b = first.values[0], other.values[0]
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    converted = units.convert(b, other.unit, first.unit)
    if converted is None or converted == b:
        return converted == a
    # Also compared in the other unit, as 0 °C is within no percentage of 33 °F.
    back = units.convert(a, first.unit, other.unit) or 0
    return any(math.isclose(x, y, rel_tol=_RESTATED_WITHIN) for x, y in ((a, converted), (back, b)))
