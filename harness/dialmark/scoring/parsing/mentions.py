"""Works out, from the words around them, which numbers or states a reply offers as its answer.

One pass from left to right keeps track of what the sentence is about: the reading, the pointer
or some fact about the dial. Each mention then gets a strength, or is passed over.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from dialmark.scoring.parsing import vocabulary as v
from dialmark.scoring.parsing.vocabulary import CUES, Cue

_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|[.!?;\n,:=()+×÷/≈~±#→—]")
_ABOUT_THE_DIAL = (Cue.PART, Cue.FACT)
_WHICH_SCALE = v.words("outer inner black red blue upper lower main primary secondary weighing")
_COUNTS = v.words("one two three four five six seven eight nine few first second third fourth")
_LINE_END = re.compile(r"[ .!]*+(?:\n|$)|[.!] | ?[(,—]| - ")


class Strength(IntEnum):
    WEAK = 1  # "near 0.4", "if so, 0.4", "at first I read 0.4"
    PLAIN = 2
    POINTED = 3  # "the needle is at 0.4"
    STATED = 4  # "the reading is 0.4", or the number on a line of its own
    LABELLED = 5  # "Reading: 0.4"


@dataclass(slots=True)
class Mention:
    """A quantity or a state in the text; or several, as in "0.4 to 0.5" and "HAND or AUTO"."""

    start: int
    end: int
    values: list[float] | list[str]
    unit: str | None = None
    is_open: bool = False  # it names no single answer
    dismissed: bool = False  # by what follows it: "2 ticks", "the ON label"
    stands_out: bool = False  # it is no ordinary word or number, whatever comes before it


@dataclass(frozen=True, slots=True)
class Claim:
    mention: Mention
    strength: Strength
    is_open: bool
    concludes: bool  # "so ...", "finally ..."
    corrects: bool  # "wait, ..."
    aside: bool  # in brackets straight after another mention


@dataclass(slots=True)
class _Context:
    topic: Cue | None = None
    new_clause: bool = True  # the topic was set in an earlier clause
    negated: bool = False
    tentative: bool = False
    conditional: bool = False
    imagined: bool = False
    concludes: bool = False
    corrects: bool = False  # lasts until the next claim

    def read(self, words: list[str], after_mention: bool) -> None:
        for index, word in enumerate(words):
            cue = CUES.get(word)
            if cue is None:
                continue
            if cue is Cue.SENTENCE:
                if word != "\n" or words[index - 1 : index] not in ([":"], ["="]):
                    self._new_sentence()
            elif cue is Cue.CLAUSE:
                self.new_clause, self.negated = True, False
                self.tentative &= word not in ("but", "however")
            elif cue is Cue.NOT:
                self.negated = True
            elif cue is Cue.THEREFORE:
                self.concludes = self.new_clause = True
            elif cue is Cue.CORRECTION:
                self.corrects, self.tentative = True, False
            elif cue is Cue.AT_FIRST:
                self.tentative = True
            elif cue is Cue.IF:
                self.conditional = True
            elif cue is Cue.EXAMPLE:
                self.imagined = True
            elif self._changes_topic(cue, words, index, after_mention):
                self.topic, self.new_clause = cue, False
                # "If the needle points to 5, the reading is 5" explains how to read any gauge.
                self.imagined |= cue is Cue.POINTER and "if" in words[max(0, index - 2) : index]

    def _new_sentence(self) -> None:
        self.topic, self.new_clause = None, True
        self.negated = self.tentative = self.conditional = self.imagined = self.concludes = False

    def _changes_topic(self, cue: Cue, words: list[str], index: int, after_mention: bool) -> bool:
        before = words[max(0, index - 4) : index]
        previous = before[-1] if before else ""
        at_pointer = self.topic in (Cue.POINTER, Cue.POINTS)
        if cue is Cue.FACT:  # but "the needle is at its maximum, 10"
            return not (at_pointer and words[index][0] == "m" and {"at", "to"} & {*before[-2:]})
        if cue is Cue.PART:
            counted = not _COUNTS.isdisjoint(before[-2:]) or (after_mention and index < 2)
            in_passing = _in_a_phrase(before) or (at_pointer and not self.new_clause)
            return not (counted or in_passing or previous in _WHICH_SCALE)
        if cue is Cue.READING and v.INSTRUMENTS.intersection(words[index + 1 : index + 2]):
            return False  # "a pressure gauge"
        if cue is Cue.SHOWS and previous in ("image", "photo", "picture"):
            return False
        if self.topic not in _ABOUT_THE_DIAL or self.new_clause:
            # "The needle indicates 5" is as firm as "the reading is 5".
            return not (cue is Cue.POINTS and self.topic is Cue.READING and not self.new_clause)
        # Within its clause a fact keeps the topic: "the maximum value", "each tick indicates".
        if cue in (Cue.SHOWS, Cue.POINTS):
            return previous == "scale" and self.topic is Cue.PART
        if previous == "scale" and words[index] == "reading":
            return self.topic is Cue.PART
        starts_anew = previous == "the" and before[-2:-1] != ["of"] and words[index] != "value"
        return starts_anew or (after_mention and index == 0)


def _in_a_phrase(before: list[str]) -> bool:
    """Whether the next word is part of something like "on the outer scale"."""
    for word in reversed(before):
        if word in v.PREPOSITIONS:
            return True
        if word in CUES or word in v.LINKS:
            return word == "with" and not v.words("aligned aligns up").isdisjoint(before)
    return False


def claims(text: str, mentions: Sequence[Mention], of_state: bool) -> Iterator[Claim]:
    context = _Context()
    position = 0
    for mention in mentions:
        words = _WORD.findall(text[position : mention.start].lower())
        context.read(words, after_mention=position > 0)
        if not (mention.dismissed or context.negated or context.imagined):
            lead = words[-8:] if position else ["\n", *words[-8:]]
            alone = _LINE_END.match(text, mention.end) is not None
            if weighed := _weigh(mention, lead, context, alone, of_state):
                strength, bounded = weighed
                firm = strength > Strength.WEAK
                aside = position > 0 and "(" in words[:2] and ")" not in words
                yield Claim(
                    mention,
                    strength,
                    mention.is_open or bounded,
                    concludes=context.concludes and firm,
                    corrects=context.corrects and firm,
                    aside=aside,
                )
                context.corrects &= not firm or mention.is_open
        position = mention.end


def _weigh(
    mention: Mention, lead: list[str], context: _Context, alone: bool, of_state: bool
) -> tuple[Strength, bool] | None:
    """The strength, and whether the mention is only a bound. None if it is no candidate at all."""
    core = [word for word in lead if word not in v.FILLERS]
    earlier, last = ["", "", *core][-2:]
    if context.topic in _ABOUT_THE_DIAL or (lead and lead[-1] in v.NAMING):
        return None
    if last == "of" and earlier in ("scale", "range", "out"):
        return None
    if (earlier, last) == ("up", "to") and not of_state:
        return None
    if mention.is_open:
        return None if last == "from" and not context.topic else (_strength(context), False)
    if last in v.BOUNDS or earlier in v.BOUNDS and last == "of":
        if not (of_state and last.startswith("toward")):
            return (Strength.WEAK, True) if context.topic or not of_state else None
    elif last in v.NEAR or (earlier in v.NEAR and last == "to"):
        return Strength.WEAK, False

    opens_line = CUES.get(last) is Cue.SENTENCE
    hedged = not v.HEDGES.isdisjoint(lead[-2:])
    linked = last in v.LINKS or last in CUES or last in v.BOUNDS or (hedged or not core)
    linked |= last == "of" and CUES.get(earlier) in (Cue.READING, Cue.POINTER)
    if last in ("with", "and") or (opens_line and not alone):
        linked = context.topic is Cue.POINTS
    if not linked:
        return (min(Strength.PLAIN, _strength(context)), False) if mention.stands_out else None

    strength = _strength(context)
    if strength is Strength.WEAK:
        return strength, False
    if last == ":" and CUES.get(earlier) is Cue.READING:
        return Strength.LABELLED, False
    if opens_line and alone:
        return Strength.STATED, False
    if hedged or context.concludes or last == "=":
        return max(strength, Strength.POINTED), False
    return strength, False


def _strength(context: _Context) -> Strength:
    if context.tentative or context.conditional:
        return Strength.WEAK
    if context.topic in (Cue.READING, Cue.SHOWS):
        return Strength.STATED
    return Strength.POINTED if context.topic else Strength.PLAIN
