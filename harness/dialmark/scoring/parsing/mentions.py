"""Works out, from the words before them, which numbers or states a reply offers as its answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from dialmark.scoring.parsing import vocabulary as v
from dialmark.scoring.parsing.context import ABOUT_THE_DIAL, AT_THE_POINTER, Context
from dialmark.scoring.parsing.vocabulary import CUES, Cue

_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|[.!?;\n,:=()+×÷/≈~±#→—<≤≥]|(?<![a-z])>")
_STANDS_ALONE = re.compile(r"[ .!]*+(?:\n|$)|[.!] | ?[(),—]| - | (?:out of|on|or|is the) ")


class Strength(IntEnum):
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


def claims(text: str, mentions: Sequence[Mention]) -> Iterator[Claim]:
    context = Context()
    position = 0
    for mention in mentions:
        words = _WORD.findall(text[position : mention.start].lower())
        context.read(words, after_mention=position > 0)
        lead = words[-8:] if position else ["\n", *words[-8:]]
        position = mention.end
        earlier, last = ["", "", *(word for word in lead if word not in v.FILLERS)][-2:]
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
    places_pointer = last == "between" or (last == "in" and context.topic in AT_THE_POINTER)
    if mention.dismissed and not (mention.is_open and places_pointer):
        return True
    if lead[-4:] == ["in", "the", "range", "of"]:
        return False
    if context.topic in ABOUT_THE_DIAL or (lead and lead[-1] in v.NAMING):
        return True
    supposed = context.conditional and not (context.concludes or context.topic is Cue.READING)
    if _is_state(mention) and (supposed or last in v.NOT_QUITE):
        return True
    if last == "means":
        return not context.concludes  # "up means ON"
    if last == "of":
        return earlier in v.SCALES or earlier in ("out", "angle", "as")
    if last in v.SCALES or (earlier, last) == ("high", "as"):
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
    return last in v.BOUNDS or (earlier in v.BOUNDS and last == "of")


def _strength(
    mention: Mention, lead: list[str], earlier: str, last: str, context: Context, alone: bool
) -> Strength | None:
    hedged = not v.HEDGES.isdisjoint(lead[-2:])
    opens_line = CUES.get(last) is Cue.SENTENCE
    near = last in v.NEAR or (earlier in v.NEAR and last == "to")
    near |= last in ("toward", "towards") and not _is_state(mention)
    if last in ("with", "and") or (opens_line and not alone):
        linked = context.topic is Cue.POINTS
    elif last == "of":
        linked = CUES.get(earlier) in (Cue.READING, Cue.POINTER)
    else:
        linked = last in v.LINKS or last in CUES or last in v.BOUNDS or not last or near
        linked |= _is_state(mention) and (last in v.STATE_LINKS or lead[-1:] == ["has"])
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
    of_it |= lead[-2:] == ["is", "at"] and not v.INSTRUMENTS.isdisjoint(lead[-3:])
    follows_cue = last == "=" or (context.corrects and last in ",:—")
    firm = context.topic or hedged or of_it or follows_cue or context.concludes
    if firm:
        return Strength.POINTED
    # With an unknown subject and no unit, it is most likely "the part number is 9767".
    in_context = mention.stands_out or mention.is_open or _is_state(mention) or len(lead) < 5
    return Strength.PLAIN if in_context or earlier in ("that", "this", "which") else None


def _is_label(lead: list[str]) -> bool:
    """Whether the line starts as "Gauge reading:" does. "Left gauge reading:" is one of several."""
    label = lead[: len(lead) - 1 - lead[::-1].index(":")]
    while label and (label[-1] in v.QUALIFIERS or CUES.get(label[-1]) is Cue.READING):
        label.pop()
    named = CUES.get(lead[len(label)]) is Cue.READING or lead[len(label)] in v.QUALIFIERS
    return named and bool(label) and CUES.get(label[-1]) is Cue.SENTENCE
