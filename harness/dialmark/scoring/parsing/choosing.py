"""Picks the answer among a reply's claims, or finds that there is none to pick."""

import math
import re
from collections.abc import Iterable

from dialmark.scoring import units
from dialmark.scoring.parsing.answers import Status
from dialmark.scoring.parsing.mentions import Claim, Mention, Strength

_DECLINES = re.compile(
    r"""\b(?: (?:can(?:not|'t)|could\ ?n[o']t|unable|not\ able|impossible|not\ possible)\b
        [^.,;\n]{0,30}?\b(?:read|determin|make\ out|see|tell|provide|give|identif|discern|say|view)
      | too\ [^.\n]{1,40}?\ to\ (?:read|determin|tell|see|make)
      | (?:needle|pointer)\ is\ (?:covered|hidden|missing|obscured|out\ of)
      | nicht\ (?:zu\ erkennen|ablesbar|lesbar) | no\ (?:se\ )?pued[eo] | ne\ peux\ pas | illisible
      | unreadable | illegible | indeterminate | unknown | unclear | n/a\b
      | not\ (?:clearly\ )?(?:visible|readable|legible) | no\ (?:needle|pointer|reading|value)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# "I can't give an exact value" and "the unit is unreadable" leave a reading standing.
_ONLY_PARTLY = re.compile("exact|precis|certain|sure|which|unit|brand|label|text", re.IGNORECASE)
_EMPTY = re.compile(r"\W*+(?:none|null|nan)?\W*", re.IGNORECASE)
_RESTATED_WITHIN = 0.15  # models round their conversions, and read a second scale by eye
_REFINED_WITHIN = 0.25  # from "at 0.4" to "so 0.44"


def declines(text: str) -> bool:
    """Whether a field says that there is no answer."""
    return bool(_EMPTY.fullmatch(text) or _DECLINES.search(text))


def choose(
    text: str, found: Iterable[Claim], least: Strength, unit: str | None = None
) -> Mention | Status:
    """`unit` is the label's: it says which of a combined instrument's readings is wanted."""
    claims = _not_withdrawn(text, list(found))
    if len(claims) > 1:
        claims = _since_last_correction(_settled(_without_conversions(claims)))
    top = max((claim.strength for claim in claims), default=None)
    if top is None or top < least:
        return "no_answer"

    rivals = [claim for claim in claims if claim.strength == top]
    if unit is not None and any(_in_other_units(claim, rivals[0]) for claim in rivals):
        rivals = [c for c in rivals if units.convert(1, c.mention.unit, unit) is not None] or rivals
    rivals = _last_word(text, rivals)
    first = rivals[0]
    if any(claim.is_open or not _agree(first, claim) for claim in rivals):
        return "ambiguous"
    if any(_contradicts(claim, first) for claim in claims):
        return "ambiguous"
    first = next(claim for claim in claims if claim is first or _says_it_first(text, claim, first))
    with_unit = (c.mention for c in (first, *claims) if c.value == first.value and c.mention.unit)
    return next(with_unit, first.mention)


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
    before, after = Strength.STATED, Strength.POINTED
    return [
        c for c in claims if c.strength >= (after if c.mention.start > declined[-1] else before)
    ]


def _without_conversions(claims: list[Claim]) -> list[Claim]:
    """What stands in brackets in another unit is no rival to what it follows."""
    pairs = zip(claims[1:], claims, strict=False)
    return [claims[0], *(c for c, before in pairs if not (c.aside and _in_other_units(c, before)))]


def _settled(claims: list[Claim]) -> list[Claim]:
    """Without the intervals and choices that the single value before or after them settles."""
    settled = set()
    for order in (claims, claims[::-1]):
        single = None
        for claim in order:
            if not claim.is_open and (single is None or claim.strength > Strength.WEAK):
                single = claim
            elif claim.is_open and single is not None and _settles(single, claim):
                settled.add(claim.mention.start)
    return [claim for claim in claims if claim.mention.start not in settled]


def _settles(single: Claim, interval: Claim) -> bool:
    ends = [end for end in interval.mention.values if isinstance(end, float)]
    inside = isinstance(single.value, float) and min(ends) < single.value < max(ends)
    if inside or single.strength is Strength.WEAK:
        return inside  # "between 4 and 5, closer to 4" names no value
    if single.mention.start < interval.mention.start:
        return not interval.corrects and (interval.aside or single.strength >= interval.strength)
    firm = single.strength >= min(interval.strength, Strength.POINTED)
    return firm or single.value in interval.mention.values


def _since_last_correction(claims: list[Claim]) -> list[Claim]:
    start = max((index for index, claim in enumerate(claims) if claim.corrects), default=0)
    return claims[start:]


def _last_word(text: str, rivals: list[Claim]) -> list[Claim]:
    """Among equals, a conclusion or a refinement replaces what led up to it.

    The same reading in other units stays, since the first of those is the answer.
    """
    # "So one space is 2. The needle is at 58": what led up to the pointer was no rival to it.
    if rivals[0].strength is Strength.POINTED:
        rivals = rivals[next((index for index, c in enumerate(rivals) if c.anchored), 0) :]
    conclusions = [claim for claim in rivals if claim.concludes]
    last = (conclusions or rivals)[-1]
    new_paragraph = "\n\n" in text[rivals[0].mention.end : last.mention.start]
    refines = new_paragraph and all(_close(c, last) or _in_other_units(c, last) for c in rivals)
    if conclusions:
        later = [claim for claim in rivals if claim.mention.start > last.mention.start]
        if any(claim.anchored and not _in_other_units(claim, last) for claim in later):
            return [last, *later]
        rivals = [c for c in conclusions if _same_sentence(text, c, last)]
    elif not (refines or last.strength is Strength.LABELLED):
        return rivals
    latest = {
        units.canonical(claim.mention.unit or last.mention.unit or ""): claim for claim in rivals
    }
    return list(latest.values())


def _contradicts(other: Claim, chosen: Claim) -> bool:
    """Whether a weaker claim is still too firm, and too different, to pass over in silence."""
    if other.is_open or other.value == chosen.value:
        return False
    only_pointed = chosen.strength is Strength.POINTED and not _in_other_units(other, chosen)
    if other.aside:  # "at the 4 mark (about 4.2)"
        beside = 0 < other.mention.start - chosen.mention.end < 25
        return only_pointed and beside and _close(other, chosen)
    if other.alternative and other.mention.unit == chosen.mention.unit:
        return other.mention.start > chosen.mention.start
    if other.strength >= chosen.strength or chosen.strength is Strength.LABELLED:
        return False
    if other.mention.start < chosen.mention.start:
        explained = chosen.concludes or _in_other_units(other, chosen) or _close(other, chosen)
        return other.strength >= Strength.POINTED and not explained
    if chosen.mention.unit is None and other.mention.unit is not None:  # "at 2.8 ... 2,800 rpm"
        return other.strength > Strength.WEAK
    may_refine = only_pointed and not chosen.concludes and _close(other, chosen)
    least = Strength.PLAIN if may_refine else Strength.POINTED
    return other.strength >= least and other.mention.unit == chosen.mention.unit


def _says_it_first(text: str, earlier: Claim, chosen: Claim) -> bool:
    """As "0.62 MPa" does in "it is 0.62 MPa, so the reading is about 90 psi"."""
    if earlier.is_open or earlier.strength is Strength.WEAK or not _in_other_units(earlier, chosen):
        return False
    between = text[earlier.mention.end : chosen.mention.start][:200]
    return len(between) < 200 and "\n" not in between and _agree(earlier, chosen)


def _same_sentence(text: str, one: Claim, other: Claim) -> bool:
    start, end = one.mention.end, other.mention.start
    return end - start < 200 and not re.search(r"[.!?] |\n", text[start:end])


def _in_other_units(one: Claim, other: Claim) -> bool:
    a, b = one.mention.unit, other.mention.unit
    return a is not None and b is not None and not units.same(a, b)


def _close(one: Claim, other: Claim) -> bool:
    a, b = one.value, other.value
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    return math.isclose(a, b, rel_tol=_REFINED_WITHIN)


def _agree(first: Claim, other: Claim) -> bool:
    a, b = first.value, other.value
    if isinstance(a, str) or isinstance(b, str) or not _in_other_units(first, other):
        return a == b
    # Compared in both units, as 0 °C is within no percentage of 33 °F.
    pairs = (
        (a, units.convert(b, other.mention.unit, first.mention.unit)),
        (b, units.convert(a, first.mention.unit, other.mention.unit)),
    )
    return any(y is not None and math.isclose(x, y, rel_tol=_RESTATED_WITHIN) for x, y in pairs)
