"""Decide which of the numbers or states in a text is its answer.

1. `join_mentions` joins neighbouring mentions into intervals, choices and lists.
2. `find_claims` weighs each mention by the words before it, which `Context` keeps track of.
3. `choose` picks one claim, or says `ambiguous` or `no_answer`.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from dialmark.scoring import units
from dialmark.scoring.parsing import vocabulary
from dialmark.scoring.parsing.answers import Status
from dialmark.scoring.parsing.vocabulary import CUES, Cue

_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|[.!?;\n,:=()+×÷/≈~±#→—<≤≥]|(?<![a-z])>")
_STANDS_ALONE = re.compile(r"[ .!]*+(?:\n|$)|[.!] | ?[(),—]| - | (?:out of|on|or|is the) ")

_JOINER = re.compile(
    r"""["']?(?:\ (?:mark|position))?[ ,]{0,3}
    (?: (?: [-~/—&] | \.{2,3} | to | through | and | or | nor | bis | und | oder | tot | till
          | à | et | ou | a | y | o | e | до | и | или )
        (?:\ (?:the|maybe|perhaps|possibly|about|around|even)){0,2}\ {0,2} )?
    ["']?""",
    re.IGNORECASE | re.VERBOSE,
)
_COMPOUNDS = (("kg", "g"), ("lb", "oz"), ("ft", "inch"))
_EQUALS = re.compile(" ?(?:=|≈|equals|is equal to) ?")

_ABOUT_THE_DIAL = (Cue.PART, Cue.FACT)
_AT_THE_POINTER = (Cue.POINTER, Cue.POINTS)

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


class Strength(IntEnum):
    """How firmly a reply offers a mention as its answer."""

    WEAK = 1  # "near 0.4", "if so, 0.4", "at first I read 0.4"
    LOOSE = 2  # in brackets, or after words that we don't know
    PLAIN = 3  # "that is 0.4"
    POINTED = 4  # "the needle is at 0.4", "it is about 0.4"
    STATED = 5  # "the reading is 0.4", or the number on a line of its own
    LABELLED = 6  # "Reading: 0.4"


@dataclass(slots=True)
class Mention:
    """A quantity or a state in the text; or several, as in "0.4 to 0.5" and "HAND or AUTO"."""

    start: int
    end: int
    values: list[float | str]
    unit: str | None = None
    is_open: bool = False  # it names no single answer
    dismissed: bool = False  # by what follows it: "2 ticks", "OFF is at the top"
    stands_out: bool = False  # by a unit or by capitals, so it needs no "is" or "at" before it


@dataclass(slots=True)
class Claim:
    """A mention that the reply offers as its answer, and how it does so."""

    mention: Mention
    strength: Strength
    is_open: bool  # also where it is only a bound: "past 0.4"
    concludes: bool  # "so ...", "finally ..."
    corrects: bool  # "wait, ..."
    aside: bool  # in brackets
    alternative: bool  # after "or"
    anchored: bool  # its sentence is about the reading or the pointer

    @property
    def value(self) -> float | str:
        return self.mention.values[0]


def join_mentions(text: str, mentions: Iterable[Mention]) -> list[Mention]:
    """Join neighbouring mentions into intervals, choices and lists."""
    merged: list[Mention] = []
    in_list = False
    for mention in mentions:
        last = merged[-1] if merged else None
        gap = None if last is None else _gap(text, last, mention)
        # A comma parts two clauses in "between 4 and 5, 4.5" and in "at 4, 2 ticks on".
        if gap == "," and last and ((last.is_open and not in_list) or mention.dismissed):
            gap = None
        if last and last.values == [1] and _EQUALS.fullmatch(text, last.end, mention.start):
            last.dismissed = mention.dismissed = True  # "1 MPa = 10 bar" defines a unit
        in_list = gap == ","
        if last and (total := _compound(text, last, mention)) is not None:
            last.values, last.end = [total], mention.end
        elif last is None or gap is None:
            merged.append(mention)
        else:
            last.is_open |= mention.is_open or mention.values[0] != last.values[0]
            last.values += mention.values
            last.end, last.dismissed = mention.end, mention.dismissed
            last.unit = mention.unit or last.unit
            last.stands_out |= mention.stands_out
    return merged


def _compound(text: str, whole: Mention, part: Mention) -> float | None:
    """Return the sum of "2 kg 350 g" or "5 lb and 4 oz", in the first unit."""
    if not (whole.unit and part.unit) or text[whole.end : part.start] not in (" ", " and "):
        return None
    if (units.canonical(whole.unit), units.canonical(part.unit)) not in _COMPOUNDS:
        return None
    rest = units.convert(float(part.values[0]), part.unit, whole.unit)
    return float(whole.values[0]) + rest if rest and rest < 1 and not whole.is_open else None


def _gap(text: str, one: Mention, other: Mention) -> str | None:
    """Return the words between two mentions, if they join them."""
    if other.start - one.end > 30 or not _JOINER.fullmatch(text, one.end, other.start):
        return None
    if one.unit and other.unit and not units.same(one.unit, other.unit):
        return None  # "0.6 MPa or 87 psi" says one thing twice
    return text[one.end : other.start].strip(" \"'")


@dataclass(slots=True)
class Context:
    """What a sentence is about so far: the reading, the pointer or the dial."""

    topic: Cue | None = None
    topic_word: str = ""
    has_mention: bool = False  # earlier in this sentence
    new_clause: bool = True  # the topic was set in an earlier clause
    qualified: bool = False  # by a word that we don't know: "the lockout pressure"
    bracketed: bool = False
    negated: bool = False  # to the end of the clause
    tentative: bool = False  # "at first ...", up to a "but"
    conditional: bool = False  # "if ..." or "it would be ...", up to a "but"
    elsewhere: bool = False  # the sentence began with the photo, the glare or the like
    imagined: bool = False  # nothing in this sentence is about the photo
    concludes: bool = False
    corrects: bool = False  # lasts across sentences, until a claim takes it up

    def read(self, words: list[str], after_mention: bool) -> None:
        """Take in the words between one mention and the next."""
        self.has_mention = after_mention
        for index, word in enumerate(words):
            cue = CUES.get(word)
            if cue is None:
                if word in vocabulary.ENDS and words[index + 1 : index + 2] in (
                    ["of"],
                    ["value"],
                    ["end"],
                ):
                    self.topic, self.new_clause = self.topic or Cue.PART, False
                elif word in vocabulary.FOLLOWS:
                    self.concludes |= _draws_on_what_precedes(words, index)
                elif word in vocabulary.SURROUNDINGS:
                    self.elsewhere |= _is_the_subject(words, index)
                elif word in ("would", "turn"):
                    self.conditional |= self._only_supposes(words, index)
            elif cue is Cue.SENTENCE:
                if word != "\n" or words[index - 1 : index] not in ([":"], ["="]):
                    self._start_sentence()
            elif cue is Cue.CLAUSE:
                self._start_clause(words, index)
            elif cue is Cue.THEREFORE:
                self.concludes = self.new_clause = True
            elif cue is Cue.CORRECTION:
                self.corrects, self.tentative = True, False
            elif cue is Cue.NOT:
                self.negated = True
            elif cue is Cue.AT_FIRST:
                self.tentative = True
            elif cue is Cue.IF:
                self.conditional = True
                self.imagined |= words[index + 1 : index + 2] == ["you"]
            elif cue is Cue.EXAMPLE:
                self.imagined = True
            elif self._changes_topic(cue, words, index, after_mention):
                self._set_topic(cue, words, index)

    def _start_sentence(self) -> None:
        self.topic, self.new_clause = None, True
        self.has_mention = self.bracketed = self.negated = self.tentative = False
        self.conditional = self.imagined = self.concludes = self.elsewhere = False

    def _only_supposes(self, words: list[str], index: int) -> bool:
        """Return whether a word supposes, as in "up would be", unlike "I would say"."""
        previous = words[index - 1] if index else ""
        if words[index] == "turn":
            return previous == "to"
        return not (self.concludes or self.topic is Cue.READING or previous in vocabulary.SPEAKERS)

    def _start_clause(self, words: list[str], index: int) -> None:
        word = words[index]
        self.new_clause, self.elsewhere = True, False
        self.negated = words[index - 1 : index + 1] == ["anything", "but"]
        self.bracketed = word == "(" or (self.bracketed and word != ")")
        if word in ("but", "however"):
            self.tentative = self.conditional = self.imagined = False
        self.concludes &= word not in ("though", "although")
        self.corrects |= word == "," and words[index - 1 : index] == ["no"]
        if self.topic in _ABOUT_THE_DIAL and _returns_to_instrument(words[index + 1 : index + 3]):
            self.topic = None

    def _set_topic(self, cue: Cue, words: list[str], index: int) -> None:
        earlier, previous = ["", "", *words[max(0, index - 2) : index]][-2:]
        is_able_to = cue is Cue.SHOWS and previous == "can" and earlier != "i"  # "it can read 100"
        is_another = (
            words[index] in ("pointer", "needle") and previous in vocabulary.SECOND_POINTERS
        )
        self.topic = Cue.FACT if is_able_to or is_another else cue
        self.topic_word, self.new_clause = words[index], False
        self.qualified = cue is Cue.READING and _is_unknown(previous)
        # "If the needle points to 5, the reading is 5" explains how to read any gauge.
        self.imagined |= cue is Cue.POINTER and "if" in (earlier, previous)

    def _changes_topic(self, cue: Cue, words: list[str], index: int, after_mention: bool) -> bool:
        word, before = words[index], words[max(0, index - 4) : index]
        previous = before[-1] if before else ""
        at_pointer = self.topic in _AT_THE_POINTER
        if word in vocabulary.VERDICTS:
            following = words[index + 1] if index + 1 < len(words) else ""
            return following not in (",", "(", "at", "position")
        if cue is Cue.FACT:  # but "the needle is at its maximum, 10"
            return not (at_pointer and word in vocabulary.PLACES and _in_a_phrase(before))
        if cue is Cue.PART:  # but "two ticks on", "the reading on the scale", "the outer scale"
            counted = not vocabulary.COUNTS.isdisjoint(before[-2:]) or (after_mention and index < 2)
            in_passing = _in_a_phrase(before) or (at_pointer and not self.new_clause)
            return not (
                counted or in_passing or (word == "scale" and previous in vocabulary.WHICH_SCALE)
            )
        if cue is Cue.READING and not vocabulary.INSTRUMENTS.isdisjoint(
            words[index + 1 : index + 2]
        ):
            return False  # "a pressure gauge"
        if cue is Cue.SHOWS and previous in ("image", "photo", "picture"):
            return False
        if self.new_clause or (cue is Cue.POINTER and previous in vocabulary.SECOND_POINTERS):
            return True
        if self.topic not in _ABOUT_THE_DIAL:
            return not (cue is Cue.POINTS and self.topic is Cue.READING)

        # Within its clause the dial keeps the topic: "the maximum value", "each tick indicates".
        if previous in vocabulary.INSTRUMENTS and self.topic is Cue.PART and word != "value":
            return True  # "the scale reads 12 kg"
        if cue in (Cue.SHOWS, Cue.POINTS) or (previous, word) == ("is", "reading"):
            # The fact has had its number: "a gauge with a range of 0-10 showing 4".
            return (
                self.has_mention
                and cue is not Cue.POINTS
                and self.topic_word not in vocabulary.STEPS
            )
        starts_anew = previous == "the" and before[-2:-1] != ["of"] and word != "value"
        return starts_anew or (after_mention and index == 0)


def _draws_on_what_precedes(words: list[str], index: int) -> bool:
    return index > 0 and words[index - 1] in (",", "which", "this", "that", "to", "we")


def _is_the_subject(words: list[str], index: int) -> bool:
    """Return whether a word is the subject, as in "the image is off" but not "the image shows"."""
    before = [word for word in words[max(0, index - 2) : index] if word != "the"]
    opens = not before or CUES.get(before[-1]) is Cue.SENTENCE
    return opens and vocabulary.PRESENTS.isdisjoint(words[index + 1 : index + 3])


def _is_unknown(word: str) -> bool:
    return word.isalpha() and not (
        word in vocabulary.QUALIFIERS or word in CUES or word in vocabulary.LINKS
    )


def _returns_to_instrument(words: list[str]) -> bool:
    """Return whether a clause is about the instrument again, as in "... and is in AUTO"."""
    return words[:1] in (["is"], ["it's"]) or words == ["it", "is"]


def _in_a_phrase(before: list[str]) -> bool:
    """Return whether the next word is part of something like "on the outer scale"."""
    for word in reversed(before):
        if word in vocabulary.PREPOSITIONS:
            return True
        if word in vocabulary.LINKS or CUES.get(word, Cue.PART) not in _ABOUT_THE_DIAL:
            return word == "with" and not {"aligned", "aligns", "up"}.isdisjoint(before)
    return False


def find_claims(text: str, mentions: Sequence[Mention]) -> Iterator[Claim]:
    """Yield the mentions that are offered as the answer, judged by the words before them."""
    context = Context()
    position = 0
    for mention in mentions:
        words = _WORD.findall(text[position : mention.start].lower())
        context.read(words, after_mention=position > 0)
        lead = words[-8:] if position else ["\n", *words[-8:]]
        position = mention.end
        earlier, last = ["", "", *(word for word in lead if word not in vocabulary.FILLERS)][-2:]
        if _is_no_candidate(lead, earlier, last, mention, context):
            continue

        is_bound = _is_bound(earlier, last, mention)
        if is_bound and not mention.is_open:
            strength: Strength | None = Strength.WEAK
        else:
            alone = _STANDS_ALONE.match(text, mention.end) is not None
            strength = _strength(mention, lead, earlier, last, context, alone)
        if strength is not None:
            is_open = mention.is_open or is_bound
            corrects = context.corrects and strength >= Strength.POINTED
            concludes = context.concludes and strength > Strength.WEAK
            aside, anchored = context.bracketed, context.topic is not None
            yield Claim(
                mention, strength, is_open, concludes, corrects, aside, last == "or", anchored
            )
            context.corrects &= is_open or not corrects


def _is_no_candidate(
    lead: list[str], earlier: str, last: str, mention: Mention, context: Context
) -> bool:
    if context.negated or context.imagined or (context.elsewhere and context.topic is None):
        return True
    places_pointer = last == "between" or (last == "in" and context.topic in _AT_THE_POINTER)
    if mention.dismissed and not (mention.is_open and places_pointer):
        return True
    if lead[-4:] == ["in", "the", "range", "of"]:
        return False
    if context.topic in _ABOUT_THE_DIAL or (lead and lead[-1] in vocabulary.NAMING):
        return True
    supposed = context.conditional and not (context.concludes or context.topic is Cue.READING)
    if _is_state(mention) and (supposed or last in vocabulary.NOT_QUITE):
        return True
    if last == "means":
        return not context.concludes  # "up means ON"
    if last == "of":
        return earlier in vocabulary.SCALES or earlier in ("out", "angle", "as")
    if last in vocabulary.SCALES or (earlier, last) == ("high", "as"):
        return True
    if last == "to":
        return earlier == "than" or (earlier == "up" and not _is_state(mention))
    return last == "from" and (not context.topic if mention.is_open else _is_state(mention))


def _is_state(mention: Mention) -> bool:
    return isinstance(mention.values[0], str)


def _is_bound(earlier: str, last: str, mention: Mention) -> bool:
    if _is_state(mention):  # a handle that points toward OFF is at OFF
        return last == "between"
    if last in ("toward", "towards"):
        return earlier not in ("points", "pointing")  # "leaning toward 4" hasn't reached it
    return last in vocabulary.BOUNDS or (earlier in vocabulary.BOUNDS and last == "of")


def _strength(
    mention: Mention, lead: list[str], earlier: str, last: str, context: Context, alone: bool
) -> Strength | None:
    hedged = not vocabulary.HEDGES.isdisjoint(lead[-2:])
    opens_line = CUES.get(last) is Cue.SENTENCE
    near = last in vocabulary.NEAR or (earlier in vocabulary.NEAR and last == "to")
    near |= last in ("toward", "towards") and not _is_state(mention)
    if last in ("with", "and") or (opens_line and not alone):
        linked = context.topic is Cue.POINTS
    elif last == "of":
        linked = CUES.get(earlier) in (Cue.READING, Cue.POINTER)
    else:
        linked = (
            last in vocabulary.LINKS
            or last in CUES
            or last in vocabulary.BOUNDS
            or not last
            or near
        )
        linked |= _is_state(mention) and (last in vocabulary.STATE_LINKS or lead[-1:] == ["has"])
    if not (linked or hedged or mention.stands_out or mention.is_open):
        return None

    if context.tentative or context.conditional or near:
        return Strength.WEAK
    if not (linked or hedged) or context.bracketed or lead[-3:] == ["shows", "the", "number"]:
        return Strength.LOOSE if alone or mention.stands_out or mention.is_open or hedged else None
    if last == ":" and _is_label(lead):
        return Strength.LABELLED
    stated = context.topic in (Cue.READING, Cue.SHOWS) and not context.qualified
    if stated or (opens_line and alone):
        return Strength.STATED
    of_it = not {"it", "it's"}.isdisjoint([earlier, *lead[-4:]])
    of_it |= lead[-2:] == ["is", "at"] and not vocabulary.INSTRUMENTS.isdisjoint(lead[-3:])
    follows_cue = last == "=" or (context.corrects and last in ",:—")
    firm = context.topic or hedged or of_it or follows_cue or context.concludes
    if firm:
        return Strength.POINTED
    # With an unknown subject and no unit, it is most likely "the part number is 9767".
    in_context = mention.stands_out or mention.is_open or _is_state(mention) or len(lead) < 5
    return Strength.PLAIN if in_context or earlier in ("that", "this", "which") else None


def _is_label(lead: list[str]) -> bool:
    """Return whether a line starts like "Gauge reading:". "Left gauge reading:" is one of many."""
    label = lead[: len(lead) - 1 - lead[::-1].index(":")]
    while label and (label[-1] in vocabulary.QUALIFIERS or CUES.get(label[-1]) is Cue.READING):
        label.pop()
    named = CUES.get(lead[len(label)]) is Cue.READING or lead[len(label)] in vocabulary.QUALIFIERS
    return named and bool(label) and CUES.get(label[-1]) is Cue.SENTENCE


def declines(text: str) -> bool:
    """Return whether a field says that there is no answer."""
    return bool(_EMPTY.fullmatch(text) or _DECLINES.search(text))


def choose(
    text: str, found: Iterable[Claim], least: Strength, unit: str | None = None
) -> Mention | Status:
    """Pick the answer among the claims, or return the status that says why there is none.

    `unit` is the label's: it says which of a combined instrument's readings is wanted.
    """
    claims = _not_withdrawn(text, list(found))
    if len(claims) > 1:
        claims = _since_last_correction(_without_settled_intervals(_without_conversions(claims)))
    top = max((claim.strength for claim in claims), default=None)
    if top is None or top < least:
        return "no_answer"

    rivals = [claim for claim in claims if claim.strength == top]
    if unit is not None and any(_in_other_units(claim, rivals[0]) for claim in rivals):
        rivals = [c for c in rivals if units.convert(1, c.mention.unit, unit) is not None] or rivals
    rivals = _final_rivals(text, rivals)
    first = rivals[0]
    if any(claim.is_open or not _agree(first, claim) for claim in rivals):
        return "ambiguous"
    if any(_contradicts(claim, first) for claim in claims):
        return "ambiguous"
    first = next(claim for claim in claims if claim is first or _says_it_first(text, claim, first))
    with_unit = (c.mention for c in (first, *claims) if c.value == first.value and c.mention.unit)
    return next(with_unit, first.mention)


def _not_withdrawn(text: str, claims: list[Claim]) -> list[Claim]:
    """Keep only the firm claims if the reply says that it can't tell."""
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
    """Drop each claim that only restates the one before it, in brackets and in another unit."""
    pairs = zip(claims[1:], claims, strict=False)
    return [claims[0], *(c for c, before in pairs if not (c.aside and _in_other_units(c, before)))]


def _without_settled_intervals(claims: list[Claim]) -> list[Claim]:
    """Drop the intervals and choices that a single value before or after them settles."""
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


def _final_rivals(text: str, rivals: list[Claim]) -> list[Claim]:
    """Among equally firm claims, let a conclusion or a refinement replace what led up to it.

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
    """Return whether a weaker claim is still too firm and too different to pass over."""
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
    """Return whether an earlier claim is the same reading, as in "0.62 MPa, so about 90 psi"."""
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
